#include "fusible/elementwise.h"

#include <algorithm>

#include "core/fail.h"
#include "graph/op_table.h"
#include "ops/apply.h"
#include "ops/dtype_rules.h"
#include "ops/shape_rules.h"
#include "runtime/record.h"

namespace fusible {

using namespace detail;

namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

// A scalar is narrowed here and passed to the kernel by value, so no array is made for it.
Array record(Op op, const Formula& formula, DType dtype, std::span<const Operand> operands) {
  const std::string_view function = name(op);
  const Shape shape = broadcast_shapes(function, operands);
  check_shape(function, shape, dtype);
  std::array<Input, 3> inputs;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    inputs[i].array = operands[i].array();
    if (inputs[i].array != nullptr) continue;
    inputs[i].dtype = op == Op::where && i == 0 ? DType::boolean : formula.operand;
    inputs[i].value = encode(operands[i].scalar(), inputs[i].dtype, function);
  }
  return Handle::make_result(record_elementwise(formula, dtype, shape, std::span(inputs).first(operands.size())));
}

bool is_signed_array(const Operand& x) { return x.array() != nullptr && is_signed(x.array()->dtype()); }
bool is_uint64_array(const Operand& x) { return x.array() != nullptr && x.array()->dtype() == DType::uint64; }

// Integers compare by their true values, even where no dtype holds both.
std::optional<Array> compare_exactly(Op op, const Operand& x, const Operand& y, DType dtype) {
  const auto compare_as = [&](DType type, const Operand& a, const Operand& b) {
    return record(op, Formula::map(op, type), DType::boolean, std::array{a, b});
  };
  const auto beyond = [&](const Operand& z) { return z.array() != nullptr ? 0 : range_side(z.scalar(), dtype); };
  if (beyond(x) != 0 && beyond(y) != 0) return compare_as(DType::uint64, x, y);
  if (beyond(x) != 0) return compare_as(DType::float64, beyond(x) * infinity, y);
  if (beyond(y) != 0) return compare_as(DType::float64, x, beyond(y) * infinity);
  if (!(is_signed_array(x) && is_uint64_array(y)) && !(is_uint64_array(x) && is_signed_array(y)))
    return std::nullopt;
  // Rounding to float64 cannot move a negative number past one that is not.
  const Array as_unsigned = compare_as(DType::uint64, x, y);
  return where(less(is_signed_array(x) ? x : y, 0), compare_as(DType::float64, x, y), as_unsigned);
}

// A few scalar exponents become ops of their own. Up to the fourth power, multiplying stays within 3 ULP.
std::optional<Array> special_power(const Operand& base, const Scalar& exponent, DType dtype) {
  const std::complex<double> value = approximate(exponent);
  if (is_integer(dtype) && value.real() < 0) {
    fail<ValueError>("pow: {} cannot be raised to the negative power {}; cast it to a float first", name(dtype),
                     describe(exponent));
  }
  const auto unary = [&](Formula formula) { return record(Op::pow, formula, dtype, std::span(&base, 1)); };
  for (const std::uint8_t whole : {1, 2, 3, 4}) {
    if (value == static_cast<double>(whole) && (whole <= 2 || !is_complex(dtype)))
      return unary({NodeKind::power, whole, dtype});
  }
  if (value == -1.0 && is_float(dtype)) return unary(Formula::map(Op::reciprocal, dtype));
  if (value == 0.5 && is_float(dtype)) return unary({NodeKind::half_power, 0, dtype});
  return std::nullopt;
}

// One bound of `clip`. `inward` is maximum for the lower bound and minimum for the upper one.
Array clip_side(const Array& x, const Operand& bound, Op inward) {
  const DType dtype = x.dtype();
  const DType own = bound.array() != nullptr ? bound.array()->dtype() : default_dtype(bound.scalar());
  if (is_complex(own) || (is_float(own) && !is_float(dtype)) || (is_integer(own) && dtype == DType::boolean)) {
    fail<TypeError>("clip: the result is {} like x, which cannot hold a {} bound; cast x first", name(dtype),
                    name(own));
  }
  if (bound.array() == nullptr && range_side(bound.scalar(), dtype) == (inward == Op::maximum ? -1 : 1))
    return copy(x);
  if (bound.array() == nullptr || !is_integer(dtype) || promote_types(dtype, own) == dtype) {
    return record(Op::clip, Formula::map(inward, dtype), dtype, std::array<Operand, 2>{x, bound});
  }
  // A bound from a wider type is compared by its true value, and saturates if it must become the result.
  const Array& wide = *bound.array();
  const Array held =
      where(wide < lowest(dtype), lowest(dtype), where(wide > highest(dtype), highest(dtype), astype(wide, dtype)));
  return elementwise(inward, std::array<Operand, 2>{x, held});
}

}  // namespace

