#include "ops/elementwise/map.h"

#include <cmath>

#include "dispatch/aliasing.h"
#include "dispatch/dtype_rules.h"
#include "fusible/detail/tracing.h"
#include "runtime/devices.h"
#include "runtime/record.h"

namespace fusible {

using namespace detail;

namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

bool is_signed_array(const Operand& x) { return x.array() != nullptr && is_signed(x.array()->dtype()); }
bool is_uint64_array(const Operand& x) { return x.array() != nullptr && x.array()->dtype() == DType::uint64; }

// Integers compare by their true values, even where no dtype holds both.
std::optional<Array> compare_exactly(Op op, const Operand& x, const Operand& y, DType dtype) {
  const auto compare_as = [&](DType type, const Operand& a, const Operand& b) {
    return record_map(name(op), Formula::map(op, type), DType::boolean, std::array{a, b});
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
  const auto unary = [&](Formula formula) { return record_map("pow", formula, dtype, std::span(&base, 1)); };
  for (const std::uint8_t whole : {1, 2, 3, 4}) {
    if (value == static_cast<double>(whole) && (whole <= 2 || !is_complex(dtype)))
      return unary({NodeKind::power, whole, dtype});
  }
  if (value == -1.0 && is_float(dtype)) return unary(Formula::map(Op::reciprocal, dtype));
  if (value == 0.5 && is_float(dtype)) return unary({NodeKind::half_power, 0, dtype});
  return std::nullopt;
}

Array record_row(Op op, std::span<const Operand> operands) {
  const auto [operand, result] = signature(op, operands);
  if (info(op).rule == Rule::comparison) {
    if (auto exact = compare_exactly(op, operands[0], operands[1], operand)) return *std::move(exact);
  } else if (op == Op::pow && operands[1].array() == nullptr) {
    if (auto special = special_power(operands[0], operands[1].scalar(), operand)) return *std::move(special);
  }
  return record_map(name(op), Formula::map(op, operand), result, operands);
}

// Among Python's numbers a bool counts as an int, except in &, | and ^, and the power of floats is libm's.
Array on_numbers(Op op, std::vector<Operand> numbers) {
  for (Operand& number : numbers) {
    const bool* flag = std::get_if<bool>(&number.scalar().value());
    if (flag != nullptr && (info(op).rule != Rule::bitwise || numbers.size() == 1)) number = *flag ? 1 : 0;
  }
  const HostScope on_host;
  const Array result = record_row(op, numbers);
  const auto real = [&](std::size_t i) { return approximate(numbers[i].scalar()).real(); };
  if (op == Op::pow && result.dtype() == DType::float64) return from_scalar(std::pow(real(0), real(1)));
  Array number = from_scalar(result.item());
  return result.dtype() == DType::boolean ? Handle::with_weak(std::move(number), true) : number;
}

bool is_number(const Operand& x) { return x.array() == nullptr || x.array()->is_weak(); }

struct StopGradient {
  static constexpr std::string_view name = "stop_gradient";
  static constexpr Nature nature{.gives_scalar = false};

  static Spec infer(const Call& call) { return call.array(0).spec(); }
  static Array record(const Call& call) { return snapshot(call.array(0)); }
  static bool depends_on(const Call& /*call*/, std::size_t /*operand*/) { return false; }

  static Array transformed(const Call& call) {
    return call.array(0).is_scalar() ? Handle::result(dispatch(call)) : dispatch(call);
  }
};

}  // namespace

Array detail::record_map(std::string_view function, const Formula& formula, DType dtype,
                         std::span<const Operand> operands) {
  const Shape shape = broadcast_shapes(function, operands);
  check_shape(function, shape, dtype);
  std::array<Input, 3> inputs;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    inputs[i].array = operands[i].array();
    if (inputs[i].array != nullptr) continue;
    inputs[i].dtype =
        i == 0 && formula == Formula::map(Op::where, formula.operand) ? DType::boolean : formula.operand;
    inputs[i].value = encode(operands[i].scalar(), inputs[i].dtype, function);
  }
  return Handle::make_result(record_elementwise(formula, dtype, shape, std::span(inputs).first(operands.size())));
}

void Map::check_text(const Call& call) const {
  if (call.operands.size() != info(row).arity)
    fail<ValueError>("{} takes {} operands, but has {}", name(), info(row).arity, call.operands.size());
  if (weak && (!std::ranges::all_of(call.operands, is_number) || info(row).rule == Rule::selection))
    fail<ValueError>("weak=true is for arithmetic on operands that are all numbers or weak");
}

