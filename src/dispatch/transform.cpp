#include "dispatch/transform.h"

#include <cmath>

#include "core/fail.h"
#include "dispatch/aliasing.h"
#include "dispatch/lists.h"
#include "fusible/detail/numpy_rules.h"
#include "fusible/detail/tracing.h"
#include "runtime/record.h"

namespace fusible::detail {
namespace {

const Tracer* tracer_of(const Array& x) { return Handle::cell(x).tracer.get(); }

// The innermost transform among the operands, unless a trace is further in. A trace takes every op on traced values
// and every new array, so that the body of a `cond` holds all that was written in it and `zeros` stays one line.
Transform* owner_of(const Call& call, const std::vector<Held>& operands) {
  Transform* owner = nullptr;
  bool has_array = false;
  for (const Held& operand : operands) {
    const Tracer* tracer = operand.array ? tracer_of(*operand.array) : nullptr;
    has_array |= operand.array.has_value();
    if (tracer != nullptr && (owner == nullptr || tracer->transform->start() > owner->start()))
      owner = tracer->transform.get();
  }
  Transform* trace = innermost_transform(Transform::Kind::trace);
  const bool is_symbolic = uses_symbol(call.op);
  if (trace != nullptr && (owner != nullptr ? trace->start() > owner->start() : !has_array || is_symbolic))
    return trace;
  return owner;
}

bool reads_values(const Operation& op) { return op.nature.is_library || op.nature.first_index != unlimited; }

// A weak array whose value is at hand is the scalar that it stands for, so the op is exactly that of the direct
// code. Elsewhere an op that reads values at the call sees it as an array like any other.
Arrays execute_with_scalars(const Call& call) {
  const Nature& nature = call.op.nature;
  std::vector<Held> held;
  for (const Operand& operand : call.operands) {
    const Array* array = operand.array();
    if (array == nullptr) {
      held.emplace_back(operand.scalar());
    } else if (array->is_weak() && held.size() >= nature.first_scalar) {
      held.emplace_back(array->item());
    } else {
      const bool stays_weak = array->is_weak() && !reads_values(call.op);
      held.emplace_back(Handle::with_weak(array->is_traced() ? snapshot(*array) : *array, stays_weak));
    }
  }
  return execute_all({call.op, operands_of(held)});
}

// A failure on known values, in a body that may never run, is left for the run.
Arrays answer(const Call& call) {
  if (std::optional<Arrays> results = offer(call)) return *std::move(results);
  Transform* trace = innermost_transform(Transform::Kind::trace);
  try {
    return execute_with_scalars(call);
  } catch (const Error&) {
    if (trace == nullptr || !trace->may_not_run || !reads_values(call.op)) throw;
  }
  const Arrays arrays = snapshot(call.arrays());
  const TransformScope scope(trace->outer());
  return trace->process({call.op, operands_of(arrays)});
}

}  // namespace

bool is_under_transform() { return innermost_transform() != nullptr; }

bool is_under_trace() { return innermost_transform(Transform::Kind::trace) != nullptr; }
bool is_under_batch() { return innermost_transform(Transform::Kind::batch) != nullptr; }

bool uses_symbol(const Operation& op) {
  return op.bodies().use_symbol || (op.extents() != nullptr && has_symbol(*op.extents()));
}

void Transform::run(const std::function<void()>& body) {
  outer_ = innermost_transform();
  start_ = Cell::next_epoch();
  const TransformScope scope(this);
  running_ = true;
  try {
    body();
  } catch (...) {
    running_ = false;
    throw;
  }
  running_ = false;
}

const Tracer* Transform::own(const Operand& operand) const {
  const Tracer* tracer = operand.array() != nullptr ? tracer_of(*operand.array()) : nullptr;
  return tracer != nullptr && tracer->transform.get() == this ? tracer : nullptr;
}

Held Transform::held_inside(const Operand& operand) const {
  if (operand.array() == nullptr) return operand.scalar();
  const Tracer* tracer = own(operand);
  return tracer != nullptr ? Handle::with_weak(tracer->inner.value(), operand.array()->is_weak())
                           : *operand.array();
}

Array Transform::wrap(const Spec& spec, Tracer tracer, bool is_argument) {
  tracer.transform = shared_from_this();
  Array array = Handle::traced(std::make_shared<const Tracer>(std::move(tracer)), spec);
  if (!is_argument) return array;
  Handle::cell(array).birth = 0;
  return Handle::result(std::move(array));
}

Transform* innermost_transform(Transform::Kind kind) {
  Transform* transform = innermost_transform();
  while (transform != nullptr && transform->kind() != kind) transform = transform->outer();
  return transform;
}

Array snapshot(const Array& x) {
  if (!x.is_traced()) {
    const EngineLock lock;
    Node& node = Handle::node(x);
    if (node.is_shared()) return Handle::with_flags(Handle::make(record_cast(x, x.dtype(), x.shape())), x);
    return Handle::with_flags(Handle::make(NodeRef(&node), Handle::layout(x), Handle::writable(x)), x);
  }
  if (Handle::step(x) != nullptr) return snapshot(value_of_view(x));
  const std::shared_ptr<const Tracer>& tracer = Handle::cell(x).tracer;
  if (tracer->transform != nullptr && tracer->transform->is_running())
    return Handle::with_flags(Handle::traced(tracer, x.spec()), x);
  if (!tracer->inner || (tracer->transform != nullptr && tracer->transform->kind() == Transform::Kind::batch)) {
    fail<ValueError>(
        "a traced {} is used after its trace, compile or vmap has ended; return it instead of keeping it",
        to_string(x.spec()));
  }
  return Handle::with_flags(snapshot(*tracer->inner), x);
}

Arrays snapshot(const Arrays& arrays) {
  return each_of(arrays, [&](const Array& array) { return snapshot(array); });
}

Array released(const Array& x) {
  const Array value = snapshot(x);
  return value.is_weak() || !Handle::writable(value) ? value.astype(value.dtype()) : value;
}

std::optional<Array> known_value(const Array& x) {
  if (!x.is_traced()) return x;
  Array value = snapshot(x);
  const Tracer* tracer = tracer_of(value);
  if (tracer == nullptr) return value;
  if (!tracer->inner || tracer->transform->kind() == Transform::Kind::batch) return std::nullopt;
  return known_value(*tracer->inner);
}

Array ordinary(std::string_view function, const Array& x) {
  if (!x.is_traced()) return x;
  if (!known_value(x)) {
    for (Transform* around = innermost_transform(); around != nullptr; around = around->outer())
      around->has_refused = true;
    fail<TypeError>(
        "{}: a traced {} has no value yet under trace, compile or vmap; to branch on it, use where, cond or "
        "while_loop",
        function, to_string(x.spec()));
  }
  Array value = snapshot(x);
  const Tracer* tracer = tracer_of(value);
  if (tracer == nullptr) return value;
  if (tracer->transform->kind() == Transform::Kind::derivative) {
    fail<TypeError>("{}: this would lose the gradient of a differentiated {}; call stop_gradient on it first",
                    function, to_string(x.spec()));
  }
  return ordinary(function, snapshot(tracer->inner.value()));
}

std::optional<Arrays> offer(const Call& call) {
  std::vector<Held> held;
  held.reserve(call.operands.size());
  for (const Operand& operand : call.operands) {
    const Array* array = operand.array();
    held.push_back(array == nullptr ? Held(operand.scalar()) : array->is_traced() ? snapshot(*array) : *array);
  }
  Transform* owner = owner_of(call, held);
  if (owner == nullptr) return std::nullopt;
  for (Held& operand : held) {
    if (operand.array && !operand.array->is_traced()) operand.array = snapshot(*operand.array);
  }
  const TransformScope scope(owner->outer());
  return owner->process({call.op, operands_of(held)});
}

Arrays dispatch_all(const Call& call) {
  Arrays results = answer(call);
  for (Array& result : results) {
    if (call.op.nature.gives_scalar) result = Handle::result(std::move(result));
  }
  return results;
}

}  // namespace fusible::detail