Array detail::execute_elementwise(const Call& call) {
  std::span<const Operand> operands = call.operands;
  std::vector<Operand> counted;  // among Python numbers a bool counts as an int, except in &, | and ^
  if (call.attributes.weak && (info(call.op).rule != Rule::bitwise || operands.size() == 1)) {
    for (const Operand& operand : operands) {
      const bool* flag = std::get_if<bool>(&operand.scalar().value());
      counted.push_back(operand.array() == nullptr && flag != nullptr ? Operand(*flag ? 1 : 0) : operand);
    }
    operands = counted;
  }
  const auto [operand, result] = signature(call.op, operands);
  if (info(call.op).rule == Rule::comparison) {
    if (auto exact = compare_exactly(call.op, operands[0], operands[1], operand)) return *std::move(exact);
  } else if (call.op == Op::pow && operands[1].array() == nullptr) {
    if (auto special = special_power(operands[0], operands[1].scalar(), operand)) return *std::move(special);
  }
  return record(call.op, Formula::map(call.op, operand), result, operands);
}

Array detail::execute_clip(const Call& call) {
  Array x = call.array(0);
  if (is_complex(x.dtype())) fail<TypeError>("clip: got {}, but it needs real numbers", name(x.dtype()));
  check_shape("clip", broadcast_shapes("clip", call.operands), x.dtype());
  if (call.operands.size() == 1) x = copy(x);
  for (std::size_t i = 1; i < call.operands.size(); ++i) {
    x = clip_side(x, call.operands[i], i == 1 && call.attributes.has_min ? Op::maximum : Op::minimum);
  }
  return Handle::result(std::move(x));
}

Array detail::execute_astype(const Call& call) {
  const Array& x = call.array(0);
  const DType dtype = call.attributes.dtype.value_or(x.dtype());
  check_cast("astype", x.dtype(), dtype);
  check_shape("astype", x.shape(), dtype);
  Array result = Handle::make(record_cast(x, dtype, x.shape()));
  return x.is_scalar() && call.attributes.dtype ? Handle::result(std::move(result)) : result;
}

Array elementwise(Op op, std::span<const Operand> operands) {
  if (!is_elementwise(op) || operands.size() != info(op).arity) {
    fail<TypeError>("elementwise: {} is not an elementwise op of {} operands", name(op), operands.size());
  }
  return apply(op, operands);
}

Array elementwise_operator(Op op, std::span<const Operand> operands) {
  const auto is_weak = [](const Operand& operand) {
    return operand.array() == nullptr || operand.array()->is_weak();
  };
  if (!std::ranges::all_of(operands, is_weak) || !is_elementwise(op) || operands.size() != info(op).arity) {
    return elementwise(op, operands);
  }
  return apply(op, operands, {.weak = true});
}

Array stop_gradient(const Array& x) { return apply(Op::stop_gradient, {x}); }

#define FUSIBLE_UNARY(name, ...)                                \
  Array name(const Operand& x) { return apply(Op::name, {x}); } \
  Array Array::name() const { return fusible::name(*this); }
#define FUSIBLE_BINARY(name, ...)                                                    \
  Array name(const Operand& x, const Operand& y) { return apply(Op::name, {x, y}); } \
  Array Array::name(const Operand& y) const { return fusible::name(*this, y); }
#define FUSIBLE_TERNARY(name, ...)                                                                        \
  Array name(const Operand& x, const Operand& y, const Operand& z) { return apply(Op::name, {x, y, z}); } \
  Array Array::name(const Operand& y, const Operand& z) const { return fusible::name(*this, y, z); }
FUSIBLE_ELEMENTWISE_OPS(FUSIBLE_UNARY, FUSIBLE_BINARY, FUSIBLE_TERNARY)
#undef FUSIBLE_UNARY
#undef FUSIBLE_BINARY
#undef FUSIBLE_TERNARY

Array clip(const Array& x, const std::optional<Operand>& min, const std::optional<Operand>& max) {
  std::vector<Operand> operands{x};
  if (min) operands.push_back(*min);
  if (max) operands.push_back(*max);
  return apply(Op::clip, operands, {.has_min = min.has_value()});
}

Array astype(const Array& x, DType dtype) { return apply(Op::astype, {x}, {.dtype = dtype}); }

Array copy(const Array& x) { return apply(Op::astype, {x}); }

DType result_type(std::span<const Operand> operands) {
  if (operands.empty()) fail<ValueError>("result_type: it needs at least one operand");
  std::vector<Operand> models(operands.begin(), operands.end());
  for (Operand& model : models) {
    if (model.array() != nullptr && model.array()->is_weak())
      model = decode(Element().bytes.data(), model.array()->dtype());
  }
  return promote(models);
}

Array Array::clip(const std::optional<Operand>& min, const std::optional<Operand>& max) const {
  return fusible::clip(*this, min, max);
}
Array Array::astype(DType dtype) const { return fusible::astype(*this, dtype); }
Array Array::copy() const { return fusible::copy(*this); }

}  // namespace fusible
