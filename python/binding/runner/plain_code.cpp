#include "plain_code.h"

#include "../callers.h"

namespace fusible::python::runner {
namespace {

constinit PyObject* by_rewritten = nullptr;
constinit PyGetSetDef original{};

// These only describe or copy a function. Any other reader, such as a compiler that goes on to watch for frames of
// that code, may count on the function running it.
bool only_looks(std::string_view module) {
  constexpr std::array lookers{"inspect", "_pytest", "doctest", "cloudpickle"};
  return std::ranges::count(lookers, module.substr(0, module.find('.'))) > 0;
}

PyObject* get_code(PyObject* function, void* closure) {
  return guarded([&] {
    nb::object code = checked(original.get(function, closure));
    PyObject* plain = PyDict_GetItem(by_rewritten, checked(PyLong_FromVoidPtr(code.ptr())).ptr());
    if (plain == nullptr) return code;
    if (!only_looks(calling_module()) && original.set(function, plain, closure) < 0) throw nb::python_error();
    return nb::borrow(plain);
  });
}

}  // namespace

nb::object own_code(nb::handle function) { return checked(original.get(function.ptr(), original.closure)); }

void show_plain_code(const nb::dict& plain_codes) {
  by_rewritten = plain_codes.inc_ref().ptr();
  const nb::object type = nb::module_::import_("types").attr("FunctionType");
  auto* row = static_cast<PyGetSetDef*>(PyType_GetSlot(reinterpret_cast<PyTypeObject*>(type.ptr()), Py_tp_getset));
  while (std::string_view(row->name) != "__code__") ++row;
  if (row->get != get_code) original = *row;
  row->get = get_code;
}

}  // namespace fusible::python::runner
