#include "convert.h"

namespace fusible::python {

void bind_manipulation(nb::module_& /*module*/) {}

}  // namespace fusible::python
