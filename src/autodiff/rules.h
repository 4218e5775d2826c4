#pragma once

#include "program/control.h"

// The derivative of each op. Rules call public ops, so the backward pass is ordinary graph, and transforms nest.
namespace fusible::detail {

/// One op as it was applied to primal values.
struct Step {
  Op op;
  Attributes attributes;
  std::vector<Held> operands;
  Arrays results = {};

  const Array& array(std::size_t position) const { return operands[position].array.value(); }
  Arrays arrays() const;
};

/// A tangent or cotangent for each of several values. A missing one is zero.
using Sparse = std::vector<std::optional<Array>>;

/// The arrays, with zeros like `models` where one is missing.
Arrays filled(const Sparse& values, const Arrays& models);

/// Whether the op's result changes smoothly with this operand, given that both are floats or complex.
/// An op for which this is false has a declared derivative of zero; every other must have a rule.
bool depends_on(const Call& call, std::size_t operand);

/// Whether each element of the result depends only on the same element of each operand.
bool is_pointwise(Op op);

/// For a pointwise op, `v` times the derivative of the result in one operand, or its adjoint applied to `v`.
Array partial(const Step& step, std::size_t operand, const Array& v, bool adjoint);

/// A reduction's result changes by the sum of these weights times the change in its operand. A sum has none.
std::optional<Array> reduction_weights(const Step& step);

/// A reduction's result, or its cotangent, with the reduced axes back at extent 1.
Array with_reduced_axes(const Step& step, const Array& result);

/// `x` in `dtype`. A complex number gives its real part to a real dtype.
Array projected(const Array& x, DType dtype);

/// `x`, broadcast to the shape of `model`.
Array spread(const Array& x, const Array& model);

/// A cotangent, which is zero wherever its mask is false. The mask records what a `where` did not take, so that a
/// NaN in that branch stays out of the gradient, though a zero from anywhere else does not hide one.
struct Cotangent {
  Array value;
  std::optional<Array> mask = {};
};

/// One operand's cotangent, from that of the one result. Indexing and updates are the tape's own business.
Cotangent pull_back(const Step& step, std::size_t operand, const Cotangent& result);

/// `x` summed over the axes along which `shape` was broadcast. Booleans give their union.
Array summed_to(const Array& x, const Shape& shape);

/// Sums a cotangent down to the shape of the operand that was broadcast, and gives it that dtype.
Cotangent fit(const Cotangent& cotangent, const Array& operand);

/// The cotangents of the `active` operands of a control op.
Sparse pull_back_control(const Step& step, const std::vector<bool>& active, const Sparse& cotangents);

/// Maps the cotangents of a function's results to those of its arguments.
using Pullback = std::function<Sparse(const std::vector<std::optional<Cotangent>>&)>;

/// `vjp` in some of the arguments.
std::pair<Arrays, Pullback> vjp_of_some(const Function& f, const Arrays& arguments,
                                        const std::vector<bool>& active);

/// Calls a pullback with cotangents that have no masks.
Sparse pull(const Pullback& pullback, const Sparse& cotangents);

/// Traces a loop's `turn`, which flags each carry that a derivative reaches, until it flags no more. The other
/// carries then have no derivative at all, rather than zeros that a singularity would turn into NaN.
void find_live_carries(const std::vector<bool>& live, const Function& turn, const Arrays& state,
                       const Arrays& rows);

/// Throws TypeError if a custom function took one of these values by closure from a transform that it runs outside.
void check_not_captured(const Arrays& values);

/// Runs a custom forward rule on primal values.
std::pair<Arrays, Arrays> run_custom_forward(const CustomVjp& rule, const Arrays& primals);

/// Runs a custom backward rule, and checks that it gives a fitting cotangent for each `active` argument.
Sparse run_custom_backward(const CustomVjp& rule, const Arrays& residuals, const Arrays& cotangents,
                           const Arrays& primals, const std::vector<bool>& active);

/// Throws TypeError unless every argument is a float or complex.
void check_differentiable(std::string_view function, const Arrays& arguments);

/// A tangent or cotangent that the user gave, checked against its value and given that dtype.
Array matched(std::string_view function, const Array& given, const Array& value);

}  // namespace fusible::detail
