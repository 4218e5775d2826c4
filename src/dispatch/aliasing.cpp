#include "dispatch/aliasing.h"

#include <ranges>

#include "core/fail.h"
#include "fusible/detail/sharing.h"
#include "fusible/detail/tracing.h"

namespace fusible::detail {
namespace {

// An array from before the outermost transform cannot be written to inside any, so its views never change.
bool may_be_written(const Array& x) {
  const Transform* outermost = innermost_transform();
  while (outermost != nullptr && outermost->outer() != nullptr) outermost = outermost->outer();
  return outermost == nullptr || Handle::cell(x).birth >= outermost->start();
}

// A cell that is not traced is written in place, and keeps no count of that.
bool is_stale(const ViewStep& step) {
  if (!step.value || step.version != step.whole->version || step.whole->tracer == nullptr) return true;
  const Tracer* tracer = Handle::cell(*step.value).tracer.get();
  return tracer != nullptr && (tracer->transform == nullptr || !tracer->transform->is_running());
}

bool is_outside(const Array& x, const Transform* transform) {
  return transform != nullptr && Handle::cell(x).birth < transform->start();
}

// While one lives, the arrays inside a differentiated value are spent, if nothing else can see them. A loop of
// writes then changes one buffer, and does not copy it each time.
class Spending : Immovable {
 public:
  explicit Spending(const Array& x) {
    for (const Transform* around = innermost_transform(); around != nullptr; around = around->outer()) {
      if (around->kind() != Transform::Kind::derivative) return;
    }
    if (x.is_traced() && Handle::step(x) == nullptr) spend_inside(Handle::cell(x).tracer);
  }
  ~Spending() {
    for (const Array& x : spent_) Handle::cell(x).is_spent = false;
  }

 private:
  void spend_inside(const std::shared_ptr<const Tracer>& tracer) {
    if (tracer.use_count() > 1) return;
    for (const std::optional<Array>* inside : {&tracer->inner, &tracer->tangent}) {
      if (!inside->has_value() || !Handle::is_unaliased(inside->value())) continue;
      const Array& x = inside->value();
      if (x.is_traced()) {
        spend_inside(Handle::cell(x).tracer);
      } else if (!is_shared(x)) {
        Handle::cell(spent_.emplace_back(x)).is_spent = true;
      }
    }
  }

  Arrays spent_;
};

}  // namespace

ViewStep::ViewStep(Array of, AnyOp op, std::optional<Array> known)
    : parent(std::move(of)),
      op(std::move(op)),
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
    step->value = step->op ? dispatch({*step->op, std::array<Operand, 1>{source}}) : step->computed.read(source);
    step->version = step->whole->version;
  }
  return Handle::step(view)->value.value();
}

Array view_transformed(const Call& call) {
  const Array& x = call.array(0);
  Array value = dispatch(call);
  const auto step = [&](std::optional<Array> known) {
    return std::make_shared<ViewStep>(x, call.op.clone(), std::move(known));
  };
  if (&Handle::cell(value) == &Handle::cell(x)) {
    if (innermost_transform() != nullptr && may_be_written(x)) Handle::step(value) = step(std::nullopt);
    return value;
  }
  if (value.is_scalar()) return value;
  // Traced arrays with fixed shapes keep strides too, so that a reshape is a view exactly when it is in direct
  // code.
  const std::optional<Layout> layout = is_fixed(x.shape()) && is_fixed(value.shape())
                                           ? call.op.layout(Handle::layout(x), value.shape())
                                           : Layout{value.shape(), Dims::filled(value.ndim(), 0)};
  if (!layout) return value;
  if (!x.is_traced() || !may_be_written(x)) {
    Handle::cell(value).birth = 0;
    return Handle::view(value, value.is_traced() ? *layout : Handle::layout(value));
  }
  Array view = Handle::view(x, *layout, !call.op.nature.repeats);
  Handle::step(view) = step(std::move(value));
  return view;
}

Array computed_view(const Array& x, Array value, const Layout& layout, ViewStep::Computed how) {
  Array view = Handle::view(snapshot(value), layout, Handle::writable(x));
  Handle::cell(view).birth = is_shared(x) ? 0 : Handle::cell(x).birth;
  if (!may_be_written(view)) return view;
  Handle::step(view) = std::make_shared<ViewStep>(x, nullptr, std::move(value));
  Handle::step(view)->computed = std::move(how);
  return view;
}

void replace_with(const Array& target, const std::function<Array()>& new_value) {
  const auto spending = [&] {
    const Spending old(target);
    return new_value();
  };
  replace(target, spending());
}

void replace(const Array& target, Array value) {
  if (const std::shared_ptr<ViewStep> step = Handle::step(target)) {
    Array part = target;
    for (std::shared_ptr<ViewStep> up = step; up != nullptr; up = Handle::step(part)) {
      part = up->parent;
      if (!up->op) return up->computed.write(part, value);
      const Spending old(part);
      value = up->op->put_back(part, value);
    }
    return replace(part, std::move(value));
  }
  value = snapshot(value);
  Cell& cell = Handle::cell(target);
  cell.tracer =
      value.is_traced() ? Handle::cell(value).tracer : std::make_shared<const Tracer>(Tracer{nullptr, value});
  cell.version += 1;
  const EngineLock lock;
  cell.node = {};
}

const Array& strided_base(const Array& x) {
  const Array* base = &x;
  while (Handle::step(*base) != nullptr && Handle::step(*base)->op) base = &Handle::step(*base)->parent;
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
      value != nullptr && are_views_of_one_array(*value, target) &&
      Handle::layout(*value) == call.op.layout(Handle::layout(target), value->shape());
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

}  // namespace fusible::detail
