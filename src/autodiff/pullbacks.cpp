// How each op hands a cotangent back to its operands.
#include "autodiff/rules.h"
#include "core/fail.h"
#include "fusible/creation.h"
#include "fusible/elementwise.h"
#include "fusible/matmul.h"
#include "fusible/reduction.h"
#include "ops/linalg/matrices.h"
#include "ops/shape_rules.h"

namespace fusible::detail {
namespace {

// A mask moves exactly as its cotangent does. As a sum of booleans, a sum of masks is their union.
template <class Move>
Cotangent moved(const Cotangent& cotangent, Move move) {
  return {move(cotangent.value),
          cotangent.mask ? std::optional(move(spread(*cotangent.mask, cotangent.value))) : std::nullopt};
}

Cotangent pull_back_pointwise(const Step& step, std::size_t operand, const Cotangent& result) {
  const Array value = partial(step, operand, result.value, true);
  if (step.op == Op::where) {
    const Array is_skipped = logical_not(step.operands[0]);
    const Array taken = operand == 1 ? !is_skipped : is_skipped;
    return {value, result.mask ? *result.mask & taken : taken};
  }
  return {result.mask ? where(*result.mask, value, 0) : value, result.mask};
}

Cotangent pull_back_reduction(const Step& step, const Cotangent& result) {
  Cotangent wide = moved(result, [&](const Array& x) { return with_reduced_axes(step, x); });
  if (const std::optional<Array> weights = reduction_weights(step)) {
    wide.value = wide.value * *weights;
    if (wide.mask) wide.value = where(*wide.mask, wide.value, 0);
  }
  return {spread(wide.value, step.array(0)), wide.mask};
}

// A vector takes part as a matrix of one row or column.
Array pull_back_matmul(const Step& step, std::size_t operand, Array g) {
  Array a = step.array(0);
  Array b = step.array(1);
  if (b.ndim() == 1) std::tie(b, g) = std::pair(b[{Slice{}, newaxis}], g[{ellipsis, newaxis}]);
  if (a.ndim() == 1) std::tie(a, g) = std::pair(a[{newaxis, Slice{}}], g[{ellipsis, newaxis, Slice{}}]);
  Array product = operand == 0 ? matmul(g, adjoint(b)) : matmul(adjoint(a), g);
  if (step.array(operand).ndim() > 1) return product;
  return operand == 0 ? product[{ellipsis, 0, Slice{}}] : product[{ellipsis, 0}];
}

// One body of a control op, as a function of all the op's operands.
Function of_all_operands(const Step& step, std::size_t body, std::size_t first_argument) {
  return [&step, body, first_argument](const Arrays& operands) {
    return bound_body(step.attributes, body,
                      operands)(part(operands, first_argument, own_operands(step.attributes, operands.size())));
  };
}

Arrays chosen(const Arrays& arrays, const std::vector<bool>& flags, std::size_t begin, std::size_t end) {
  Arrays list;
  for (std::size_t i = begin; i < end; ++i) {
    if (flags[i]) list.push_back(arrays[i]);
  }
  return list;
}

// The reverse of `chosen`: it takes values from the front of `list`.
void place(Sparse& slots, const std::vector<bool>& flags, std::size_t begin, std::size_t end,
           std::span<const Array>& list) {
  for (std::size_t i = begin; i < end; ++i) {
    if (flags[i]) slots[i] = std::exchange(list, list.subspan(1)).front();
  }
}

Sparse pull_back_cond(const Step& step, const std::vector<bool>& active, const Sparse& cotangents) {
  const Arrays operands = step.arrays();
  const auto branch = [&](std::size_t body) -> Function {
    return [&, body](const Arrays&) {
      const Pullback pullback = vjp_of_some(of_all_operands(step, body, 1), operands, active).second;
      return chosen(filled(pull(pullback, cotangents), operands), active, 0, operands.size());
    };
  };
  const Arrays gradients = cond(operands[0], branch(0), branch(1), {});
  Sparse result(operands.size());
  std::span<const Array> rest(gradients);
  place(result, active, 0, operands.size(), rest);
  return result;
}

// One scan recomputes the carry that each turn began with. A second goes the other way, carrying the cotangent of
// the carry and the running sums for what the body captured.
Sparse pull_back_scan(const Step& step, std::vector<bool> active, const Sparse& cotangents) {
  const Arrays operands = step.arrays();
  const auto carries = static_cast<std::size_t>(step.attributes.carries);
  const std::size_t own = own_operands(step.attributes, operands.size());
  const std::size_t all = operands.size();
  const std::optional<std::int64_t> length = scan_length(step.attributes);
  const Function body = bound_body(step.attributes, 0, operands);
  const auto remember = [&](const Arrays& x) { return joined(part(body(x), 0, carries), part(x, 0, carries)); };
  const Arrays history = part(
      scan(remember, part(operands, 0, carries), part(operands, carries, own), length, step.attributes.reverse),
      carries);

  for (std::size_t i = 0; i < carries; ++i) active[i] = is_inexact(operands[i].dtype());
  std::vector<bool> flows(active.begin(), active.begin() + step.attributes.carries);  // for each result
  for (std::size_t i = carries; i < cotangents.size(); ++i) flows.push_back(cotangents[i].has_value());
  const Arrays given = filled(cotangents, step.results);
  const Arrays carried = chosen(given, flows, 0, carries);
  const Arrays state = joined(carried, map_arrays(chosen(operands, active, own, all), zeros_like));
  std::vector<bool> live(carries);
  for (std::size_t i = 0; i < carries; ++i) live[i] = cotangents[i] || !active[i];

  const auto turn = [&](const Arrays& x) {
    const Arrays inputs = joined(part(x, state.size(), state.size() + own), part(operands, own));
    const Arrays incoming = joined(part(x, 0, carried.size()), part(x, state.size() + own));
    Sparse seeds(flows.size());
    std::span<const Array> rest(incoming);
    place(seeds, flows, 0, flows.size(), rest);
    for (std::size_t i = 0; i < carries; ++i) {
      if (!live[i]) seeds[i].reset();
    }
    const Sparse reached = pull(vjp_of_some(of_all_operands(step, 0, 0), inputs, active).second, seeds);
    for (std::size_t i = 0; i < carries; ++i) live[i] = live[i] || reached[i];
    const Arrays gradients = filled(reached, inputs);
    Arrays next = chosen(gradients, active, 0, carries);
    for (const Array& gradient : chosen(gradients, active, own, all)) next.push_back(x[next.size()] + gradient);
    return joined(next, chosen(gradients, active, carries, own));
  };
  const Arrays rows =
      joined(joined(history, part(operands, carries, own)), chosen(given, flows, carries, flows.size()));
  find_live_carries(live, turn, state, rows);
  const Arrays gradients = scan(turn, state, rows, length, !step.attributes.reverse);
  Sparse result(all);
  std::span<const Array> rest(gradients);
  place(result, active, 0, carries, rest);
  place(result, active, own, all, rest);
  place(result, active, carries, own, rest);
  for (std::size_t i = 0; i < carries; ++i) {
    if (!live[i]) result[i].reset();
  }
  return result;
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

Cotangent fit(const Cotangent& cotangent, const Array& operand) {
  const bool is_same_shape = cotangent.value.shape() == operand.shape();
  Cotangent result =
      is_same_shape ? cotangent : moved(cotangent, [&](const Array& x) { return summed_to(x, operand.shape()); });
  result.value = projected(result.value, operand.dtype());
  return result;
}

Cotangent pull_back(const Step& step, std::size_t operand, const Cotangent& result) {
  const Array& x = step.array(operand);
  if (is_pointwise(step.op)) return fit(pull_back_pointwise(step, operand, result), x);
  if (is_reduction(step.op)) return fit(pull_back_reduction(step, result), x);
  switch (step.op) {
    case Op::matmul: return fit({pull_back_matmul(step, operand, result.value)}, x);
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

Sparse pull_back_control(const Step& step, const std::vector<bool>& active, const Sparse& cotangents) {
  if (step.op == Op::while_loop) {
    fail<TypeError>(
        "grad: reverse mode cannot go through a traced while_loop, whose number of turns is unknown; use scan, or "
        "jvp");
  }
  return step.op == Op::cond ? pull_back_cond(step, active, cotangents) : pull_back_scan(step, active, cotangents);
}

}  // namespace fusible::detail
