// The ops that read whole arrays: reductions, matrix products and joins.
#include "backend/cpu/launch.h"
#include "backend/cpu/loops/fold.h"
#include "core/float_mode.h"
#include "runtime/settings.h"
#include "runtime/small/work.h"

namespace fusible::detail {
namespace {

// With lanes, the terms of a result must follow each other. Without, the results must.
cpu::Address terms_of(const Formula& formula, DType dtype, const Array& x) {
  Dims order;
  for (const bool is_reduced : {!formula.laned, formula.laned}) {
    for (std::size_t axis = 0; axis < x.ndim(); ++axis) {
      if (formula.reduces(axis) == is_reduced) order.push_back(static_cast<std::int64_t>(axis));
    }
  }
  if (std::ranges::is_sorted(order)) return in_one_row(x, dtype);
  return in_one_row(Handle::view(x, permute(Handle::layout(x), order)), dtype);
}

NodeRef reduce_small(const Formula& formula, DType dtype, const Shape& shape, const Array& x) {
  const std::int64_t terms = count(x.shape());
  if (!is_small(terms) || (is_complex(dtype) && formula.laned)) return {};
  const std::int64_t results = count(shape);
  const std::int64_t length = terms / results;
  const std::int64_t size = itemsize(dtype);
  NodeRef result = results > 1 ? allocated(dtype, shape) : Node::constant({}, dtype, shape);
  launch_small(formula, results * size, [&] {
    const cpu::Address from = terms_of(formula, dtype, x);
    const cpu::Address partials = bench(Bench::partials);
    const cpu::Address to = results > 1 ? cpu::address_of(result->buffer.data()) : partials;
    const cpu::Fold fold = cpu::find_fold(formula.reduction(), component(dtype), settings().isa);
    const StandardFloatMode mode;
    if (formula.laned) {
      fold.into_lanes(partials, from, length * size, results, length, 0);
      fold.across_lanes(to, partials, results);
    } else {
      fold.columns(to, from, results * size, length, results * (is_complex(dtype) ? 2 : 1), 0);
    }
    if (results == 1) result->value = load_element(cpu::pointer_to(to), dtype);
  });
  return result;
}

NodeRef multiply_small(const Formula& formula, DType dtype, const Shape& shape, const Array& a, const Array& b) {
  const MatrixProduct product{dtype, {0, Handle::layout(a)}, {1, Handle::layout(b)}, 2, formula.code != 0};
  const std::optional<TiledProduct> tiled = cpu::has_tiles() ? in_tiles(product) : std::nullopt;
  if (!(tiled ? cpu::is_brief(*tiled) : cpu::is_brief(product)) || !store_small(Handle::node(a)) ||
      !store_small(Handle::node(b)))
    return {};
  NodeRef result = allocated(dtype, shape);
  launch_small(formula, result->bytes(), [&] {
    const StandardFloatMode mode;
    const std::array buffers{Handle::node(a).buffer.data(), Handle::node(b).buffer.data(), result->buffer.data()};
    tiled ? cpu::multiply_briefly(*tiled, buffers, settings().isa)
          : cpu::multiply_briefly(product, buffers, settings().isa);
  });
  return result;
}

NodeRef join_small(const Formula& formula, DType dtype, const Shape& shape, std::span<const Array> pieces) {
  NodeRef result = allocated(dtype, shape);
  launch_small(formula, result->bytes(), [&] {
    const std::size_t axis = formula.code;
    Layout part = dense(shape);
    for (const Array& piece : pieces) {
      part.shape[axis] = piece.shape()[axis];
      cast_into(*result, part, {&piece});
      part.offset += part.shape[axis] * part.strides[axis];
    }
  });
  return result;
}

}  // namespace

NodeRef whole_small(const Formula& formula, DType dtype, const Shape& shape, std::span<const Array> inputs) {
  if (!is_small(count(shape))) return {};
  Home home;
  for (const Array& input : inputs) {
    if (!can_read(input)) return {};
    home.meet(Handle::node(input));
  }
  if (!home.is_host()) return {};
  const NodeKind kind = formula.kind;
  NodeRef result = kind == NodeKind::reduce   ? reduce_small(formula, dtype, shape, inputs[0])
                   : kind == NodeKind::matmul ? multiply_small(formula, dtype, shape, inputs[0], inputs[1])
                   : kind == NodeKind::concat ? join_small(formula, dtype, shape, inputs)
                                              : take_small(inputs[1], inputs[0]);
  if (result.get() != nullptr) result->home = home.device();
  return result;
}

}  // namespace fusible::detail
