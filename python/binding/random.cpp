#include "convert.h"

namespace fusible::python {

void bind_random(nb::module_& /*module*/) {}

}  // namespace fusible::python
