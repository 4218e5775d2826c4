#include "define.h"
#include "module.h"

namespace fusible::python {

void bind_fft(nb::module_& module) {
  nb::module_ inner = module.def_submodule("fft");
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
