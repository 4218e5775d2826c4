#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <fusible/detail/device_sharing.h>
#include <nanobind/stl/pair.h>
#include "dlpack.h"
#include "module.h"

namespace fusible::python {
namespace {

Device to_device(nb::handle name) { return Device(nb::str(name).c_str()); }

// The wheels of a device's libraries may be in any folder that packages are imported from.
void tell_package_folders() {
  std::vector<std::filesystem::path> folders;
  for (const nb::handle entry : nb::module_::import_("sys").attr("path")) {
    std::filesystem::path folder;
    if (nb::try_cast(entry, folder) && folder.is_absolute()) folders.push_back(std::move(folder));
  }
  set_package_folders(std::move(folders));
}

Array borrow_on_device(nb::handle owner, std::uintptr_t address, nb::handle dtype, nb::handle shape,
                       nb::handle strides, bool writable, int dlpack_type, std::uintptr_t stream) {
  const char* function = "asarray";
  Memory memory{reinterpret_cast<void*>(address), to_dtype(function, dtype), to_dims(function, shape),
                to_dims(function, strides), writable};
  memory.owner = std::shared_ptr<PyObject>(owner.inc_ref().ptr(), [](PyObject* object) {
    if (!nb::is_alive()) return;
    const nb::gil_scoped_acquire gil;
    Py_DECREF(object);
  });
  return detail::borrow_from_stream(std::move(memory), dlpack_type, reinterpret_cast<void*>(stream));
}

void bind_device_sharing(nb::module_& module) {
  module.def("dlpack_device", [](nb::handle name) { return detail::to_dlpack(to_device(name)); });
  module.def("has_float64", [](nb::handle name) { return detail::has_float64(to_device(name)); });
  module.def("borrow_from_stream", borrow_on_device);
  module.def("address_on_device", [](const Array& x, std::uintptr_t waiting_stream) {
    return reinterpret_cast<std::uintptr_t>(share_on_device(x, reinterpret_cast<void*>(waiting_stream)).data);
  });
  module.def("reinterpreted",
             [](const Array& x, nb::handle dtype) { return detail::reinterpreted(x, to_dtype("view", dtype)); });
  module.def("view_of_bytes",
             [](const Array& x, nb::handle dtype, nb::handle shape, nb::handle strides, std::int64_t offset) {
               return detail::view_of_bytes(x, to_dtype("view", dtype),
                                            {to_dims("view", shape), to_dims("view", strides), offset});
             });
}

}  // namespace

void bind_devices(nb::module_& module) {
  tell_package_folders();
  bind_dlpack(module);
  bind_device_sharing(module);
  module.def("check_device", [](nb::handle name) { return to_device(name).name(); });
  module.def(
      "to_device",
      [](const Array& x, nb::handle name) {
        return wrap(x.to_device(name.is_none() ? x.device() : to_device(name)));
      },
      nb::arg(), nb::arg().none());
  module.def("devices", [] {
    std::vector<std::string> names;
    for (const DeviceInfo& info : device_info()) {
      if (info.problem.empty()) names.push_back(info.name);
    }
    return names;
  });
  module.def(
      "get_default_device", [] { return get_default_device().name(); },
      "Where a new array goes unless a device is given.");
  module.def(
      "set_default_device", [](nb::handle name) { set_default_device(to_device(name)); }, nb::arg("device"),
      "Overrides FUSIBLE_DEVICE, for every thread.");
  module.def("get_tf32", get_tf32, "Whether a GPU's float32 matrix products may round their operands to TF32.");
  module.def("set_tf32", set_tf32, nb::arg("allowed"), "Overrides FUSIBLE_TF32.");
}

}  // namespace fusible::python
