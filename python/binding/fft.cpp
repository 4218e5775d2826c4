#include <nanobind/stl/string_view.h>

#include <fusible/fft.h>
#include "module.h"

// python/fusible/fft.py gives these their signatures.
namespace fusible::python {

using nb::handle;

namespace {

constexpr std::array norm_names{"backward", "ortho", "forward"};
constexpr std::array kind_names{"fft", "ifft", "rfft", "irfft"};

handle python_provider;  // never released: arrays may be used during exit

void provide(const fft::Task& task) {
  const nb::gil_scoped_acquire gil;
  python_provider(kind_names[static_cast<std::size_t>(task.kind)], wrap(borrow(task.input)),
                  wrap(borrow(task.output)), task.axis, norm_names[static_cast<std::size_t>(task.norm)]);
}

fft::Norm to_norm(const char* function, handle norm) {
  for (std::size_t i = 0; i < norm_names.size(); ++i) {
    if (nb::isinstance<nb::str>(norm) && norm.equal(nb::str(norm_names[i]))) return static_cast<fft::Norm>(i);
  }
  throw ValueError(std::string(function) + ": norm must be 'backward', 'ortho' or 'forward', not " +
                   nb::repr(norm).c_str());
}

}  // namespace

void bind_fft(nb::module_& module) {
  using std::pair;
  nb::module_ inner = module.def_submodule("fft");
  inner.def("set_provider", [](nb::object function) {
    python_provider = function.release();
    fft::set_provider(provide);
  });
  for (const auto& row : {pair("fft", &fft::fft), pair("ifft", &fft::ifft), pair("rfft", &fft::rfft),
                          pair("irfft", &fft::irfft), pair("hfft", &fft::hfft), pair("ihfft", &fft::ihfft)}) {
    const auto function = [row](handle x, handle n, handle axis, handle norm) {
      const auto [name, transform] = row;
      return wrap(
          transform(to_array(name, x), to_optional_integer(name, n), to_integer(name, axis), to_norm(name, norm)));
    };
    inner.def(row.first, function, nb::arg("x"), nb::arg("n").none(), nb::arg("axis"), nb::arg("norm").none());
  }
  for (const auto& row : {pair("fftn", &fft::fftn), pair("ifftn", &fft::ifftn), pair("rfftn", &fft::rfftn),
                          pair("irfftn", &fft::irfftn)}) {
    const auto function = [row](handle x, handle s, handle axes, handle norm) {
      const auto [name, transform] = row;
      return wrap(transform(to_array(name, x), to_axes(name, s).list(), to_axes(name, axes), to_norm(name, norm)));
    };
    inner.def(row.first, function, nb::arg("x"), nb::arg("s").none(), nb::arg("axes").none(),
              nb::arg("norm").none());
  }
  for (const auto& row : {pair("fftfreq", &fft::fftfreq), pair("rfftfreq", &fft::rfftfreq)}) {
    const auto function = [row](handle n, double d, handle dtype) {
      return wrap(
          row.second(to_integer(row.first, n), d, to_optional_dtype(row.first, dtype).value_or(DType::float64)));
    };
    inner.def(row.first, function, nb::arg("n"), nb::arg("d"), nb::arg("dtype").none());
  }
  for (const auto& row : {pair("fftshift", &fft::fftshift), pair("ifftshift", &fft::ifftshift)}) {
    const auto function = [row](handle x, handle axes) {
      return wrap(row.second(to_array(row.first, x), to_axes(row.first, axes)));
    };
    inner.def(row.first, function, nb::arg("x"), nb::arg("axes").none());
  }
}

}  // namespace fusible::python
