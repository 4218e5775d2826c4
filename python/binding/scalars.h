#pragma once

#include "convert.h"

// The hottest calls of a loop over elements. Each gives null, or false, if the call must take the general path.
namespace fusible::python {

/// A new reference to the result of a binary op on 0-d arrays and Python's floats and ints.
PyObject* quick_binary(Op op, PyObject* left, PyObject* right);

/// A new reference to `x[key]`, for an int on every axis.
PyObject* quick_get(const Array& x, PyObject* key);

bool quick_set(const Array& x, PyObject* key, PyObject* value);

}  // namespace fusible::python
