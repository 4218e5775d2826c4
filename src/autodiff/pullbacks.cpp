// How each op hands a cotangent back to its operands.
#include "autodiff/overflow.h"
#include "core/fail.h"
#include "fusible/elementwise.h"
#include "fusible/reduction.h"
#include "fusible/views.h"
#include "ops/shape_rules.h"

namespace fusible::detail {
namespace {

Derivative pull_back_pointwise(const Step& step, std::size_t operand, const Derivative& result) {
  const Array value = partial(step, operand, result.value, true);
  std::optional<Array> own;
  if (step.op == Op::where) {
    const Array is_skipped = logical_not(step.operands[0]);
    own = operand == 1 ? !is_skipped : is_skipped;
  } else if (is_saturating(step, operand)) {
    own = !*step.saturated;
  }
  const std::optional<Array> mask = !own ? result.mask : result.mask ? *result.mask & *own : own;
  const bool is_brief = step.op != Op::where && (result.mask ? result.is_brief : own.has_value());
  return {mask && step.op != Op::where && !keeps_zeros(step.op) ? where(*mask, value, 0) : value, mask, is_brief};
}

Derivative pull_back_reduction(const Step& step, const Derivative& result) {
  Derivative wide = moved(result, [&](const Array& x) { return with_reduced_axes(step, x); });
  if (const std::optional<Array> weights = reduction_weights(step)) {
    wide.value = wide.value * *weights;
    if (wide.mask) wide.value = where(*wide.mask, wide.value, 0);
  }
  return {spread(wide.value, step.array(0)), wide.mask};
}

}  // namespace

Array summed_to(const Array& x, const Shape& shape) {
  if (x.ndim() < shape.size()) return summed_to(x[{newaxis, ellipsis}], shape);
  const std::size_t added = x.ndim() - shape.size();
  Dims axes;
  for (std::size_t axis = 0; axis < x.ndim(); ++axis) {
    if (x.shape()[axis] != 1 && (axis < added || shape[axis - added] == 1))
      axes.push_back(static_cast<std::int64_t>(axis));
  }
  Array total = axes.empty() ? x : x.dtype() == DType::boolean ? any(x, axes, true) : sum(x, axes, true);
  if (added == 0) return total;
  std::vector<Index> index(added, Index(0));
  index.emplace_back(ellipsis);
  return total[index];
}

Derivative fit(const Derivative& cotangent, const Array& operand) {
  const bool is_same_shape = cotangent.value.shape() == operand.shape();
  Derivative result =
      is_same_shape ? cotangent : moved(cotangent, [&](const Array& x) { return summed_to(x, operand.shape()); });
  result.value = projected(result.value, operand.dtype());
  result.is_brief = cotangent.is_brief;
  return result;
}

Derivative pull_back(const Step& step, std::size_t operand, const Derivative& result) {
  const Array& x = step.array(operand);
  if (is_pointwise(step.op)) return fit(pull_back_pointwise(step, operand, result), x);
  if (is_reduction(step.op)) return fit(pull_back_reduction(step, result), x);
  switch (step.op) {
    case Op::matmul: return fit(pull_back_matmul(step, operand, result), x);
    case Op::reshape: return moved(result, [&](const Array& g) { return reshape(g, x.shape()); });
    case Op::permute_dims:
      return moved(result, [&](const Array& g) {
        return permute_dims(g, inverse(permutation(step.attributes.dims.value(), x.shape())));
      });
    case Op::broadcast_to:
    case Op::full:
    case Op::full_like: return fit(result, x);
    default: internal_error(fmt::format("{} has no rule for reverse mode", name(step.op)));
  }
}

}  // namespace fusible::detail
