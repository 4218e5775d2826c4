#pragma once

#include "convert.h"

namespace fusible::python {

/// Evenly nested lists or tuples of floats, ints and float64 or int64 scalars, as NumPy would read them.
/// Anything else gives nothing, and is left to NumPy.
std::optional<Array> from_plain_list(nb::handle object, bool as_floats = false);

}  // namespace fusible::python
