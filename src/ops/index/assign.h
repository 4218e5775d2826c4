#pragma once

#include "dispatch/op.h"

namespace fusible::detail {

/// Its first operand, with the second in place of the part `at`. It is what a write means to a transform. Its
/// cotangents are the tape's own business.
struct Update {
  static constexpr std::string_view name = "update";
  static constexpr Nature nature{
      .fewest = 2, .most = 2, .first_scalar = 1, .broadcasts = true, .gives_scalar = false};
  std::vector<Index> at = {};

  Fields fields() { return {{"at", &at, required}}; }
  Spec infer(const Call& call) const;
  Array record(const Call& call) const;
  Layout layout(const Layout& base, const Shape& shape) const;
  Array batch(const Batched& batched) const;
  Derivative forward(const Step& step, const Derivatives& tangents) const;
};

Array updated(const Array& base, std::vector<Index> index, const Operand& value);

/// Whether it is an `update` or a scatter.
bool is_write(const Operation& op);

/// Whether an ordinary array is all of a node, in any order of axes, and can be written to. The caller holds the
/// engine lock.
bool is_own_whole(const Array& x);

/// `x[index] = value`, by the one route that every basic write takes. With `is_last_use`, the caller has claimed
/// the cell, and drops the value straight afterwards.
void assign(const Array& x, std::span<const Index> index, const Operand& value, bool is_last_use = false);

}  // namespace fusible::detail
