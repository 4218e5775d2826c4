#include <nanobind/stl/string_view.h>

#include "define.h"
#include "module.h"

namespace fusible::python {

namespace {

constexpr std::array kind_names{"fft", "ifft", "rfft", "irfft"};

nb::handle python_provider;  // never released: arrays may be used during exit

void provide(const fft::Task& task) {
  const nb::gil_scoped_acquire gil;
  python_provider(kind_names[static_cast<std::size_t>(task.kind)], wrap(borrow(task.input)),
                  wrap(borrow(task.output)), task.axis, norm_names[static_cast<std::size_t>(task.norm)]);
}

}  // namespace

void bind_fft(nb::module_& module) {
  nb::module_ inner = module.def_submodule("fft");
  inner.def("set_provider", [](nb::object function) {
    python_provider = function.release();
    fft::set_provider(provide);
  });
  define(inner, "fft", fft::fft);
  define(inner, "ifft", fft::ifft);
  define(inner, "rfft", fft::rfft);
  define(inner, "irfft", fft::irfft);
  define(inner, "hfft", fft::hfft);
  define(inner, "ihfft", fft::ihfft);
  define(inner, "fftn", fft::fftn);
  define(inner, "ifftn", fft::ifftn);
  define(inner, "rfftn", fft::rfftn);
  define(inner, "irfftn", fft::irfftn);
  define(inner, "fftfreq", fft::fftfreq);
  define(inner, "rfftfreq", fft::rfftfreq);
  define(inner, "fftshift", fft::fftshift);
  define(inner, "ifftshift", fft::ifftshift);
}

}  // namespace fusible::python
