#pragma once

#include "dispatch/apply.h"
#include "dispatch/lists.h"

// What the derivatives and batching rules of ops are given, and what they share.
namespace fusible::detail {

/// One op as it was applied to primal values.
struct Step {
  AnyOp op;
  std::vector<Held> operands;
  Arrays results = {};
  /// Where a quotient is 0 because its divisor overflowed; see transforms/derive/overflow.h.
  std::shared_ptr<const Array> saturated = {};

  const Array& array(std::size_t position) const { return operands[position].array.value(); }
  Arrays arrays() const;
};

/// The items of a batch.
struct Items {
  std::int64_t size;
  /// In a branch or a loop, those that are there. At least one is, wherever an op may fail. The others compute too,
  /// but what they give is dropped.
  std::optional<Array> present = {};
};

/// One call under vmap. A mapped operand is a batch, with the mapped axis first.
struct Batched {
  const Call& call;  ///< as it was made, on single items
  const Items& items;
  Specs results;  ///< of one item
  std::vector<Held> operands = {};
  std::vector<bool> mapped = {};

  const Array& array(std::size_t position) const { return operands[position].array.value(); }
  Arrays arrays() const { return Step{nullptr, operands}.arrays(); }
  Shape result_shape() const;

  /// An operand as a batch, even if it is not mapped, and the first few so.
  Array batch(std::size_t operand) const;
  Arrays batches(std::size_t count = unlimited) const;

  /// An operand that broadcasts against items of this rank.
  Held aligned(std::size_t operand, std::size_t rank) const;

  /// The rule of a pointwise op.
  Array pointwise() const;
};

/// A batch whose items have at least `rank` axes, so that it lines up with operands that are not batches.
Array with_rank(const Array& batch, std::size_t rank);

/// The arrays, with zeros like `models` where one is missing.
Arrays filled(const Sparse& values, const Arrays& models);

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

/// Gives a tangent the shape and dtype of the op's result.
Derivative as_result(const Step& step, const Derivative& tangent);

/// The tangent of a result, as the sum of a term for each operand that has one.
Derivative sum_of_terms(const Step& step, const Derivatives& tangents,
                        const std::function<Derivative(std::size_t operand, const Derivative& tangent)>& term);

/// `backward` for an op that only casts or broadcasts its operand.
inline Derivative unchanged(const Step& /*step*/, std::size_t /*operand*/, const Derivative& cotangent) {
  return cotangent;
}

/// `push` for an op that is linear in its first operands.
Sparse push_linear(const Step& step, const Sparse& tangents, std::size_t operands = unlimited);

}  // namespace fusible::detail
