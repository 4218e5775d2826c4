#pragma once

#include <fusible/memory.h>
#include "object.h"

// NumPy's own arrays and scalars. Only ndarrays.cpp sees NumPy's C API.
namespace fusible::python {

/// Room for one element of any dtype.
struct alignas(16) ElementBytes {
  std::array<std::byte, 16> bytes;
};

void import_numpy();

nb::handle numpy_array_type();
nb::handle numpy_dtype(DType dtype);

/// Whether this is an array of NumPy's, or of a subclass.
bool is_numpy_array(nb::handle object);
bool is_numpy_subclass(nb::handle object);
bool is_numpy_scalar(nb::handle object);

/// Whether this is a NumPy array of no subclass, with a dtype and a number of axes that Fusible has.
bool is_plain_numpy_array(nb::handle object);

/// Whether NumPy's results from this array of its own are in C order.
bool is_c_ordered(nb::handle ndarray);

/// The memory of a plain array, unless it is unaligned or is not strided by whole elements.
std::optional<Memory> memory_of(nb::handle ndarray);

/// The NumPy array that `x` borrows from, while other code can reach its memory, or None.
nb::object lender_of(const Array& x);

nb::object view_as_numpy(Memory memory);

/// The dtype of a NumPy scalar, if the object is one and that is a dtype of ours.
std::optional<DType> numpy_scalar_dtype(nb::handle object);

/// Where the value of such a scalar lies.
const void* numpy_scalar_value(nb::handle scalar);

nb::object make_numpy_scalar(const void* value, DType dtype);

}  // namespace fusible::python
