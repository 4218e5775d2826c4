// The derivative of each row of the op table. It is written once, for forward and reverse mode.
#include <numbers>

#include "dispatch/placement.h"
#include "ops/elementwise/map.h"

namespace fusible::detail {
namespace {

constexpr std::complex<double> i_unit(0, 1);

// y * x ** (y - 1). Past 2 ** digits, y - 1 would round to an even number, so there x ** y is divided by x.
Array power_slope(const Array& x, const Array& y, const Held& exponent) {
  const double limit = component(x.dtype()) == DType::float64 ? 0x1p53 : 0x1p24;
  if (!exponent.array) {
    const std::complex<double> n = approximate(exponent.scalar);
    if (n.imag() != 0) return y * pow(x, n - 1.0);
    if (std::abs(n.real()) < limit) return y * pow(x, n.real() - 1);
  }
  // x ** 0 has derivative 0 even where x ** -1 is not finite.
  const Array base = where((y == 0) & !isfinite(reciprocal(x)), 1, x);
  if (is_complex(x.dtype())) return y * pow(base, y - 1);
  const Array is_huge = abs(y) >= limit;
  const Array divisor = where(isinf(x) | (x == 0), copysign(1, x), x);
  return y * (pow(base, where(is_huge, y, y - 1)) / where(is_huge, divisor, 1));
}

Array power_in_base(const Array& x, const Array& y, const Held& exponent, const Array& v) {
  const DType dtype = x.dtype();
  const Held narrowed =
      exponent.array ? exponent : Held(decode(encode(exponent.scalar, dtype, "pow").bytes.data(), dtype));
  if (!narrowed.array && approximate(narrowed.scalar) == 0.0) return zeros_like(v);
  if (!narrowed.array && approximate(narrowed.scalar) == 1.0) return v;
  const DType wide = promote_types(dtype, DType::float32);  // float16 cannot hold y - 1, or the power on its own
  return projected(v * power_slope(projected(x, wide), projected(y, wide), narrowed), dtype);
}

// 1 - tanh(x)^2 would cancel in the tails. The function is even, so no exponential need overflow.
Array tanh_slope(const Array& x) {
  const Array small = exp(2 * where(real(x) < 0, x, -x));
  return 4 * small / square(1 + small);
}

// The exponential magnifies the error of rounding x^2, so that error is put back.
Array erf_slope(const Array& x) {
  const Array near = clip(x, -40, 40);
  const Array squared = square(near);
  return 2 * std::numbers::inv_sqrtpi * (1 - fma(near, near, -squared)) * exp(-squared);
}

// The derivative of digamma, by reflection, recurrence and the asymptotic series. It is made of ordinary ops, so it
// has derivatives in turn.
Array trigamma(const Array& argument) {
  constexpr int steps = 12;
  constexpr double pi = std::numbers::pi;
  const Array x = projected(argument, promote_types(argument.dtype(), widest_float(argument)));
  const Array z = where(x < 0, 1 - x, x);
  const Array t = reciprocal(z + steps);
  Array series = zeros_like(t);
  for (const double bernoulli : {7.0 / 6, -691.0 / 2730, 5.0 / 66, -1.0 / 30, 1.0 / 42, -1.0 / 30, 1.0 / 6})
    series = (series + bernoulli) * square(t);
  Array total = t * (1 + (0.5 * t + series));
  for (int k = steps; k-- > 0;) total = total + square(reciprocal(z + k));
  return projected(where(x < 0, square(pi / sin(pi * (x - round(x)))) - total, total), argument.dtype());
}

// x / hypot(x, y), which is 0 at the origin and stays right where hypot overflows.
Array cosine(const Array& x, const Array& y) { return projected(sign(make_complex(x, y)), x.dtype()); }

// y / (x^2 + y^2) or -x / (x^2 + y^2). They are the parts of a complex quotient, which scales what would overflow.
Array angle_slope(const Array& x, const Array& y, bool in_first) {
  const Array inverse = reciprocal(make_complex(y, x));
  return projected(in_first ? real(inverse) : imag(inverse), x.dtype());
}

// The share of x in logaddexp. Equal infinities share equally.
Array share_of_sum(const Array& x, const Array& other) {
  return sigmoid(where(isinf(x) & (x == other), 0, x - other));
}

// v times an ordinary derivative. All operands have the dtype of the result `r`.
Array holomorphic(Op op, const Step& step, const Arrays& operands, std::size_t operand, const Array& v) {
  const Array& x = operands[0];
  const Array& y = operands[std::min<std::size_t>(1, operands.size() - 1)];
  const Array& r = step.results[0];
  const bool first = operand == 0;
  switch (op) {
    case Op::acos: return -v * rsqrt((1 - x) * (1 + x));
    case Op::acosh: return v / (sqrt(x - 1) * sqrt(x + 1));
    case Op::asin: return v * rsqrt((1 - x) * (1 + x));
    case Op::asinh: return v / (is_complex(x.dtype()) ? cosh(r) : hypot(x, 1));
    case Op::atan:
      return is_complex(x.dtype()) ? v / (x + i_unit) / (x - i_unit) : v * square(reciprocal(hypot(x, 1)));
    case Op::atanh: return v / ((1 - x) * (1 + x));
    case Op::cbrt: return v / (3 * square(r));
    case Op::cos: return -v * sin(x);
    case Op::cosh: return v * sinh(x);
    case Op::digamma: return v * trigamma(x);
    case Op::erf: return v * erf_slope(x);
    case Op::erfc: return -v * erf_slope(x);
    case Op::exp: return v * r;
    case Op::exp2: return v * (std::numbers::ln2 * r);
    case Op::expm1: return v * exp(x);
    case Op::lgamma: return v * digamma(x);
    case Op::log: return v / x;
    case Op::log10: return v * std::numbers::log10e / x;
    case Op::log1p: return v / (1 + x);
    case Op::log2: return v / x * std::numbers::log2e;
    case Op::negative: return -v;
    case Op::reciprocal: return -v * r * r;
    case Op::rsqrt: return -0.5 * v * r * r * r;
    case Op::sigmoid: return v * (r * sigmoid(-x));
    case Op::sin: return v * cos(x);
    case Op::sinh: return v * cosh(x);
    case Op::sqrt: return 0.5 * v / r;
    case Op::square: return v * (2 * x);
    case Op::tan: return v * (1 + square(r));
    case Op::tanh: return v * tanh_slope(x);
    case Op::positive:
    case Op::nextafter:
    case Op::add: return v;
    case Op::subtract: return first ? v : -v;
    case Op::multiply: return v * (first ? y : x);
    case Op::fma: return operand == 2 ? v : v * (first ? y : x);
    case Op::divide: return first ? v / y : -v * r / y;
    case Op::remainder: return first ? v : -v * floor_divide(x, y);
    case Op::fmod: return first ? v : -v * round((x - r) / y);
    case Op::atan2: return v * angle_slope(x, y, first);
    case Op::copysign: return v * (sign(x) * copysign(1, y));
    case Op::hypot: return v * (first ? cosine(x, y) : cosine(y, x));
    case Op::ldexp: return ldexp(v, step.operands[1]);
    case Op::logaddexp: return v * (first ? share_of_sum(x, y) : share_of_sum(y, x));
    case Op::pow: return first ? power_in_base(x, y, step.operands[1], v) : v * (r * log(where(x == 0, 1, x)));
    case Op::maximum: return share_of_maximum(first ? x : y, first ? y : x, v);
    case Op::minimum: return share_of_minimum(first ? x : y, first ? y : x, v);
    default: internal_error(fmt::format("{} has neither a derivative nor a declared zero", name(op)));
  }
}

// Whether the derivative is a constant, so that a zero stays one with no mask.
bool keeps_zeros(Op op) {
  constexpr std::array linear{Op::add,  Op::subtract, Op::negative, Op::positive,
                              Op::real, Op::imag,     Op::conj,     Op::make_complex};
  return std::ranges::count(linear, op) > 0;
}

// `v` times the derivative of the result in one operand, or its adjoint applied to `v`.
// The adjoint of a complex derivative is its conjugate, which makes a gradient the direction of steepest ascent.
Array partial(Op op, const Step& step, std::size_t operand, const Array& v, bool adjoint) {
  const Array& r = step.results[0];
  switch (op) {
    case Op::where: return operand == 1 ? where(step.operands[0], v, 0) : where(step.operands[0], 0, v);
    case Op::abs:
      return adjoint || !is_complex(v.dtype()) ? v * sign(step.array(0)) : real(conj(sign(step.array(0))) * v);
    case Op::real: return real(v);
    case Op::imag: return adjoint ? make_complex(0, v) : imag(v);
    case Op::make_complex:
      if (adjoint) return operand == 0 ? real(v) : imag(v);
      return projected(operand == 0 ? v : make_complex(0, v), r.dtype());
    case Op::conj: return conj(v);
    case Op::sign: return r * i_unit * (imag(conj(r) * v) / abs(step.array(0)));
    default: break;
  }
  const Arrays operands = as_in_result(step);
  if (adjoint && is_complex(r.dtype())) return conj(holomorphic(op, step, operands, operand, conj(v)));
  return holomorphic(op, step, operands, operand, projected(v, r.dtype()));
}

// Whether the derivative in this operand is 0 wherever `step.saturated` is true.
bool is_saturating(Op op, const Step& step, std::size_t operand) {
  return step.saturated != nullptr && operand == (op == Op::divide ? 1 : 0);
}

// A tangent overflows a little before its value does, where the quotient is already next to nothing.
Array saturated_for(const Step& step, std::size_t divisor, const Array& tangent) {
  const DType dtype = step.array(divisor).dtype();
  if (dtype != DType::float32 && dtype != DType::float64) return *step.saturated;
  const Array size = abs(step.array(divisor));
  const Array is_nearly_infinite = (size > (dtype == DType::float32 ? 0x1p104 : 0x1p1000)) & isfinite(size);
  return *step.saturated | (is_nearly_infinite & isinf(tangent) & (abs(step.results[0]) < 0x1p-53));
}

}  // namespace

Array share_of_maximum(const Array& x, const Array& other, const Array& v) {
  return where((x > other) | isnan(x), v, where(x == other, 0.5 * v, 0));
}

Array share_of_minimum(const Array& x, const Array& other, const Array& v) {
  return share_of_maximum(-x, -other, v);
}

Arrays as_in_result(const Step& step) {
  const DType dtype = step.results[0].dtype();
  return each_of(step.operands, [&](const Held& held) {
    return held.array ? projected(*held.array, dtype) : full({}, held, dtype);
  });
}

// An op for which this is false has a declared derivative of zero.
bool Map::depends_on(const Call& call, std::size_t operand) const {
  switch (row) {
    case Op::ceil:
    case Op::floor:
    case Op::round:
    case Op::trunc:
    case Op::floor_divide: return false;
    case Op::imag:
    case Op::sign: return is_complex(call.array(0).dtype());
    case Op::copysign:
    case Op::nextafter: return operand == 0;
    case Op::where: return operand > 0;
    default: return true;
  }
}

Derivative Map::forward(const Step& step, const Derivatives& tangents) const {
  const bool selects = row == Op::where || row == Op::maximum || row == Op::minimum;
  return sum_of_terms(step, tangents, [&](std::size_t operand, const Derivative& tangent) -> Derivative {
    Array value = partial(row, step, operand, tangent.value, false);
    if (is_saturating(row, step, operand)) value = where(saturated_for(step, operand, tangent.value), 0, value);
    if (!tangent.mask || keeps_zeros(row)) return {value, tangent.mask};
    if (!selects) return {where(*tangent.mask, value, 0), tangent.mask};
    return {value, *tangent.mask & (partial(row, step, operand, ones({}, value.dtype()), false) != 0)};
  });
}

Derivative Map::backward(const Step& step, std::size_t operand, const Derivative& cotangent) const {
  const Array value = partial(row, step, operand, cotangent.value, true);
  std::optional<Array> own;
  if (row == Op::where) {
    const Array is_skipped = logical_not(step.operands[0]);
    own = operand == 1 ? !is_skipped : is_skipped;
  } else if (is_saturating(row, step, operand)) {
    own = !*step.saturated;
  }
  const std::optional<Array> mask = !own ? cotangent.mask : cotangent.mask ? *cotangent.mask & *own : own;
  const bool is_brief = row != Op::where && (cotangent.mask ? cotangent.is_brief : own.has_value());
  return {mask && row != Op::where && !keeps_zeros(row) ? where(*mask, value, 0) : value, mask, is_brief};
}

}  // namespace fusible::detail
