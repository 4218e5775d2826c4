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
  std::shared_ptr<const Array> saturated =
      {};  ///< where a quotient is 0 because its divisor overflowed; see overflow.h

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

/// Whether a pointwise op's derivative is a constant, so that a zero stays one with no mask.
bool keeps_zeros(Op op);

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

/// A tangent or cotangent, which is zero wherever its mask is false. The mask records what is not connected at all,
/// such as the branch that a `where` did not take. A NaN there stays out, though a zero from anywhere else does not
/// hide one. A mask broadcasts to the value's shape, and having none is always allowed.
struct Derivative {
  Array value;
  std::optional<Array> mask = {};
  bool is_brief = false;  ///< the mask is needed only as far back as the overflow that it hides

  /// The mask with the value's shape, which is all true if there is none.
  Array full_mask() const;
};

/// A derivative for each of several values. A missing one is zero.
using Derivatives = std::vector<std::optional<Derivative>>;

Sparse values_of(const Derivatives& derivatives);
Derivatives unmasked(const Sparse& values);
bool has_mask(const Derivatives& derivatives);

/// The sum of two derivatives of one value.
Derivative combined(const Derivative& a, const Derivative& b);

/// Moves a mask exactly as its derivative moves. As a sum of booleans, a sum of masks is their union.
template <class Move>
Derivative moved(const Derivative& derivative, Move move) {
  return {move(derivative.value), derivative.mask ? std::optional(move(derivative.full_mask())) : std::nullopt};
}

/// `x` with leading axes of extent 1 up to this rank.
Array with_leading_axes(const Array& x, std::size_t rank);

/// `x` summed over the axes along which `shape` was broadcast. Booleans give their union.
Array summed_to(const Array& x, const Shape& shape);

/// Sums a cotangent down to the shape of the operand that was broadcast, and gives it that dtype.
Derivative fit(const Derivative& cotangent, const Array& operand);

/// One operand's cotangent, from that of the one result. Indexing and updates are the tape's own business.
Derivative pull_back(const Step& step, std::size_t operand, const Derivative& result);

/// The tangents of the results of any op but control flow. One operand at least has a tangent.
Derivatives push_forward(const Step& step, const Derivatives& tangents);

/// The two for `matmul`, through one operand.
Derivative pull_back_matmul(const Step& step, std::size_t operand, const Derivative& result);
Derivative push_forward_matmul(const Step& step, std::size_t operand, const Derivative& tangent);

/// Results, and their tangents.
using Pushed = std::pair<Arrays, Derivatives>;

/// `jvp` in some of the arguments.
Pushed jvp_of_some(const Function& f, const Arrays& arguments, const Derivatives& tangents);

/// Runs a control op in forward mode.
Pushed push_forward_control(const Step& step, const Derivatives& tangents);

/// Takes arrays from the front of a flat list, such as a body's arguments.
class Reader {
 public:
  explicit Reader(const Arrays& list) : rest_(list) {}

  bool is_done() const { return rest_.empty(); }
  const Array& next() { return std::exchange(rest_, rest_.subspan(1)).front(); }
  Derivative derivative(bool with_mask) { return {next(), with_mask ? std::optional(next()) : std::nullopt}; }

 private:
  std::span<const Array> rest_;
};

/// A derivative for the user: an array of its own, with the value's exact spec.
inline Array handed_out(const Array& derivative) { return Handle::result(released(derivative)); }

/// Traces a loop's `turn`, which flags each carry that a derivative reaches, until it flags no more. The other
/// carries then have no derivative at all, rather than zeros that a singularity would turn into NaN.
void find_live_carries(const std::vector<bool>& live, std::size_t carries, const Function& turn,
                       const Arrays& state, const Arrays& rows);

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
