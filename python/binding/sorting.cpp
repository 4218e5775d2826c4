#include "convert.h"

namespace fusible::python {

void bind_sorting(nb::module_& /*module*/) {}

}  // namespace fusible::python
