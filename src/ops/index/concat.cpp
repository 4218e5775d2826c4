#include "dispatch/dtype_rules.h"
#include "dispatch/op.h"
#include "ops/view/slabs.h"
#include "runtime/evaluate.h"
#include "runtime/record.h"
#include "schedule/storage.h"

namespace fusible {

using namespace detail;

namespace {

constexpr std::size_t node_inputs = 3;
// Each piece that fuses is a loop of its own in whatever reads it. Past a few, that pays only if they are large.
constexpr std::size_t most_small_pieces = node_inputs * node_inputs * node_inputs;
constexpr std::size_t most_large_pieces = 256;  // a longer tree would be cut as any pending work is

Formula joining(std::size_t axis, DType dtype) { return Formula::packed(NodeKind::concat, axis, dtype); }

Array joined_lazily(std::span<const Array> pieces, std::size_t axis, DType dtype) {
  if (pieces.size() == 1) return pieces[0];
  Arrays groups;
  Shape shape = pieces[0].shape();
  shape[axis] = 0;
  for (std::size_t left = std::min(node_inputs, pieces.size()); left > 0; --left) {
    const std::size_t size = pieces.size() / left;
    shape[axis] += groups.emplace_back(joined_lazily(pieces.first(size), axis, dtype)).shape()[axis];
    pieces = pieces.subspan(size);
  }
  return Handle::make(record_whole(joining(axis, dtype), dtype, shape, groups));
}

Array joined_at_once(const Arrays& pieces, std::size_t axis, const Spec& spec) {
  Array result = zeros(spec.shape, spec.dtype);
  std::vector<Index> index(axis + 1, Slice{});
  std::int64_t start = 0;
  for (const Array& piece : pieces) {
    const std::int64_t stop = start + piece.shape()[axis];
    index.back() = Slice{std::exchange(start, stop), stop};
    result.set(index, piece);
  }
  return result;
}

struct Concat {
  static constexpr std::string_view name = "concat";
  static constexpr Nature nature{.most = unlimited, .only_moves = true};
  std::int64_t axis = 0;

  Fields fields() { return {{"axis", &axis}}; }

  Specs infer(const Call& call) const {
    const Shape& first = call.array(0).shape();
    if (first.empty()) fail<ValueError>("concat: arrays with no axes cannot be joined; use stack");
    const std::size_t along = normalize_axis("concat", axis, first);
    Shape shape = first;
    for (const Operand& operand : call.operands.subspan(1)) {
      const Shape& other = operand.array()->shape();
      bool fits = other.size() == shape.size();
      for (std::size_t i = 0; fits && i < shape.size(); ++i) {
        if (i == along) continue;
        fits = may_equal(shape[i], other[i]);
        if (other[i] >= 0 || shape[i] == unknown_extent) shape[i] = other[i];
      }
      if (!fits)
        fail<ValueError>("concat: shapes {} and {} differ outside axis {}", describe(first), describe(other),
                         along);
      if (shape[along] < 0 || other[along] < 0) {
        shape[along] = unknown_extent;
      } else if (__builtin_add_overflow(shape[along], other[along], &shape[along])) {
        fail<ValueError>("concat: the extent of the result overflows 64 bits");
      }
    }
    return {{shape, promote(call.operands)}};
  }

  Array record(const Call& call) const {
    const Spec spec = infer_all(call)[0];
    if (count(spec.shape) == 0) return zeros(spec.shape, spec.dtype);
    const std::size_t along = normalize_axis("concat", axis, spec.shape);
    Arrays pieces;
    for (const Operand& operand : call.operands) {
      if (operand.array()->size() > 0) pieces.push_back(*operand.array());
    }
    if (pieces.size() == 1) return astype(pieces[0], spec.dtype);
    if (NodeRef joined = whole_small(joining(along, spec.dtype), spec.dtype, spec.shape, pieces);
        joined.get() != nullptr)
      return Handle::make(std::move(joined));
    const bool is_lazy =
        pieces.size() <= most_small_pieces || DryRun::is_active() ||
        (pieces.size() <= most_large_pieces && count(spec.shape) / std::ssize(pieces) >= smallest_large_piece);
    return is_lazy ? joined_lazily(pieces, along, spec.dtype) : joined_at_once(pieces, along, spec);
  }

  Array batch(const Batched& batched) const { return concat(batched.batches(), axis < 0 ? axis : axis + 1); }
  static Sparse push(const Step& step, const Sparse& tangents) { return push_linear(step, tangents); }

  // A slice cannot start at a symbolic extent, so from there on the pieces are gathered.
  Sparse pull(const Step& step, const Active& active, const Sparse& cotangents) const {
    const Array& whole = cotangents[0].value();
    const std::size_t along = normalize_axis("concat", axis, whole.shape());
    std::vector<Index> index(along + 1, Slice{});
    std::int64_t start = 0;
    std::optional<Array> traced_start;
    Sparse pieces(active.size());
    for (std::size_t i = 0; i < active.size(); ++i) {
      const std::int64_t extent = step.array(i).shape()[along];
      if (whole.shape()[along] >= 0) {
        index.back() = Slice{start, start + extent};
        if (active[i]) pieces[i] = whole[index];
        start += extent;
        continue;
      }
      const Array own = positions_along(step.array(i), along);
      if (active[i]) pieces[i] = take(whole, traced_start ? own + *traced_start : own, along, Bounds::clamp);
      const Array length = extent_of(own, 0);
      traced_start = traced_start ? *traced_start + length : length;
    }
    return pieces;
  }
};

}  // namespace

Array concat(const std::vector<Array>& arrays, std::optional<std::int64_t> axis) {
  if (arrays.empty()) fail<ValueError>("concat: it needs at least one array");
  if (axis) return apply_all(Concat{*axis}, arrays)[0];
  Arrays flat;
  for (const Array& array : arrays) flat.push_back(reshape(array, {-1}));
  return apply_all(Concat{}, flat)[0];
}

}  // namespace fusible
