#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <unistd.h>

#include <fusible/interrupt.h>
#include "module.h"
#include "ndarrays.h"

namespace fusible::python {
namespace {

std::vector<Array> arrays_of(const char* function, const nb::args& objects) {
  std::vector<Array> arrays;
  arrays.reserve(objects.size());
  for (const nb::handle object : objects) {
    const Array* array = held_array(object);
    if (is_numpy_array(object) || is_numpy_scalar(object)) continue;  // `fusible.numpy` gives these too
    if (array != nullptr) {
      arrays.push_back(*array);
      continue;
    }
    for (const nb::handle leaf : nb::module_::import_("fusible._tree").attr("arrays_of")(function, object))
      arrays.push_back(*held_array(leaf));
  }
  return arrays;
}

nb::dict stats_as_dict() {
  const Stats now = stats();
  nb::dict totals;
  totals["kernels_launched"] = now.kernels_launched;
  totals["kernels_compiled"] = now.kernels_compiled;
  totals["compile_seconds"] = now.compile_seconds;
  totals["plans_made"] = now.plans_made;
  totals["allocations"] = now.allocations;
  totals["bytes_allocated"] = now.bytes_allocated;
  totals["host_to_device_copies"] = now.host_to_device_copies;
  totals["device_to_host_copies"] = now.device_to_host_copies;
  totals["synchronizations"] = now.synchronizations;
  totals["host_fallbacks"] = now.host_fallbacks;
  totals["live_bytes"] = now.live_bytes;
  totals["cached_bytes"] = now.cached_bytes;
  return totals;
}

// PyGILState_Check is outside the stable ABI. From 3.12, a thread has a current state only while it holds the GIL.
bool holds_gil() {
#ifdef Py_LIMITED_API
  return PyThreadState_GetDict() != nullptr;
#else
  return PyGILState_Check() != 0;
#endif
}

void* release_gil() { return nb::is_alive() && holds_gil() ? PyEval_SaveThread() : nullptr; }

// Python ends a daemon thread that asks for the GIL during exit by unwinding its stack, which would abort in the
// destructor that this is called from. Such a thread sleeps instead.
void reacquire_gil(void* state) {
  try {
    if (state != nullptr) PyEval_RestoreThread(static_cast<PyThreadState*>(state));
  } catch (...) {
    while (true) pause();
  }
}

// Python handles signals on its main thread alone. What a handler raises stops the work.
bool run_signal_handlers() {
  if (gettid() != getpid() || !nb::is_alive()) return false;
  const nb::gil_scoped_acquire gil;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
  return false;
}

}  // namespace

void bind_runtime(nb::module_& module) {
  set_host_lock({release_gil, reacquire_gil});
  set_interrupt_check(run_signal_handlers);
  get_num_threads();  // a bad setting in the environment fails the import, and not some later evaluation

  module.def(
      "eval", [](const nb::args& arrays) { eval(arrays_of("eval", arrays)); }, nb::arg("arrays"),
      "Computes these arrays, or trees of them, together and stores them. No result depends on calling it.");
  module.def("synchronize", synchronize, "Waits for every device.");
  module.def(
      "explain", [](const nb::args& arrays, bool ir) { return explain(arrays_of("explain", arrays), ir); },
      nb::arg("arrays"), nb::arg("ir") = false);
  module.def("stats", stats_as_dict);
  module.def("get_num_threads", get_num_threads, "How many threads run a kernel.");
  module.def("set_num_threads", set_num_threads, nb::arg("count"), "Overrides FUSIBLE_NUM_THREADS.");
  module.def("get_fusion", get_fusion, "Whether ops are fused.");
  module.def("set_fusion", set_fusion, nb::arg("enabled"), "Overrides FUSIBLE_FUSION.");
  module.def("get_cpu_backend", get_cpu_backend, "The CPU back end: 'portable', 'avx2', 'avx512' or 'neon'.");
  module.def("set_cpu_backend", set_cpu_backend, nb::arg("name"), "Overrides FUSIBLE_CPU.");
  module.def("get_cache_dir", get_cache_dir,
             "The folder for kernels that are cached on disk. The CPU back ends need none.");
  module.def("set_cache_dir", set_cache_dir, nb::arg("folder"), "Overrides FUSIBLE_CACHE_DIR.");
}

}  // namespace fusible::python
