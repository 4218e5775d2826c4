#pragma once

#include <nanobind/ndarray.h>

#include "convert.h"

namespace fusible::python {

nb::dlpack::dtype dlpack_dtype(DType dtype);

void bind_dlpack(nb::module_& module);

}  // namespace fusible::python
