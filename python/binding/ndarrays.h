#pragma once

#include "convert.h"

// The memory of NumPy's arrays.
namespace fusible::python {

/// The array must be native, aligned and strided by whole elements.
Memory memory_of(nb::handle ndarray);

/// A copy, made with no Python code, if the array has axes and is aligned. Its dtype must be one of ours.
std::optional<Array> try_copy(nb::handle ndarray);

}  // namespace fusible::python
