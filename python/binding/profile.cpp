#include <fusible/profile.h>
#include <nanobind/stl/string.h>

#include "module.h"

namespace fusible::python {
namespace {

nb::handle package_folder;  // the reference is never given up
constinit bool is_profiling = false;

// The innermost frame that is not the package's own.
std::string caller() {
  for (nb::object frame = nb::borrow(reinterpret_cast<PyObject*>(PyEval_GetFrame()));
       frame.is_valid() && !frame.is_none(); frame = frame.attr("f_back")) {
    const nb::object file = frame.attr("f_code").attr("co_filename");
    if (PyUnicode_Tailmatch(file.ptr(), package_folder.ptr(), 0, PY_SSIZE_T_MAX, -1) == 1) continue;
    const nb::bytes place(nb::str("{}:{}").format(file, frame.attr("f_lineno")).attr("encode")("utf-8", "replace"));
    return {place.c_str(), place.size()};
  }
  return "";
}

// Python may drop an array, and so call this, at any time: with an error set, during exit, or from within it.
// It runs no Python code, so a KeyboardInterrupt is not raised here.
std::string locate() {
  thread_local bool is_busy = false;
  if (!nb::is_alive() || std::exchange(is_busy, true)) return "";
  const nb::gil_scoped_acquire gil;
  const nb::error_scope pending;
  std::string place;
  try {
    place = caller();
  } catch (const std::exception&) {
    place.clear();
  }
  is_busy = false;
  return place;
}

}  // namespace

void bind_profile(nb::module_& module) {
  module.def("start_profile", [](nb::str folder) {
    package_folder = folder.release();
    start_profile(locate);
    is_profiling = true;
  });
  module.def("is_profiling", [] { return is_profiling; });
  module.def("stop_profile", [] {
    const Profile profile = stop_profile();
    is_profiling = false;
    nb::list kernels;
    nb::list evaluations;
    for (const auto& row : profile.kernels)
      kernels.append(nb::make_tuple(row.ops, row.source, row.calls, row.seconds, row.bytes));
    for (const auto& row : profile.evaluations)
      evaluations.append(nb::make_tuple(row.cause, row.source, row.calls, row.seconds));
    return nb::make_tuple(kernels, evaluations);
  });
}

}  // namespace fusible::python
