#include "convert.h"

namespace fusible::python {

void bind_indexing(nb::module_& /*module*/) {}

}  // namespace fusible::python
