#include "ops/aliasing.h"

#include <ranges>

#include "core/fail.h"
#include "core/symbols.h"
#include "fusible/detail/sharing.h"
#include "fusible/detail/tracing.h"
#include "fusible/elementwise.h"
#include "fusible/views.h"
#include "ops/index_arrays.h"
#include "ops/shape_rules.h"
#include "ops/transform.h"

namespace fusible::detail {
namespace {

// An array from before the outermost transform cannot be written to inside any, so its views never change.
bool may_be_written(const Array& x) {
  const Transform* outermost = innermost_transform();
  while (outermost != nullptr && outermost->outer() != nullptr) outermost = outermost->outer();
  return outermost == nullptr || Handle::cell(x).birth >= outermost->start();
}

// Traced arrays with fixed shapes keep strides too, so that a reshape is a view exactly when it is in direct code.
std::optional<Layout> view_layout(const Call& call, const Shape& shape) {
  const Layout& base = Handle::layout(call.array(0));
  if (call.op == Op::reshape && call.attributes.copy == true) return std::nullopt;
  if (!is_fixed(base.shape) || !is_fixed(shape)) {
    const ViewStep* step = Handle::step(call.array(0)).get();
    while (step != nullptr && step->op == Op::reshape) step = Handle::step(step->parent).get();
    if (call.op == Op::reshape && step != nullptr) return std::nullopt;
    return Layout{shape, Dims::filled(shape.size(), 0)};
  }
  switch (call.op) {
    case Op::index: return indexed(base, call.attributes.index);
    case Op::reshape: return compose(dense(shape), base);
    case Op::permute_dims: return permute(base, permutation(call.attributes.dims.value(), base.shape));
    default: return broadcast(base, shape);
  }
}

// Makes `value` the value of `target`, by undoing each step that led to it from its whole array.
void replace(Array target, Array value) {
  while (const std::shared_ptr<ViewStep> step = Handle::step(target)) {
    target = step->parent;
    if (step->op == Op::index) value = updated(target, step->attributes.index, value);
    if (step->op == Op::reshape) value = reshape(value, target.shape());
    if (step->op == Op::permute_dims)
      value = permute_dims(value, inverse(permutation(step->attributes.dims.value(), target.shape())));
    if (step->op == Op::gather) return set_at(target, step->index, value);
    if (step->op == Op::real) return target.set({}, make_complex(value, imag(target)));
    if (step->op == Op::imag) return target.set({}, make_complex(real(target), value));
  }
  value = snapshot(value);
  Cell& cell = Handle::cell(target);
  cell.tracer =
      value.is_traced() ? Handle::cell(value).tracer : std::make_shared<const Tracer>(Tracer{nullptr, value});
  cell.version += 1;
  const EngineLock lock;
  cell.node = {};
}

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

// A cell that is not traced is written in place, and keeps no count of that.
bool is_stale(const ViewStep& step) {
  if (!step.value || step.version != step.whole->version || step.whole->tracer == nullptr) return true;
  const Tracer* tracer = Handle::cell(*step.value).tracer.get();
  return tracer != nullptr && (tracer->transform == nullptr || !tracer->transform->is_running());
}

// A view whose `value` is not made by strides, so it has a cell of its own. It reaches `x` through its step.
Array computed_view(const Array& x, Op op, Array value, const Layout& layout) {
  Array view = Handle::view(snapshot(value), layout, Handle::writable(x));
  Handle::cell(view).birth = is_shared(x) ? 0 : Handle::cell(x).birth;
  if (may_be_written(view))
    Handle::step(view) = std::make_shared<ViewStep>(x, Call{op, {}, no_attributes}, std::move(value));
  return view;
}

bool is_outside(const Array& x, const Transform* transform) {
  return transform != nullptr && Handle::cell(x).birth < transform->start();
}

}  // namespace

ViewStep::ViewStep(Array of, const Call& call, std::optional<Array> known)
    : parent(std::move(of)),
      op(call.op),
      attributes(call.attributes),
      whole(Handle::step(parent) != nullptr ? Handle::step(parent)->whole : &Handle::cell(parent)),
      value(std::move(known)),
      version(whole->version) {}

// A loop such as `x = x[1:]` makes a chain too long to recurse along, here and in `value_of_view`.
ViewStep::~ViewStep() {
  std::shared_ptr<ViewStep> step = std::move(Handle::step(parent));
  while (step != nullptr && step.use_count() == 1) step = std::move(Handle::step(step->parent));
}

Array value_of_view(const Array& view) {
  std::vector<ViewStep*> stale;
  for (ViewStep* step = Handle::step(view).get(); step != nullptr && is_stale(*step);
       step = Handle::step(step->parent).get())
    stale.push_back(step);
  for (ViewStep* step : std::views::reverse(stale)) {
    const ViewStep* above = Handle::step(step->parent).get();
    const Array& source = above != nullptr ? above->value.value() : step->parent;
    step->value = step->op == Op::gather ? get_at(source, step->index)
                                         : dispatch({step->op, std::array<Operand, 1>{source}, step->attributes});
    step->version = step->whole->version;
  }
  return Handle::step(view)->value.value();
}

Array view_transformed(const Call& call) {
  const Array& x = call.array(0);
  Array value = dispatch(call);
  const auto step = [&](std::optional<Array> known) {
    return std::make_shared<ViewStep>(x, call, std::move(known));
  };
  if (&Handle::cell(value) == &Handle::cell(x)) {
    if (innermost_transform() != nullptr && may_be_written(x)) Handle::step(value) = step(std::nullopt);
    return value;
  }
  const std::optional<Layout> layout = value.is_scalar() ? std::nullopt : view_layout(call, value.shape());
  if (!layout) return value;
  if (!x.is_traced() || !may_be_written(x)) {
    Handle::cell(value).birth = 0;
    return Handle::view(value, value.is_traced() ? *layout : Handle::layout(value));
  }
  Array view = Handle::view(x, *layout, call.op != Op::broadcast_to);
  Handle::step(view) = step(std::move(value));
  return view;
}

Array view_at(const Array& x, const Selectors& index, Array value) {
  const std::optional<std::vector<Index>> model = with_zeros_for_arrays(index);
  if (!model || !value.is_traced() || (value.ndim() == 0 && !has_ellipsis(*model))) return value;

  const Layout layout = is_fixed(x.shape()) ? indexed(Handle::layout(x), *model) : Handle::layout(value);
  Array view = computed_view(x, Op::gather, std::move(value), layout);
  if (const std::shared_ptr<ViewStep>& step = Handle::step(view)) {
    step->index = index;
    for (Selector& part : step->index) {
      if (auto* position = std::get_if<Array>(&part)) *position = snapshot(*position);
    }
  }
  return view;
}

Array view_of_part(const Array& z, Op part) {
  Array value = apply(part, {z});
  if (!value.is_traced()) return broadcast_to(value, value.shape());
  Layout layout = Handle::layout(z);
  for (std::int64_t& stride : layout.strides) stride *= 2;
  return computed_view(z, part, std::move(value), layout);
}

const Array& strided_base(const Array& x) {
  const Array* base = &x;
  while (Handle::step(*base) != nullptr && is_view(Handle::step(*base)->op)) base = &Handle::step(*base)->parent;
  return *base;
}

const Array& whole_of(const Array& x) {
  const Array* whole = &x;
  while (Handle::step(*whole) != nullptr) whole = &Handle::step(*whole)->parent;
  return *whole;
}

bool write_to_argument(const Call& call) {
  Transform* transform = innermost_transform();
  const Array& target = call.array(0);
  if (transform == nullptr || !transform->is_callers(Handle::cell(target))) return false;
  const Array* value = call.operands[1].array();
  const bool is_in_place_already =  // as after `x[i] += y`
      call.op == Op::update && value != nullptr && are_views_of_one_array(*value, target) &&
      Handle::layout(*value) == indexed(Handle::layout(target), call.attributes.index);
  if (!is_in_place_already) transform->write_in_place(whole_of(target), call);
  return true;
}

bool is_out_of_reach(const Array& x) {
  return is_outside(x, innermost_transform(Transform::Kind::trace)) ||
         is_outside(x, innermost_transform(Transform::Kind::batch));
}

void check_writable(std::string_view function, const Array& target) {
  if (is_outside(target, innermost_transform())) {
    fail<ValueError>(
        "{}: a function under grad, vmap, scan or trace cannot write to an argument or a captured array; write to "
        "a copy of this {}",
        function, to_string(target.spec()));
  }
  if (!Handle::writable(target)) {
    fail<ValueError>("{}: the array of shape {} is read-only; write to a copy", function, describe(target.shape()));
  }
}

Array assign_transformed(const Call& call) {
  const Array& target = call.array(0);
  check_writable("assign", target);
  if (write_to_argument({Op::update, call.operands, {.index = call.attributes.index}})) return target;
  const Array* given = call.operands[1].array();
  const Held value = given == nullptr     ? Held(call.operands[1].scalar())
                     : given->is_traced() ? snapshot(*given)
                                          : *given;
  if (!target.is_traced() && !(value.array && value.array->is_traced())) {
    const Operand plain = value.array && value.array->is_weak() ? Operand(value.array->item()) : value;
    return execute({Op::assign, std::array<Operand, 2>{target, plain}, {.index = call.attributes.index}});
  }
  if (is_shared(target))
    fail<ValueError>("assign: a traced value cannot be written to memory that is shared with another library");
  replace(target, updated(target, call.attributes.index, value));
  return target;
}

}  // namespace fusible::detail
