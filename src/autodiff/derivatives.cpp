// The derivative of each pointwise op. It is written once, for forward and reverse mode.
#include <algorithm>

#include "autodiff/rules.h"
#include "core/fail.h"
#include "fusible/creation.h"
#include "fusible/elementwise.h"
#include "fusible/reduction.h"
#include "graph/op_table.h"
#include "ops/shape_rules.h"

namespace fusible::detail {
namespace {

constexpr std::complex<double> i_unit(0, 1);

// The part of `v` that goes to `x` when the greater of the two is taken. A tie is shared, and NaN wins.
Array share_of_maximum(const Array& x, const Array& other, const Array& v) {
  return where((x > other) | isnan(x), v, where(x == other, 0.5 * v, 0));
}

Array share_of_minimum(const Array& x, const Array& other, const Array& v) {
  return share_of_maximum(-x, -other, v);
}

// x ** 0 has derivative 0 even where x ** -1 is not finite.
Array power_in_base(const Array& x, const Array& y, const Held& exponent, const Array& v) {
  if (exponent.array) return v * (y * pow(where((y == 0) & !isfinite(reciprocal(x)), 1, x), y - 1));
  const std::complex<double> n = approximate(exponent.scalar);
  if (n == 0.0) return zeros_like(v);
  if (n == 1.0) return v;
  return v * (y * (n.imag() == 0 ? pow(x, n.real() - 1) : pow(x, n - 1.0)));
}

Array clip_partial(const Arrays& x, bool has_min, std::size_t operand, const Array& v) {
  if (x.size() == 1) return v;
  if (x.size() == 2) return (has_min ? share_of_maximum : share_of_minimum)(x[operand], x[1 - operand], v);
  const Array raised = maximum(x[0], x[1]);
  if (operand == 2) return share_of_minimum(x[2], raised, v);
  return share_of_maximum(x[operand], x[1 - operand], share_of_minimum(raised, x[2], v));
}

// v times an ordinary derivative. All operands have the dtype of the result `r`.
Array holomorphic(const Step& step, const Arrays& operands, std::size_t operand, const Array& v) {
  const Array& x = operands[0];
  const Array& y = operands[std::min<std::size_t>(1, operands.size() - 1)];
  const Array& r = step.results[0];
  const bool first = operand == 0;
  switch (step.op) {
    case Op::acos: return -v * rsqrt((1 - x) * (1 + x));
    case Op::acosh: return v / (sqrt(x - 1) * sqrt(x + 1));
    case Op::asin: return v * rsqrt((1 - x) * (1 + x));
    case Op::asinh: return v / cosh(r);
    case Op::atan: return v / (1 + square(x));
    case Op::atanh: return v / ((1 - x) * (1 + x));
    case Op::cos: return -v * sin(x);
    case Op::cosh: return v * sinh(x);
    case Op::exp: return v * r;
    case Op::log: return v / x;
    case Op::negative: return -v;
    case Op::reciprocal: return -v * r * r;
    case Op::rsqrt: return -0.5 * v * r * r * r;
    case Op::sigmoid: return v * (r * sigmoid(-x));
    case Op::sin: return v * cos(x);
    case Op::sinh: return v * cosh(x);
    case Op::sqrt: return 0.5 * v / r;
    case Op::square: return v * (2 * x);
    case Op::tan: return v * (1 + square(r));
    case Op::tanh: return v * ((1 - r) * (1 + r));
    case Op::positive:
    case Op::astype:
    case Op::add: return v;
    case Op::subtract: return first ? v : -v;
    case Op::multiply: return v * (first ? y : x);
    case Op::fma: return operand == 2 ? v : v * (first ? y : x);
    case Op::divide: return first ? v / y : -v * r / y;
    case Op::remainder: return first ? v : -v * floor_divide(x, y);
    case Op::pow: return first ? power_in_base(x, y, step.operands[1], v) : v * (r * log(where(x == 0, 1, x)));
    case Op::maximum: return share_of_maximum(first ? x : y, first ? y : x, v);
    case Op::minimum: return share_of_minimum(first ? x : y, first ? y : x, v);
    case Op::clip: return clip_partial(operands, step.attributes.has_min, operand, v);
    default: internal_error(fmt::format("{} has neither a derivative nor a declared zero", name(step.op)));
  }
}

}  // namespace

bool depends_on(const Call& call, std::size_t operand) {
  switch (call.op) {
    case Op::ceil:
    case Op::floor:
    case Op::round:
    case Op::trunc:
    case Op::floor_divide:
    case Op::stop_gradient: return false;
    case Op::imag:
    case Op::sign: return is_complex(call.array(0).dtype());
    case Op::where:
    case Op::full_like:
    case Op::cond: return operand > 0;
    default: return true;
  }
}

bool is_pointwise(Op op) { return is_elementwise(op) || op == Op::clip || op == Op::astype; }

// The adjoint of a complex derivative is its conjugate, which makes a gradient the direction of steepest ascent.
Array partial(const Step& step, std::size_t operand, const Array& v, bool adjoint) {
  const Array& r = step.results[0];
  switch (step.op) {
    case Op::where: return operand == 1 ? where(step.operands[0], v, 0) : where(step.operands[0], 0, v);
    case Op::abs:
      return adjoint || !is_complex(v.dtype()) ? v * sign(step.array(0)) : real(conj(sign(step.array(0))) * v);
    case Op::real: return real(v);
    case Op::imag: return adjoint ? v * i_unit : imag(v);
    case Op::conj: return conj(v);
    case Op::sign: return r * i_unit * (imag(conj(r) * v) / where(r == 0, 1, abs(step.array(0))));
    default: break;
  }
  Arrays operands;
  for (const Held& held : step.operands)
    operands.push_back(held.array ? projected(*held.array, r.dtype()) : full({}, held, r.dtype()));
  if (adjoint && is_complex(r.dtype())) return conj(holomorphic(step, operands, operand, conj(v)));
  return holomorphic(step, operands, operand, projected(v, r.dtype()));
}

}  // namespace fusible::detail
