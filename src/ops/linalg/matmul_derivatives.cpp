// The derivatives of a matrix product, in both modes.

#include "dispatch/transform.h"
#include "fusible/matmul.h"
#include "ops/linalg/matmul.h"
#include "ops/linalg/matrices.h"

namespace fusible::detail {
namespace {

// A stack of derivatives times a stack of factors, in which what the mask leaves out meets no NaN of the factor's.
class Product {
 public:
  Product(Derivative derivative, Array factor, bool derivative_first)
      : derivative_(std::move(derivative)),
        factor_(std::move(factor)),
        inner_(derivative_first ? -1 : -2),
        outer_(derivative_first ? -2 : -1) {}

  Derivative result() const {
    if (!derivative_.mask) return {times(factor_)};
    const Array mask = with_leading_axes(*derivative_.mask, 2);
    const Array reached = any(mask, inner_, true);
    if (!is_inexact(factor_.dtype())) return {times(factor_), reached};
    if (mask.shape()[mask.ndim() + inner_] == 1) return {where(reached, times(factor_), 0), reached};
    const auto plain = [&](const Arrays& /*none*/) { return Arrays{times(factor_)}; };
    const auto careful = [&](const Arrays& /*none*/) {
      return Arrays{known_value(mask) ? where(reached, of_used_part(mask), 0) : of_finite_part(mask)};
    };
    return {(is_worth_checking() ? cond(isfinite(sum(factor_)), plain, careful, {}) : careful({}))[0], reached};
  }

 private:
  Array times(const Array& x) const {
    return inner_ == -1 ? matmul(derivative_.value, x) : matmul(x, derivative_.value);
  }

  // Reading a large factor costs less than copying it. But under vmap both branches could run, and a further
  // derivative needs the masks that the copy gives it.
  bool is_worth_checking() const {
    constexpr std::int64_t smallest = 1 << 14;
    return is_fixed(factor_.shape()) && factor_.size() >= smallest &&
           innermost_transform(Transform::Kind::batch) == nullptr &&
           innermost_transform(Transform::Kind::derivative) == nullptr;
  }

  Array of_used_part(const Array& mask) const {
    return times(where(summed_to(matrix_transpose(any(mask, outer_, true)), factor_.shape()), factor_, 0));
  }

  // The mask may be a batch under vmap, and applying it to the factor would copy that for each item.
  Array of_finite_part(const Array& mask) const {
    const Array is_sound = isfinite(factor_);
    const Array meets = any(mask & !matrix_transpose(all(is_sound, inner_, true)), inner_, true);
    const Array value = times(where(is_sound, factor_, 0));
    return where(meets & !all(is_sound, outer_, true), value * std::numeric_limits<double>::quiet_NaN(), value);
  }

  Derivative derivative_;
  Array factor_;
  std::int64_t inner_;  // of the derivative; it is the factor's outer axis
  std::int64_t outer_;
};

Derivative product(const Derivative& derivative, const Array& factor, bool derivative_first) {
  return Product(derivative, factor, derivative_first).result();
}

// A vector takes part as a matrix of one row or column.
Array as_matrices(const Array& x, std::size_t operand, bool is_vector) {
  return !is_vector ? x : operand == 0 ? as_row(x) : as_column(x);
}

Derivative without_added_axis(const Derivative& matrices, std::size_t operand) {
  const auto dropped = [&](const Array& x) {
    return operand == 0 ? with_leading_axes(x, 2)[{ellipsis, 0, Slice{}}] : with_leading_axes(x, 1)[{ellipsis, 0}];
  };
  return {dropped(matrices.value), matrices.mask ? std::optional(dropped(*matrices.mask)) : std::nullopt};
}

// Joins the leading axes along which an operand was broadcast to the inner axis of the product that gives its
// cotangent. The product then sums over them, and nothing is stored for each item.
class Folding {
 public:
  Folding(const Array& operand, const Array& cotangent) : rank_(cotangent.ndim()) {
    const std::size_t missing = rank_ - std::max<std::size_t>(operand.ndim(), 2);
    for (std::size_t axis = 0; axis + 2 < rank_; ++axis) {
      const bool is_shared =
          (axis < missing || operand.shape()[axis - missing] == 1) && cotangent.shape()[axis] != 1;
      is_shared_.push_back(is_shared);
    }
  }

