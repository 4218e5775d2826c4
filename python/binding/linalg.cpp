#include "convert.h"

namespace fusible::python {

void bind_linalg(nb::module_& /*module*/) {}

}  // namespace fusible::python
