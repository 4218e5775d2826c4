#include "convert.h"

namespace fusible::python {

void bind_devices(nb::module_& /*module*/) {}

}  // namespace fusible::python
