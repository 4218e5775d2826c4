#include "deferred.h"

#include <nanobind/stl/string_view.h>

#include "choice.h"
#include "fusing.h"

namespace fusible::python::runner {
namespace {

using nb::handle;

nb::object make() {
  auto* object = static_cast<DeferredObject*>(PyObject_Malloc(sizeof(DeferredObject)));
  if (object == nullptr) throw std::bad_alloc();
  new (&object->deferred) Deferred;
  return nb::steal(PyObject_Init(&object->head, deferred_type));
}

void destroy(PyObject* self) {
  Deferred& deferred = *deferred_in(self);
  deferred.unlink();
  deferred.~Deferred();
  PyObject_Free(self);
  handle(deferred_type).dec_ref();
}

// Each operand is let go as soon as NumPy has used it, as it would be on Python's stack. With no `reason`, it is
// only this op that Fusible refuses.
nb::object by_numpy(Deferred& deferred, const char* reason) {
  std::array<PyObject*, most_arguments> values{};
  for (std::size_t i = 0; i < deferred.count; ++i) {
    Deferred* operand = deferred_in(deferred.held[i]);
    if (operand != nullptr)
      deferred.held[i] = reason != nullptr ? by_numpy(*operand, reason) : computed(deferred.held[i]);
    values[i] = deferred.held[i].ptr();
  }
  note("numpy", deferred.operation->name, reason != nullptr ? reason : "Fusible refuses it");
  return Arguments{{values.data(), deferred.count}, deferred.keywords.ptr()}.pass_to(deferred.operation->theirs);
}

void compute(Deferred& deferred, const char* cause) {
  deferred.unlink();
  const char* reason = why_not_now(deferred.estimate);
  nb::object value = reason == nullptr ? fused(deferred) : nb::object();
  if (!value.is_valid()) {
    value = by_numpy(deferred, reason);
  } else if (cause != nullptr) {
    note("forced", deferred.operation->name, cause);
  }
  deferred.value = std::move(value);
  deferred.operation = nullptr;
  deferred.held = {};
}

}  // namespace

void Deferred::unlink() {
  if (link == nullptr) return;
  if (next != nullptr) next->link = link;
  *std::exchange(link, nullptr) = next;
}

void make_deferred_type() {
  std::array slots{slot(Py_tp_dealloc, destroy), PyType_Slot{}};
  PyType_Spec spec{"fusible._core.runner.Deferred", sizeof(DeferredObject), 0,
                   Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots.data()};
  deferred_type = reinterpret_cast<PyTypeObject*>(checked(PyType_FromSpec(&spec)).release().ptr());
}

nb::object defer(const Operation& operation, const Arguments& arguments, Estimate estimate) {
  nb::object object = make();
  Deferred& deferred = *deferred_in(object);
  deferred.operation = &operation;
  deferred.keywords = nb::borrow(arguments.keywords);
  deferred.estimate = std::move(estimate);
  for (const handle argument : arguments.objects) {
    deferred.held[deferred.count++] = nb::borrow(current(argument));
    if (Deferred* operand = deferred_in(argument)) operand->unlink();
  }
  deferred.link = &first_pending;
  deferred.next = std::exchange(first_pending, &deferred);
  if (deferred.next != nullptr) deferred.next->link = &deferred.next;
  return object;
}

nb::object already(handle value) {
  nb::object object = make();
  deferred_in(object)->value = nb::borrow(value);
  return object;
}

nb::object computed(handle object, const char* cause) {
  Deferred* deferred = deferred_in(object);
  if (deferred == nullptr) return nb::borrow(object);
  if (deferred->operation != nullptr) compute(*deferred, cause);
  return deferred->value;
}

nb::object call_on_values(handle function, const Arguments& arguments, const char* cause) {
  if (std::ranges::none_of(arguments.objects, deferred_in)) return arguments.pass_to(function);
  std::vector<PyObject*> values;
  values.reserve(arguments.objects.size());
  for (const handle argument : arguments.objects) values.push_back(computed(argument, cause).ptr());
  return Arguments{values, arguments.keywords}.pass_to(function);
}

// The oldest is last in the list, and is computed first, so that errors come in the program's order.
void settle() {
  while (Deferred* oldest = first_pending) {
    while (oldest->next != nullptr) oldest = oldest->next;
    compute(*oldest, "other code runs before the expression ends");
  }
}

void note(std::string_view event, std::string_view name, std::string_view reason) {
  if (observer != nullptr) handle{observer}(event, name, reason);
}

}  // namespace fusible::python::runner
