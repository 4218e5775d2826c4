#include <nanobind/stl/string.h>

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
    }
  });

  module.attr("__all__") = nb::list(nb::make_tuple("Array", "ParseError", "Program", "Spec"));
  prepare_conversions(module);
  std::vector<PyType_Slot> slots;
  add_operator_slots(slots);
  add_subscript_slots(slots);
  add_number_slots(slots);
  add_iterator_slots(slots);
  make_array_types(module, std::move(slots));

  nb::module_ numpy = module.def_submodule("numpy");
  bind_fronts(numpy);
  bind_exchange(numpy);
  bind_numpy_functions(numpy);
  bind_iterators(numpy);
  bind_records(numpy);
  bind_operators();
  bind_attributes(module);
  bind_elementwise(module);
  bind_reductions(module);
  bind_creation(module);
  bind_indexing(module);
  bind_manipulation(module);
  bind_sorting(module);
  bind_linalg(module);
  bind_fft(module);
  bind_nn(module);
  bind_random(module);
  bind_devices(module);
  bind_profile(module);
  bind_transforms(module);
  bind_programs(module);
  bind_runtime(module);
  nb::module_ trees = module.def_submodule("trees");
  bind_trees(trees);
  nb::module_ guards = module.def_submodule("guards");
  bind_guards(guards);
  nb::module_ runner = module.def_submodule("runner");
  bind_runner(runner);
  bind_loops(runner);
  for (nb::module_ part : {module, module.def_submodule("linalg"), module.def_submodule("fft"),
                           module.def_submodule("nn"), module.def_submodule("random")})
    make_functions_builtin(part);
}
