// Reading through arrays of indices, which fuses with whatever uses the result.

#include "core/fail.h"
#include "fusible/creation.h"
#include "fusible/elementwise.h"
#include "ops/definition.h"
#include "ops/index_arrays.h"
#include "ops/shape_rules.h"
#include "runtime/record.h"

namespace fusible {

using namespace detail;

namespace {

Specs infer_coordinates(const Call& call) {
  const Shape& model = call.array(0).shape();
  const std::size_t axis = normalize_axis("coordinates", call.attributes.options[0], model);
  Shape shape = Shape::filled(model.size(), 1);
  shape[axis] = model[axis];
  return {{shape, DType::int64}};
}

Arrays execute_coordinates(const Call& /*call*/, const Specs& results) {
  const Shape& shape = results[0].shape;
  if (count(shape) == 0) return {zeros(shape, DType::int64)};
  return {Handle::make(Node::make({.kind = NodeKind::position}, DType::int64, shape))};
}

Specs infer_gather(const Call& call) {
  return {{selected_shape("index", call.array(0).shape(), call.operands.subspan(1)), call.array(0).dtype()}};
}

// The table is the stretch of the node that the view spans, so a view's offset stays out of the plan's key.
Arrays execute_gather(const Call& call, const Specs& results) {
  const Array& x = call.array(0);
  const std::span<const Operand> indices = call.operands.subspan(1);
  const Shape& shape = results[0].shape;
  const Layout& layout = Handle::layout(x);
  Layout block = first_block(layout, indices.size());
  const std::size_t index_rank = shape.size() - block.shape.size();
  if (count(Shape(std::span(shape).first(index_rank))) == 0) return {zeros(shape, x.dtype())};
  Array offsets = block_offsets("index", layout, indices, bounds_of(call));
  if (count(shape) == 0) return {zeros(shape, x.dtype())};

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
  return {
      Handle::make(record_whole({NodeKind::gather, 0, x.dtype()}, x.dtype(), shape, std::array{offsets, table}))};
}

constexpr std::array definitions{Definition{Op::coordinates,
                                            "coordinates",
                                            Definition::Runs::lazily,
                                            infer_coordinates,
                                            execute_coordinates,
                                            1,
                                            1,
                                            {{{"axis"}}}},
                                 Definition{Op::gather,
                                            "gather",
                                            Definition::Runs::lazily,
                                            infer_gather,
                                            execute_gather,
                                            2,
                                            max_rank + 1,
                                            {{{"clamp", true}}}}};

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

std::span<const Definition> detail::gather_definitions() { return definitions; }

Array detail::gather(const Array& x, const Arrays& indices, Bounds bounds) {
  Arrays operands{x};
  operands.insert(operands.end(), indices.begin(), indices.end());
  return apply_all(Op::gather, operands, {bounds == Bounds::clamp ? 1 : 0})[0];
}

Array coordinates(const Array& x, std::int64_t axis) { return apply_all(Op::coordinates, {x}, {axis})[0]; }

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
