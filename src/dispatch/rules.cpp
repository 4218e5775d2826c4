#include "dispatch/rules.h"

#include "dispatch/placement.h"
#include "dispatch/shape_rules.h"
#include "fusible/creation.h"
#include "fusible/elementwise.h"
#include "fusible/reduction.h"

namespace fusible::detail {

Arrays Step::arrays() const {
  return each_of(operands, [&](const Held& operand) { return operand.array.value(); });
}

Arrays filled(const Sparse& values, const Arrays& models) {
  Arrays list;
  for (const Array& model : models) {
    const std::size_t i = list.size();
    list.push_back(i < values.size() && values[i] ? placed_like(values[i].value(), {&model, 1})
                                                  : Handle::result(zeros_like(model)));
  }
  return list;
}

Array with_leading_axes(const Array& x, std::size_t rank) {
  return x.ndim() < rank ? x[std::vector<Index>(rank - x.ndim(), newaxis)] : x;
}

Array Derivative::full_mask() const { return mask ? spread(*mask, value) : full_like(value, true, DType::boolean); }

Sparse values_of(const Derivatives& derivatives) {
  Sparse values;
  for (const auto& derivative : derivatives)
    values.push_back(derivative ? std::optional(derivative->value) : std::nullopt);
  return values;
}

Derivatives unmasked(const Sparse& values) {
  Derivatives derivatives(values.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (values[i]) derivatives[i] = Derivative{values[i].value()};
  }
  return derivatives;
}

bool has_mask(const Derivatives& derivatives) {
  return std::ranges::any_of(derivatives, [](const auto& derivative) { return derivative && derivative->mask; });
}

Derivative combined(const Derivative& a, const Derivative& b) {
  if (!a.mask || !b.mask) return {a.value + b.value};
  return {a.value + b.value, *a.mask | *b.mask, a.is_brief || b.is_brief};
}

Array projected(const Array& x, DType dtype) {
  const Array value = is_complex(x.dtype()) && !is_complex(dtype) ? real(x) : x;
  return value.dtype() == dtype && !value.is_weak() ? value : astype(value, dtype);
}

Array spread(const Array& x, const Array& model) {
  if (x.shape() == model.shape() && !has_unknown(x.shape())) return x;
  return has_unknown(model.shape()) ? full_like(model, x, x.dtype()) : broadcast_to(x, model.shape());
}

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

Derivative as_result(const Step& step, const Derivative& tangent) {
  return {spread(projected(tangent.value, step.results[0].dtype()), step.results[0]), tangent.mask};
}

Derivative sum_of_terms(const Step& step, const Derivatives& tangents,
                        const std::function<Derivative(std::size_t, const Derivative&)>& term) {
  std::optional<Derivative> total;
  for (std::size_t i = 0; i < tangents.size(); ++i) {
    if (!tangents[i]) continue;
    const Derivative own = term(i, tangents[i].value());
    total = total ? combined(*total, own) : own;
  }
  return as_result(step, total.value());
}

Sparse push_linear(const Step& step, const Sparse& tangents, std::size_t operands) {
  const Arrays all = step.arrays();
  const std::size_t values = std::min(operands, all.size());
  return {apply_all({*step.op, operands_of(joined(filled(tangents, part(all, 0, values)), part(all, values)))})[0]};
}

Shape Batched::result_shape() const { return prepended(items.size, results[0].shape); }

Array Batched::batch(std::size_t operand) const {
  const Array& x = array(operand);
  return mapped[operand] ? x : broadcast_to(x, prepended(items.size, x.shape()));
}

Arrays Batched::batches(std::size_t count) const {
  Arrays list;
  for (std::size_t i = 0; i < std::min(count, operands.size()); ++i) list.push_back(batch(i));
  return list;
}

Held Batched::aligned(std::size_t operand, std::size_t rank) const {
  return mapped[operand] ? Held(with_rank(array(operand), rank)) : operands[operand];
}

Array Batched::pointwise() const {
  std::vector<Held> lined_up;
  lined_up.reserve(operands.size());
  for (std::size_t i = 0; i < operands.size(); ++i) lined_up.push_back(aligned(i, results[0].shape.size()));
  return apply({call.op, operands_of(lined_up)});
}

Array with_rank(const Array& batch, std::size_t rank) {
  if (batch.ndim() > rank) return batch;
  std::vector<Index> index(rank + 2 - batch.ndim(), newaxis);
  index[0] = Slice{};
  return batch[index];
}

}  // namespace fusible::detail
