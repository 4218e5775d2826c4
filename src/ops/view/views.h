#pragma once

#include "dispatch/op.h"

namespace fusible::detail {

/// What the ops that only change an array's layout share.
struct View {
  static constexpr Nature nature{.kind = Nature::Kind::view, .gives_scalar = false};

  static Derivative forward(const Step& step, const Derivatives& tangents);
};

/// `x[at]`. Its cotangent is the tape's own business; see transforms/derive/total.h.
struct Subscript : View {
  static constexpr std::string_view name = "index";
  std::vector<Index> at = {};

  Fields fields() { return {{"at", &at, required}}; }
  Spec infer(const Call& call) const;
  Array record(const Call& call) const;
  Array transformed(const Call& call) const;
  Layout layout(const Layout& base, const Shape& shape) const;
  Array put_back(const Array& operand, const Array& value) const;
  Array batch(const Batched& batched) const;
};

/// The index for each item of a batch.
inline std::vector<Index> for_each_item(std::vector<Index> index) {
  index.insert(index.begin(), Slice{});
  return index;
}

}  // namespace fusible::detail
