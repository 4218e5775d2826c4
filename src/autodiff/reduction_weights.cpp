// The derivative of each reduction. It is written once, for forward and reverse mode.
#include <bit>

#include "autodiff/rules.h"
#include "fusible/creation.h"
#include "fusible/elementwise.h"
#include "fusible/reduction.h"
#include "ops/cumulative.h"
#include "ops/shape_rules.h"

namespace fusible::detail {
namespace {

// The count that a mean divides by. If an extent is symbolic, it is counted when the program runs.
Held reduced_count(const Step& step, double less) {
  const Array& x = step.array(0);
  const std::uint32_t axes = axis_mask(name(step.op), step.attributes.dims, x.shape());
  Shape reduced;
  for (std::size_t axis = 0; axis < x.ndim(); ++axis)
    reduced.push_back((axes >> axis & 1U) != 0 ? x.shape()[axis] : 1);
  if (is_fixed(reduced)) {
    const double freedom = static_cast<double>(count(reduced)) - less;
    return Scalar(freedom > 0 ? freedom : std::numeric_limits<double>::quiet_NaN());
  }
  const Array ones = full_like(x, 1, promote_types(component(x.dtype()), DType::float32));
  const Array freedom = apply(Op::sum, {ones}, {.dims = step.attributes.dims, .keepdims = true}) - less;
  return where(freedom > 0, freedom, std::numeric_limits<double>::quiet_NaN());
}

// For each element, the product of the others. Nothing is divided, so it and its derivatives are right at zeros.
Array product_of_others(const Step& step, Array x) {
  const std::uint32_t axes = axis_mask(name(step.op), step.attributes.dims, x.shape());
  Array others = ones({}, x.dtype());
  for (std::int64_t axis = -1, bit = std::ssize(x.shape()) - 1; bit >= 0; --axis, --bit) {
    if ((axes >> bit & 1U) == 0) continue;
    for (const bool reverse : {false, true}) {
      const Direction direction{axis, reverse};
      others = others * delayed(running(Op::cumulative_prod, {x}, direction), direction, 1);
    }
    if (std::countr_zero(axes) < bit) x = prod(x, axis, true);
  }
  return others;
}

}  // namespace

// Weights are at least float32, so that a count is never narrowed to float16.
std::optional<Array> reduction_weights(const Step& step) {
  if (step.op == Op::sum) return std::nullopt;
  const Array x = projected(step.array(0), promote_types(step.array(0).dtype(), DType::float32));
  if (step.op == Op::prod)
    return conj(product_of_others(step, projected(x, promote_types(x.dtype(), step.results[0].dtype()))));
  const Attributes along{.dims = step.attributes.dims, .keepdims = true};
  if (step.op == Op::mean) return ones({}, component(x.dtype())) / reduced_count(step, 0);
  const Array result = with_reduced_axes(step, step.results[0]);
  if (step.op == Op::min || step.op == Op::max) {
    const Array is_taken = astype((x == result) | isnan(x), component(x.dtype()));
    return is_taken / apply(Op::sum, {is_taken}, along);
  }
  const auto centred = [&](const Array& values) { return values - apply(Op::mean, {values}, along); };
  const Held freedom = reduced_count(step, step.attributes.correction);
  if (step.op == Op::var) return 2 * (centred(x) / freedom);
  // The mean of equal values may round, and centring again removes that. They are at the tip of a cone, where the
  // slope is taken to be 0 and has no derivative, just as the sign of a complex 0.
  const Array slope = centred(centred(x)) / freedom;
  const Array is_flat = result == 0;
  const Array tip = where(is_flat, real(sign(make_complex(result, 0))), 0);
  return slope / where(is_flat & (slope == 0), 1, result) + tip;
}

Array with_reduced_axes(const Step& step, const Array& result) {
  if (step.attributes.keepdims || step.array(0).ndim() == 0) return result;
  const std::uint32_t axes = axis_mask(name(step.op), step.attributes.dims, step.array(0).shape());
  std::vector<Index> index;
  index.reserve(step.array(0).ndim());
  for (std::size_t axis = 0; axis < step.array(0).ndim(); ++axis)
    index.push_back((axes >> axis & 1U) != 0 ? Index(newaxis) : Index(Slice{}));
  return result[index];
}

}  // namespace fusible::detail
