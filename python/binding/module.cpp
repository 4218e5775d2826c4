#include <nanobind/stl/string.h>

#include <fusible/interrupt.h>
#include "module.h"

namespace nb = nanobind;
using namespace fusible;
using namespace fusible::python;

NB_MODULE(_core, module) {
  nb::set_leak_warnings(false);  // arrays may rightly outlive the module
  nb::register_exception_translator([](const std::exception_ptr& error, void*) {
    try {
      std::rethrow_exception(error);
    } catch (const Error&) {
      set_python_error(error);
    } catch (const Interrupted&) {
      set_python_error(error);
    }
  });

  const std::vector<PyType_Slot> slots = operator_slots();
  nb::class_<Array> array(
      module, "Array", nb::type_slots(slots.data()), nb::is_final(), nb::pooled(),
      "An n-dimensional array with NumPy's semantics, computed when it is first read. Make one with asarray.");
  array.attr("__module__") = "fusible";
  prepare_conversions(module);

  array.def_prop_ro(
      "dtype", [](const Array& x) { return wrap(x.dtype()); }, "The type of the elements, as a numpy.dtype.");
  array.def_prop_ro("ndim", &Array::ndim, "The number of axes.");
  array.def_prop_ro("size", &Array::size, "The number of elements.");
  array.def_prop_ro("device", [](const Array& x) { return x.device().name(); }, "The name of the array's device.");
  array.def("copy", [](const Array& x) { return wrap(x.copy()); }, "A new C-ordered array with the same values.");
  array.def("item", [](const Array& x) { return wrap(x.item()); }, "The one element, as a Python number.");

  bind_attributes(module, array);
  bind_elementwise(module, array);
  bind_reductions(module, array);
  bind_creation(module);
  bind_indexing(module);
  bind_manipulation(module);
  bind_statistics(module);
  bind_sorting(module);
  bind_linalg(module);
  bind_fft(module);
  bind_random(module);
  bind_devices(module);
  bind_profile(module);
  bind_transforms(module);
  bind_programs(module);
  bind_runtime(module);
  make_functions_builtin(module);
}
