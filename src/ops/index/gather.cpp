// Reading through arrays of indices, which fuses with whatever uses the result.

#include "dispatch/aliasing.h"
#include "fusible/detail/tracing.h"
#include "ops/index/index_arrays.h"
#include "runtime/record.h"

namespace fusible {

using namespace detail;

namespace {

// 0, 1, 2, ... along one axis of its operand.
struct Coordinates {
  static constexpr std::string_view name = "coordinates";
  std::int64_t axis = 0;

  Fields fields() { return {{"axis", &axis}}; }

  Spec infer(const Call& call) const {
    const Shape& model = call.array(0).shape();
    const std::size_t along = normalize_axis(name, axis, model);
    Shape shape = Shape::filled(model.size(), 1);
    shape[along] = model[along];
    return {shape, DType::int64};
  }

  Array record(const Call& call) const {
    const Shape shape = infer_all(call)[0].shape;
    if (count(shape) == 0) return zeros(shape, DType::int64);
    return Handle::make(Node::make({.kind = NodeKind::position}, DType::int64, shape));
  }

  Array batch(const Batched& batched) const {
    const Array& x = batched.array(0);
    return coordinates(x, axis < 0 ? axis : axis + 1) + zeros_like(coordinates(x, 0));
  }
};

// A basic index whose view has the same strides, if each array in this one is a single integer.
std::optional<std::vector<Index>> with_zeros_for_arrays(const Selectors& index) {
  std::vector<Index> basic;
  bool has_array = false;
  for (const Selector& part : index) {
    const auto* array = std::get_if<Array>(&part);
    if (array != nullptr && (array->ndim() > 0 || !is_integer(array->dtype()))) return std::nullopt;
    has_array |= array != nullptr;
    basic.push_back(array != nullptr ? Index(0) : basic_part(part));
  }
  return has_array ? std::optional(basic) : std::nullopt;
}

void check_integers(std::string_view function, const Array& indices) {
  if (!is_integer(indices.dtype()))
    fail<TypeError>("{}: indices must be integers, not {}", function, name(indices.dtype()));
}

// The ops that a function is built from say "index" in their errors.
template <class Action>
Array as(std::string_view function, Action action) {
  try {
    return action();
  } catch (const IndexError& error) {
    const std::string_view message = error.what();
    fail<IndexError>("{}{}", function, message.substr(message.find(':')));
  }
}

}  // namespace

Spec Gather::infer(const Call& call) {
  return {selected_shape("index", call.array(0).shape(), call.operands.subspan(1)), call.array(0).dtype()};
}

// The table is the stretch of the node that the view spans, so a view's offset stays out of the plan's key.
Array Gather::record(const Call& call) const {
  const Array& x = call.array(0);
  const std::span<const Operand> indices = call.operands.subspan(1);
  const Shape shape = infer_all(call)[0].shape;
  const Layout& layout = Handle::layout(x);
  Layout block = first_block(layout, indices.size());
  const std::size_t index_rank = shape.size() - block.shape.size();
  if (count(Shape(std::span(shape).first(index_rank))) == 0) return zeros(shape, x.dtype());
  Array offsets = block_offsets("index", layout, indices, bounds_of(clamp));
  if (count(shape) == 0) return zeros(shape, x.dtype());

  const Span span = span_of(layout);
  block.offset -= span.first;
  if (!block.shape.empty()) {
    std::vector<Index> spread(1 + block.shape.size(), newaxis);
    spread[0] = ellipsis;
    offsets = offsets[spread] + positions_in(block);
  } else if (block.offset != 0) {
    offsets = offsets + block.offset;
  }
  Array table = Handle::view(x, {{span.last - span.first + 1}, {1}, span.first});
  if (is_worth_copying(table, count(shape))) table = Handle::make(record_cast(table, x.dtype(), table.shape()));
  return Handle::make_result(
      record_whole({NodeKind::gather, 0, x.dtype()}, x.dtype(), shape, std::array{offsets, table}));
}

Array Gather::batch(const Batched& batched) const {
  const Array& x = batched.array(0);
  return gather(x, batch_indices(batched, batched.mapped[0] ? &x : nullptr), bounds_of(clamp));
}

Sparse Gather::pull(const Step& step, const Active& /*active*/, const Sparse& cotangents) const {
  const Array& given = cotangents[0].value();
  return {scatter(Landing::adds, full_like(step.array(0), 0, given.dtype()), given, part(step.arrays(), 1),
                  bounds_of(clamp))};
}

Array detail::gather(const Array& x, const Arrays& indices, Bounds bounds) {
  return apply_all(Gather{bounds == Bounds::clamp}, joined({x}, indices))[0];
}

Array detail::view_at(const Array& x, const Selectors& index, Array value) {
  const std::optional<std::vector<Index>> model = with_zeros_for_arrays(index);
  if (!model || !value.is_traced() || (value.ndim() == 0 && !has_ellipsis(*model))) return value;
  const Layout layout = is_fixed(x.shape()) ? indexed(Handle::layout(x), *model) : Handle::layout(value);
  Selectors kept = index;
  for (Selector& part : kept) {
    if (auto* position = std::get_if<Array>(&part)) *position = snapshot(*position);
  }
  return computed_view(x, std::move(value), layout,
                       {[kept](const Array& whole) { return get_at(whole, kept); },
                        [kept](const Array& whole, const Array& part) { set_at(whole, kept, part); }});
}

Array coordinates(const Array& x, std::int64_t axis) { return apply(Coordinates{axis}, {x}); }

Array take(const Array& x, const Array& indices, std::optional<std::int64_t> axis, Bounds bounds) {
  check_integers("take", indices);
  if (!axis) return take(x.ndim() == 1 ? x : reshape(x, {-1}), indices, 0, bounds);
  const std::size_t along = normalize_axis("take", *axis, x.shape());
  return as("take", [&] {
    if (along == 0) return gather(x, {indices}, bounds);
    const Array taken = gather(permute_dims(x, rotation(x.ndim(), 0, along, along + 1)), {indices}, bounds);
    return copy(permute_dims(taken, rotation(taken.ndim(), 0, indices.ndim(), indices.ndim() + along)));
  });
}

Array take_along_axis(const Array& x, const Array& indices, std::int64_t axis, Bounds bounds) {
  check_integers("take_along_axis", indices);
  const std::size_t along = normalize_axis("take_along_axis", axis, x.shape());
  if (indices.ndim() != x.ndim()) {
    fail<ValueError>("take_along_axis: indices of shape {} need as many axes as the array of shape {}",
                     describe(indices.shape()), describe(x.shape()));
  }
  Arrays all;
  for (std::size_t i = 0; i < x.ndim(); ++i)
    all.push_back(i == along ? indices : coordinates(x, static_cast<std::int64_t>(i)));
  return as("take_along_axis", [&] { return gather(x, all, bounds); });
}

}  // namespace fusible
