#pragma once

#include "dispatch/op.h"
#include "graph/formula.h"
#include "graph/op_table.h"

namespace fusible::detail {

/// A row of the op table.
struct Map {
  static constexpr Nature nature{.kind = Nature::Kind::pointwise, .most = 3, .first_scalar = 0, .broadcasts = true};
  Op row = Op::add;
  bool weak = false;  ///< it is arithmetic among Python numbers, and gives one

  std::string_view name() const { return info(row).name; }
  Fields fields() { return {{"weak", &weak}}; }
  void check_text(const Call& call) const;
  Spec infer(const Call& call) const;
  Array record(const Call& call) const;
  Array transformed(const Call& call) const;
  static Array batch(const Batched& batched) { return batched.pointwise(); }

  // These are in derivatives.cpp.
  bool depends_on(const Call& call, std::size_t operand) const;
  Derivative forward(const Step& step, const Derivatives& tangents) const;
  Derivative backward(const Step& step, std::size_t operand, const Derivative& cotangent) const;
};

/// A cast, or with no dtype a copy.
struct Astype {
  static constexpr std::string_view name = "astype";
  static constexpr Nature nature{.kind = Nature::Kind::pointwise, .gives_scalar = false};
  std::optional<DType> dtype = {};

  Fields fields() { return {{"dtype", &dtype}}; }
  static Spec infer(const Call& call) { return {call.array(0).shape(), dtype_by_trial(call)}; }
  Array record(const Call& call) const;
  Array transformed(const Call& call) const;
  static Derivative forward(const Step& step, const Derivatives& tangents) {
    return as_result(step, tangents[0].value());
  }
  static constexpr auto backward = unchanged;
};

/// An elementwise node. A scalar is narrowed here and passed to the kernel by value, so no array is made for it.
Array record_map(std::string_view function, const Formula& formula, DType dtype, std::span<const Operand> operands);

/// The part of `v` that goes to `x` when the greater or the lesser of the two is taken. A tie is shared, and NaN
/// wins.
Array share_of_maximum(const Array& x, const Array& other, const Array& v);
Array share_of_minimum(const Array& x, const Array& other, const Array& v);

/// The operands of a step as arrays of its result's dtype.
Arrays as_in_result(const Step& step);

}  // namespace fusible::detail
