// The rules of concat, gather and the scatters. All are linear, and only move or add elements.
#include "autodiff/op_rules.h"
#include "fusible/creation.h"
#include "fusible/elementwise.h"
#include "ops/index_arrays.h"
#include "ops/shape_rules.h"
#include "ops/slabs.h"

namespace fusible::detail {
namespace {

std::int64_t batch_axis(const Call& call) {
  return static_cast<std::int64_t>(
             normalize_axis(name(call.op), call.attributes.options[0], call.array(0).shape())) +
         1;
}

// The op applied to the tangents of its first operands, and to the rest as they are.
template <std::size_t Values>
Sparse push_linear(const Step& step, const Sparse& tangents) {
  const Arrays operands = step.arrays();
  const std::size_t values = std::min(Values, operands.size());
  return {apply_all(step.op, joined(filled(tangents, part(operands, 0, values)), part(operands, values)),
                    step.attributes.options)[0]};
}

// ---- coordinates and concat

Arrays batch_coordinates(const Batched& batched) {
  const Array positions = coordinates(batched.operands[0], batch_axis(batched.call));
  return {positions + zeros_like(coordinates(batched.operands[0], 0))};
}

// A slice cannot start at a symbolic extent, so from there on the pieces are gathered.
Sparse pull_concat(const Step& step, const std::vector<bool>& active, const Sparse& cotangents) {
  const Array& whole = cotangents[0].value();
  const std::size_t axis = normalize_axis("concat", step.attributes.options[0], whole.shape());
  std::vector<Index> index(axis + 1, Slice{});
  std::int64_t start = 0;
  std::optional<Array> traced_start;
  Sparse pieces(active.size());
  for (std::size_t i = 0; i < active.size(); ++i) {
    const std::int64_t extent = step.array(i).shape()[axis];
    if (whole.shape()[axis] >= 0) {
      index.back() = Slice{start, start + extent};
      if (active[i]) pieces[i] = whole[index];
      start += extent;
      continue;
    }
    const Array own = positions_along(step.array(i), axis);
    if (active[i]) pieces[i] = take(whole, traced_start ? own + *traced_start : own, axis, Bounds::clamp);
    const Array length = extent_of(own, 0);
    traced_start = traced_start ? *traced_start + length : length;
  }
  return pieces;
}

Arrays batch_concat(const Batched& batched) {
  Arrays batches;
  for (std::size_t i = 0; i < batched.operands.size(); ++i) batches.push_back(batched.batch(i));
  return {concat(batches, batch_axis(batched.call))};
}

// ---- gather and the scatters

Sparse pull_gather(const Step& step, const std::vector<bool>& /*active*/, const Sparse& cotangents) {
  const Array& given = cotangents[0].value();
  return {scatter(Op::scatter_add, full_like(step.array(0), 0, given.dtype()), given, part(step.arrays(), 1),
                  bounds_of(step))};
}

Sparse pull_scatter_add(const Step& step, const std::vector<bool>& active, const Sparse& cotangents) {
  if (!active[1]) return {cotangents[0]};
  return {cotangents[0], gather(cotangents[0].value(), part(step.arrays(), 2), bounds_of(step))};
}

// Of the values that were written to one element, only the last counts. Writing their coordinates shows which it
// was.
Sparse pull_scatter(const Step& step, const std::vector<bool>& active, const Sparse& cotangents) {
  const Array& given = cotangents[0].value();
  const Arrays indices = part(step.arrays(), 2);
  const Bounds bounds = bounds_of(step);
  const Array nothing = zeros({}, given.dtype());
  Sparse gradients(2);
  if (active[0]) gradients[0] = scatter(Op::scatter, given, nothing, indices, bounds);
  if (!active[1]) return gradients;
  Array written = gather(given, indices, bounds);
  for (std::int64_t axis = 0; axis < std::ssize(written.shape()) + std::ssize(indices) - std::ssize(given.shape());
       ++axis) {
    const Array own = coordinates(written, axis);
    const Array last =
        gather(scatter(Op::scatter, full_like(given, 0, DType::int64), own, indices, bounds), indices, bounds);
    written = where(last == own, written, nothing);
  }
  gradients[1] = written;
  return gradients;
}

// The index arrays from `first` on, lined up. One more goes before them if it is a batch that they index.
Arrays batch_indices(const Batched& batched, std::size_t first, const Array* batch) {
  std::size_t rank = 0;
  for (std::size_t i = first; i < batched.operands.size(); ++i) rank = std::max(rank, batched.call.array(i).ndim());
  Arrays indices;
  if (batch != nullptr) indices.push_back(with_rank(positions_along(*batch, 0), rank));
  for (std::size_t i = first; i < batched.operands.size(); ++i)
    indices.push_back(batched.mapped[i] ? with_rank(batched.operands[i], rank) : batched.operands[i]);
  return indices;
}

Arrays batch_gather(const Batched& batched) {
  const Array& x = batched.operands[0];
  return {gather(x, batch_indices(batched, 1, batched.mapped[0] ? &x : nullptr), bounds_of(batched.call))};
}

Arrays batch_scatter(const Batched& batched) {
  const Call& call = batched.call;
  const Array x = batched.batch(0);
  const std::size_t rank = selected_shape(name(call.op), call.array(0).shape(), call.operands.subspan(2)).size();
  const Array value = batched.mapped[1] ? with_rank(batched.operands[1], rank) : batched.operands[1];
  return {scatter(call.op, x, value, batch_indices(batched, 2, &x), bounds_of(call))};
}

constexpr std::array rules{OpRules{.op = Op::coordinates, .batch = batch_coordinates},
                           OpRules{Op::concat, push_linear<std::numeric_limits<std::size_t>::max()>, pull_concat,
                                   batch_concat, Reach::moved},
                           OpRules{Op::gather, push_linear<1>, pull_gather, batch_gather, Reach::moved},
                           OpRules{Op::scatter, push_linear<2>, pull_scatter, batch_scatter, Reach::moved},
                           OpRules{Op::scatter_add, push_linear<2>, pull_scatter_add, batch_scatter, Reach::moved}};

}  // namespace

std::span<const OpRules> indexing_rules() { return rules; }

}  // namespace fusible::detail