  // With a symbolic extent the joined one is written as -1, which needs all the others to be numbers.
  bool suits(const Array& x, std::int64_t inner) const {
    if (std::ranges::count(is_shared_, true) == 0 || has_unknown(x.shape())) return false;
    const Shape shape = folded_shape(Dims(x.shape()), inner);
    return std::ranges::count_if(shape, [](std::int64_t extent) { return extent <= 0; }) <=
           (is_fixed(x.shape()) ? 0 : 1);
  }

  Array operator()(const Array& stack, std::int64_t inner) const {
    const Array x = with_leading_axes(stack, rank_);
    Dims order;
    for (const bool shared : {false, true}) {
      for (std::int64_t axis = 0; axis < std::ssize(is_shared_); ++axis) {
        if (is_shared_[axis] == shared) order.push_back(axis);
      }
    }
    order.push_back(std::ssize(x.shape()) + inner);
    order.push_back(std::ssize(x.shape()) - 3 - inner);
    const Array rows =
        reshape(std::ranges::is_sorted(order) ? x : permute_dims(x, order), folded_shape(x.shape(), inner));
    return inner == -2 ? rows : matrix_transpose(rows);
  }

 private:
  // The joined axis is the last but one, and leaves an extent of 1 for each leading axis that went into it.
  Shape folded_shape(Shape shape, std::int64_t inner) const {
    while (shape.size() < rank_) shape = prepended(1, shape);
    if (inner == -1) std::swap(shape[rank_ - 2], shape[rank_ - 1]);
    std::int64_t& joined = shape[rank_ - 2];
    for (std::size_t axis = 0; axis < is_shared_.size(); ++axis) {
      if (!is_shared_[axis]) continue;
      const std::int64_t extent = std::exchange(shape[axis], 1);
      joined = joined < 0 || extent < 0 ? -1 : joined * extent;
    }
    return shape;
  }

  std::size_t rank_;
  std::vector<bool> is_shared_;
};

Derivative push_through(const Step& step, std::size_t operand, const Derivative& tangent) {
  const std::size_t other = 1 - operand;
  const Array& factor = step.array(other);
  if (!tangent.mask) return product(tangent, factor, operand == 0);
  const auto is_vector = [&](std::size_t i) { return step.array(i).ndim() == 1; };
  // A vector against a matrix is taken from the left, where under vmap it is the rows of one product.
  if (operand == 1 && is_vector(1) && factor.ndim() == 2)
    return without_added_axis(product(moved(tangent, as_row), matrix_transpose(factor), true), 0);
  const Derivative matrices =
      is_vector(operand) ? moved(tangent, [&](const Array& x) { return as_matrices(x, operand, true); }) : tangent;
  Derivative result = product(matrices, as_matrices(factor, other, is_vector(other)), operand == 0);
  for (const std::size_t i : {0, 1}) {
    if (is_vector(i)) result = without_added_axis(result, i);
  }
  return result;
}

}  // namespace

Derivative Matmul::forward(const Step& step, const Derivatives& tangents) {
  return sum_of_terms(step, tangents,
                      [&](std::size_t i, const Derivative& tangent) { return push_through(step, i, tangent); });
}

Derivative Matmul::backward(const Step& step, std::size_t operand, const Derivative& cotangent) {
  const auto is_vector = [&](std::size_t i) { return step.array(i).ndim() == 1; };
  Derivative g = cotangent;
  for (const std::size_t i : {1, 0}) {
    if (is_vector(i)) g = moved(g, [&](const Array& x) { return as_matrices(x, i, true); });
  }
  const std::size_t other = 1 - operand;
  Array factor = adjoint(as_matrices(step.array(other), other, is_vector(other)));
  const std::int64_t inner = operand == 0 ? -1 : -2;
  if (const Folding fold(step.array(operand), g.value);
      fold.suits(g.value, inner) && fold.suits(factor, -3 - inner)) {
    g = moved(g, [&](const Array& x) { return fold(x, inner); });
    factor = fold(factor, -3 - inner);
  }
  const Derivative matrices = product(g, factor, operand == 0);
  return is_vector(operand) ? without_added_axis(matrices, operand) : matrices;
}

}  // namespace fusible::detail
