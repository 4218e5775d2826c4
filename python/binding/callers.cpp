#include "callers.h"

#include "convert.h"
#include "ndarrays.h"

namespace fusible::python {
namespace {

constexpr std::array<std::string_view, 6> trusted_modules{"numpy.testing.", "pandas.",
                                                          "scipy.ndimage.", "scipy.signal._peak_finding",
                                                          "scipy.sparse.",  "sklearn.model_selection._search"};

// These functions of pandas convert what is not NumPy's array, and hand the rest to compiled code that refuses
// ours.
constexpr std::array<std::string_view, 4> converters{"asarray_tuplesafe", "ensure_arraylike_for_datetimelike",
                                                     "isin", "sanitize_array"};

std::string_view text_of(PyObject* string) {
  const char* text = string != nullptr && PyUnicode_Check(string) ? PyUnicode_AsUTF8AndSize(string, nullptr) : "";
  if (text == nullptr) throw nb::python_error();
  return text;
}

}  // namespace

std::string_view calling_module() {
  static PyObject* const key = PyUnicode_InternFromString("__name__");
  PyObject* globals = PyEval_GetGlobals();
  return text_of(globals != nullptr ? PyDict_GetItem(globals, key) : nullptr);
}

nb::handle claimed_class(nb::handle x) {
  const std::string_view module = held_array(x)->is_scalar() ? "" : calling_module();
  if (std::ranges::none_of(trusted_modules, [&](std::string_view name) { return module.starts_with(name); }))
    return x.type();
  const nb::object code = nb::steal(reinterpret_cast<PyObject*>(PyFrame_GetCode(PyEval_GetFrame())));
  const nb::object function = code.attr("co_name");
  return std::ranges::count(converters, text_of(function.ptr())) > 0 ? x.type() : numpy_array_type();
}

}  // namespace fusible::python
