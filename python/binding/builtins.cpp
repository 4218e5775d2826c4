// Python can neither inspect nor pickle nanobind's functions, but it can its own built-in ones. So each function
// gets a built-in front, which passes its arguments straight on, and gives ndarrays if it was given any.
#include <deque>

#include "fronts.h"
#include "module.h"

namespace fusible::python {
namespace {

// A built-in function is given only its `self`, and counts as a plain function only if that is a module. So each
// has a module of its own, whose state is the function to call.
PyObject*& target_of(PyObject* holder) { return *static_cast<PyObject**>(PyModule_GetState(holder)); }

PyObject* forward(PyObject* holder, PyObject* const* arguments, Py_ssize_t count, PyObject* keywords) {
  PyObject* result = PyObject_Vectorcall(target_of(holder), arguments, count, keywords);
  if (result == nullptr || (Py_TYPE(result) != array_type && !is_sequence(result))) return result;
  return guarded(
      [&] { return like_arguments(nb::steal(result), Arguments::of(arguments, count, keywords).objects); });
}

// "f(x: int = 0) -> int" as "f(x = 0)", since a built-in function's signature cannot have annotations.
std::string without_annotations(std::string_view signature) {
  std::string plain;
  bool in_annotation = false;
  int depth = 0;
  for (const char c : signature.substr(0, signature.rfind(" ->"))) {
    depth += (c == '[' ? 1 : 0) - (c == ']' ? 1 : 0);
    if (depth == 0 && (c == ':' || c == ',' || c == '=' || c == ')')) in_annotation = c == ':';
    if (!in_annotation) plain += c;
  }
  return plain;
}

struct Front {
  std::string name;
  std::string doc;
  PyMethodDef definition = {};
};

nb::object make_front(nb::module_& module, nb::handle name, nb::handle function, std::string doc) {
  static auto* fronts = new std::deque<Front>;  // never destroyed: functions are called during exit
  static PyModuleDef holders{PyModuleDef_HEAD_INIT,
                             "fusible._core",
                             nullptr,
                             sizeof(PyObject*),
                             nullptr,
                             nullptr,
                             nullptr,
                             nullptr,
                             nullptr};
  Front& front = fronts->emplace_back(Front{nb::str(name).c_str(), std::move(doc)});
  front.definition = {front.name.c_str(), reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(forward)),
                      METH_FASTCALL | METH_KEYWORDS, front.doc.c_str()};
  const nb::object holder = checked(PyModule_Create(&holders));
  target_of(holder.ptr()) = function.inc_ref().ptr();
  holder.attr("__nb_signature__") = function.attr("__nb_signature__");  // the type stubs are made from it
  return checked(PyCFunction_NewEx(&front.definition, holder.ptr(), module.attr("__name__").ptr()));
}

}  // namespace

void make_functions_builtin(nb::module_& module) {
  for (const auto [name, function] : nb::cast<nb::dict>(module.attr("__dict__").attr("copy")())) {
    if (!nb::hasattr(function, "__nb_signature__")) continue;
    const std::string text = nb::str(function.attr("__doc__")).c_str();
    const std::size_t end = text.find("\n\n");
    const std::string signature = without_annotations(std::string_view(text).substr(0, end));
    const bool is_public = end != std::string::npos;
    if (is_public) module.attr("__all__").attr("append")(name);
    nb::setattr(module, name,
                make_front(module, name, function, is_public ? signature + "\n--" + text.substr(end) : ""));
  }
}

}  // namespace fusible::python
