#pragma once

#include "convert.h"

// Each file of the binding adds its part of the module.
namespace fusible::python {

void add_operator_slots(std::vector<PyType_Slot>& slots);
void add_subscript_slots(std::vector<PyType_Slot>& slots);
void add_number_slots(std::vector<PyType_Slot>& slots);
void add_iterator_slots(std::vector<PyType_Slot>& slots);
void bind_iterators(nb::module_& inner);
void bind_records(nb::module_& inner);
void bind_exchange(nb::module_& inner);
void bind_attributes(nb::module_& module);
void bind_elementwise(nb::module_& module);
void bind_reductions(nb::module_& module);
void bind_operators();
void shorten_scalar_operators();
void bind_fronts(nb::module_& inner);
void bind_numpy_functions(nb::module_& inner);
void bind_creation(nb::module_& module);
void bind_indexing(nb::module_& module);
void bind_manipulation(nb::module_& module);
void bind_sorting(nb::module_& module);
void bind_linalg(nb::module_& module);
void bind_fft(nb::module_& module);
void bind_nn(nb::module_& module);
void bind_random(nb::module_& module);
void bind_devices(nb::module_& module);
void bind_profile(nb::module_& module);
void bind_transforms(nb::module_& module);
void bind_programs(nb::module_& module);
void bind_runtime(nb::module_& module);
void bind_trees(nb::module_& inner);
void bind_guards(nb::module_& inner);
void bind_runner(nb::module_& inner);
void bind_loops(nb::module_& inner);

/// Makes each function give ndarrays if it is given any, and lets `inspect.signature` and `pickle` take those that
/// have a docstring. Those are added to `__all__`. Call it once all are bound.
void make_functions_builtin(nb::module_& module);

}  // namespace fusible::python
