#include "convert.h"

namespace fusible::python {

void bind_fft(nb::module_& /*module*/) {}

}  // namespace fusible::python
