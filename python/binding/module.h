#pragma once

#include "convert.h"

// Each file of the binding adds its part of the module.
namespace fusible::python {

std::vector<PyType_Slot> operator_slots();
void add_number_slots(std::vector<PyType_Slot>& slots);
void bind_attributes(nb::module_& module, nb::class_<Array>& array);
void bind_elementwise(nb::module_& module, nb::class_<Array>& array);
void bind_reductions(nb::module_& module, nb::class_<Array>& array);
void bind_creation(nb::module_& module);
void bind_indexing(nb::module_& module);
void bind_manipulation(nb::module_& module);
void bind_statistics(nb::module_& module);
void bind_sorting(nb::module_& module);
void bind_linalg(nb::module_& module);
void bind_fft(nb::module_& module);
void bind_random(nb::module_& module);
void bind_devices(nb::module_& module);
void bind_profile(nb::module_& module);
void bind_transforms(nb::module_& module);
void bind_programs(nb::module_& module);
void bind_runtime(nb::module_& module);

/// Lets `inspect.signature` and `pickle` take the functions that have a docstring. Call it once all are bound.
void make_functions_builtin(nb::module_& module);

/// Makes `function` both a function of the module and a method, whose first argument is `x`.
template <class Function, class... Extra>
void def_both(nb::module_& module, nb::class_<Array>& array, const char* name, Function function,
              const Extra&... extra) {
  module.def(name, function, nb::arg("x").none(), extra...);
  array.def(name, function, extra...);
}

/// Binds a function that checks its own arguments, so that None reaches it.
template <class Result, class... Arguments>
void define(nb::module_& module, const char* name, Result (*function)(Arguments...)) {
  module.def(name, function, (static_cast<void>(sizeof(Arguments)), nb::arg().none())...);
}

}  // namespace fusible::python
