#pragma once

#include "fronts.h"
#include "ndarrays.h"

// The hottest calls of a loop over elements. Each gives null, or false, if the call must take the general path.
namespace fusible::python {

/// The object itself, or a scalar of ours in place of one of NumPy's.
nb::object own_operand(nb::handle object);

/// A new reference to the result of an op on 0-d arrays and Python's floats and ints.
PyObject* quick_unary(Op op, PyObject* x);
PyObject* quick_binary(Op op, PyObject* left, PyObject* right);

/// NumPy's scalar from an op on Python's floats and ints, and NumPy's float64 and int64.
nb::object quick_numbers(Op op, Objects operands);

/// Reads the element at a position in C order.
bool read_flat(const Array& x, std::int64_t position, ElementBytes& value);

/// A new reference to `self[key]`, for an integer on every axis.
PyObject* quick_get(PyObject* self, PyObject* key);

bool quick_set(const Array& x, PyObject* key, PyObject* value);

}  // namespace fusible::python
