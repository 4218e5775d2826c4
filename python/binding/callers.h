#pragma once

#include "object.h"

// Some libraries give another meaning to what is not NumPy's array. pandas reads a mask as positions and writes
// other cells for `df.iloc[i, j] = v`, and scipy.ndimage ignores an `output`. So to their code, ours pass for
// NumPy's. They do not to other code, which may hand what passes `isinstance` to C code that reads it as if it were
// one.
namespace fusible::python {

/// The name of the module whose Python code is running, or "".
std::string_view calling_module();

/// What `x.__class__` gives, which `isinstance` believes.
nb::handle claimed_class(nb::handle x);

}  // namespace fusible::python
