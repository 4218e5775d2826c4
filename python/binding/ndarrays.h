#pragma once

#include <fusible/detail/loops.h>
#include <fusible/detail/sharing.h>
#include "object.h"

// NumPy's own arrays and scalars. Only ndarrays.cpp sees NumPy's C API.
namespace fusible::python {

/// Room for one element of any dtype.
struct alignas(16) ElementBytes {
  std::array<std::byte, 16> bytes;
};

/// Where the elements of any array of NumPy's lie, in bytes. It holds while the array is left alone.
struct Elements {
  std::intptr_t address;
  std::span<const std::int64_t> shape;
  std::span<const std::int64_t> strides;
  std::int64_t size;
  std::int64_t itemsize;
  char kind;           ///< NumPy's letter
  bool is_contiguous;  ///< in C's order or Fortran's
};

void import_numpy();

nb::handle numpy_array_type();

/// NumPy's own dtypes are the first so many of ours. Its arrays of bfloat16, from ml_dtypes, are never plain.
inline constexpr int numpy_dtype_count = static_cast<int>(DType::bfloat16);

/// For bfloat16 it imports ml_dtypes, and throws if that is missing.
nb::handle numpy_dtype(DType dtype);

/// `fusible.bfloat16`, which needs no other package.
nb::handle bfloat16_object();

/// Whether this is an array of NumPy's, or of a subclass.
bool is_numpy_array(nb::handle object);
bool is_numpy_subclass(nb::handle object);
bool is_numpy_scalar(nb::handle object);
bool is_numpy_dtype(nb::handle object);

/// Whether this is a NumPy array of no subclass, with a dtype and a number of axes that Fusible has.
bool is_plain_numpy_array(nb::handle object);

/// Whether NumPy's results from this array of its own are in C order.
bool is_c_ordered(nb::handle ndarray);

Elements elements_of(nb::handle ndarray);

/// The memory of a plain array, unless it is unaligned or is not strided by whole elements.
std::optional<Memory> memory_of(nb::handle ndarray, bool has_owner = true);

DType dtype_of_plain(nb::handle ndarray);

/// The dtype that an object names, if that is one of ours and finding it runs no Python.
std::optional<DType> quick_dtype(nb::handle object);

/// Whether this is a plain array in C order, whose memory only the caller can reach.
bool is_fresh(nb::handle ndarray);

/// Null if it has none.
nb::handle base_of_numpy_array(nb::handle ndarray);

/// A NumPy array over the memory of a loan. Afterwards it goes to `end_view`, which keeps it for the next call, or
/// else extends the loan if something still holds it.
nb::object begin_view(const detail::Loan& loan);
void end_view(nb::object view, const detail::Loan& loan) noexcept;

/// The NumPy array that `x` borrows from, while other code can reach its memory, or None.
nb::object lender_of(const Array& x);

nb::object view_as_numpy(Memory memory);

/// A NumPy array that owns `memory` as if NumPy had allocated it, so it has no base and can be resized.
nb::object give_to_numpy(Memory memory);

/// A view of `base`, as a subscript would give it.
nb::object numpy_view(nb::handle base, const Elements& elements);

/// A new array with a copy of elements that are in C order.
nb::object new_numpy_array(DType dtype, std::span<const std::int64_t> shape, const void* elements);

/// The dtype of an array that is of no subclass and aligned, if its scalars have the very class of one of ours.
std::optional<DType> exact_dtype(nb::handle object);

/// Whether it can be written, and with no warning.
bool is_writable_numpy_array(nb::handle ndarray);

/// Whether each axis steps over all that the axes with shorter steps reach.
bool has_distinct_elements(const Elements& x);

/// The inner loop at a place in the ufunc's `types`, which has these dtypes.
detail::loops::Ufunc loop_of_ufunc(nb::handle ufunc, int place, std::vector<DType> dtypes);
detail::loops::Routines routines_of(DType dtype);

/// The dtype of a NumPy scalar, if the object is one and that is a dtype of ours.
std::optional<DType> numpy_scalar_dtype(nb::handle object);

/// Where the value of such a scalar lies.
const void* numpy_scalar_value(nb::handle scalar);

nb::object make_numpy_scalar(const void* value, DType dtype);

}  // namespace fusible::python