// A model with no axes would be computed at once.
Spec Map::infer(const Call& call) const {
  return {broadcast_shapes(name(), call.operands), dtype_by_trial(call, [](const Array&) { return Shape{1}; }),
          weak};
}

Array Map::record(const Call& call) const {
  if (weak && std::ranges::all_of(call.operands, is_number))
    return on_numbers(row, {call.operands.begin(), call.operands.end()});
  return record_row(row, call.operands);
}

// Code that was traced with weak numbers may be given arrays in their place, as a custom rule's cotangents are.
Array Map::transformed(const Call& call) const {
  return dispatch({Described(Map{row, weak && std::ranges::all_of(call.operands, is_number)}), call.operands});
}

Array Astype::record(const Call& call) const {
  const Array& x = call.array(0);
  const DType to = dtype.value_or(x.dtype());
  check_cast("astype", x.dtype(), to);
  check_shape("astype", x.shape(), to);
  Array result = Handle::make(record_cast(x, to, x.shape()));
  return x.is_scalar() && dtype ? Handle::result(std::move(result)) : result;
}

// A copy is no scalar, since it may be written in place.
Array Astype::transformed(const Call& call) const {
  return dtype && call.array(0).is_scalar() ? Handle::result(dispatch(call)) : dispatch(call);
}

Array elementwise(Op op, std::span<const Operand> operands) {
  if (!is_elementwise(op) || operands.size() != info(op).arity) {
    fail<TypeError>("elementwise: {} is not an elementwise op of {} operands", name(op), operands.size());
  }
  return apply({Described(Map{op}), operands});
}

Array elementwise_operator(Op op, std::span<const Operand> operands) {
  if (!std::ranges::all_of(operands, is_number) || !is_elementwise(op) || operands.size() != info(op).arity) {
    return elementwise(op, operands);
  }
  return apply({Described(Map{op, true}), operands});
}

Array stop_gradient(const Array& x) { return apply(StopGradient{}, {x}); }

Array detail::view_of_part(const Array& z, Op part) {
  const auto read = [part](const Array& whole) { return apply(Map{part}, {whole}); };
  const auto write = [part](const Array& whole, const Array& value) {
    whole.set({}, part == Op::real ? make_complex(value, imag(whole)) : make_complex(real(whole), value));
  };
  Array value = read(z);
  if (!value.is_traced()) return broadcast_to(value, value.shape());
  Layout layout = Handle::layout(z);
  for (std::int64_t& stride : layout.strides) stride *= 2;
  return computed_view(z, std::move(value), layout, {read, write});
}

#define FUSIBLE_UNARY(name, ...)                                                              \
  Array name(const Operand& x) { return elementwise(Op::name, std::to_array<Operand>({x})); } \
  Array Array::name() const { return fusible::name(*this); }
#define FUSIBLE_BINARY(name, ...)                                                                                  \
  Array name(const Operand& x, const Operand& y) { return elementwise(Op::name, std::to_array<Operand>({x, y})); } \
  Array Array::name(const Operand& y) const { return fusible::name(*this, y); }
#define FUSIBLE_TERNARY(name, ...)                                   \
  Array name(const Operand& x, const Operand& y, const Operand& z) { \
    return elementwise(Op::name, std::to_array<Operand>({x, y, z})); \
  }                                                                  \
  Array Array::name(const Operand& y, const Operand& z) const { return fusible::name(*this, y, z); }
FUSIBLE_ELEMENTWISE_OPS(FUSIBLE_UNARY, FUSIBLE_BINARY, FUSIBLE_TERNARY)
#undef FUSIBLE_UNARY
#undef FUSIBLE_BINARY
#undef FUSIBLE_TERNARY

Array astype(const Array& x, DType dtype) { return apply(Astype{dtype}, {x}); }

Array copy(const Array& x) { return apply(Astype{}, {x}); }

DType result_type(std::span<const Operand> operands) {
  if (operands.empty()) fail<ValueError>("result_type: it needs at least one operand");
  std::vector<Operand> models(operands.begin(), operands.end());
  for (Operand& model : models) {
    if (model.array() != nullptr && model.array()->is_weak())
      model = decode(Element().bytes.data(), model.array()->dtype());
  }
  return promote(models);
}

Array Array::astype(DType dtype) const { return fusible::astype(*this, dtype); }
Array Array::copy() const { return fusible::copy(*this); }

}  // namespace fusible
