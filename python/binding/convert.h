#pragma once

#include <fusible/creation.h>
#include <fusible/detail/numpy_rules.h>
#include <fusible/detail/sharing.h>
#include <fusible/elementwise.h>
#include <fusible/runtime.h>

#include <fusible/detail/immovable.h>

#include "object.h"

// Python objects as the arguments and results of the C++ API. `function` names the caller in an error.
namespace fusible::python {

/// Looks up the Python types that conversions need.
void prepare_conversions(nb::module_& module);

/// Sets the Python error that matches a C++ one.
void set_python_error(const std::exception_ptr& error);

/// A new reference to what `body` gives, or null with Python's error set.
template <class Body>
PyObject* guarded(Body body) noexcept {
  try {
    return body().release().ptr();
  } catch (...) {
    set_python_error(std::current_exception());
    return nullptr;
  }
}

/// The result of a call into Python's C API, which is null after an error.
inline nb::object checked(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

template <class Pointer>
PyType_Slot slot(int id, Pointer pointer) {
  return {id, reinterpret_cast<void*>(pointer)};
}

/// The name of an elementwise op, or of matmul.
const char* name_of(Op op);

/// The op of that name, and how many operands it takes.
std::pair<Op, std::size_t> op_named(std::string_view name);

inline bool is_sequence(nb::handle object) { return PyList_Check(object.ptr()) || PyTuple_Check(object.ptr()); }

nb::tuple to_tuple(std::span<PyObject* const> objects);

nb::object wrap(const Scalar& scalar);
nb::object wrap(DType dtype);
nb::tuple wrap(const Shape& shape);
nb::tuple wrap_all(std::vector<Array> arrays);

/// Whether this is an Array, a float or an int, as nearly every operand of the standard's front is.
inline bool is_usual(nb::handle object) {
  return Py_TYPE(object.ptr()) == array_type || PyFloat_CheckExact(object.ptr()) || PyLong_CheckExact(object.ptr());
}

/// Whether this is an array of ours, a number of Python's, or an array or scalar of NumPy's with a dtype of ours.
/// No subclass is, since it may have habits of its own.
bool is_plain_operand(nb::handle object);

/// Whether operators take this: a plain operand, a list or a tuple.
inline bool is_operand(nb::handle object) {
  return is_plain_operand(object) || PyList_CheckExact(object.ptr()) || PyTuple_CheckExact(object.ptr());
}

/// An operand, and the array that had to be made for it, if any. A large array of NumPy's is read where it lies.
class Argument : detail::Immovable {
 public:
  /// A list or tuple is read as `dtype`, if that is given.
  Argument(const char* function, nb::handle object, std::optional<DType> dtype = {});

  const Operand& operand() const { return operand_; }
  operator const Operand&() const { return operand_; }

  /// The operand as an array, even if it is a scalar.
  Array array() const { return operand_.array() != nullptr ? *operand_.array() : full({}, operand_); }

 private:
  nb::object made_;
  Operand operand_ = false;
};

inline Array to_array(const char* function, nb::handle object) { return Argument(function, object).array(); }
std::vector<Array> to_arrays(const char* function, nb::handle sequence,
                             Array (*convert)(const char*, nb::handle) = to_array);

/// An array to take a view of. A write through the view must not change a scalar, so that gives a copy.
inline Array viewable(const Array& x) { return x.is_scalar() ? full({}, x) : x; }

/// `x`, which may be a view of `object`, or a copy if that would share another library's memory.
Array unshared(Array x, nb::handle object);

inline Array to_unshared(const char* function, nb::handle object) {
  return unshared(to_array(function, object), object);
}
inline Array to_viewable(const char* function, nb::handle object) {
  return viewable(to_unshared(function, object));
}

/// A Python number, or the value of a 0-d array or NumPy scalar.
Scalar to_scalar(const char* function, nb::handle object);
DType to_dtype(const char* function, nb::handle object);
std::int64_t to_integer(const char* function, nb::handle object);
double to_double(const char* function, nb::handle object);

/// The position of a string among `names`, which are those of an enum in order.
std::size_t to_choice(const char* function, const char* parameter, nb::handle object,
                      std::span<const char* const> names);

/// The number of a diagonal. It may be of any size, since all those outside a matrix are alike.
std::int64_t to_offset(const char* function, nb::handle object);

/// An integer, or the name of a symbolic extent.
std::int64_t to_extent(const char* function, nb::handle object);

/// One of those, or a sequence of them.
Dims to_dims(const char* function, nb::handle object);
Axes to_axes(const char* function, nb::handle object);

/// An array of indices. As in NumPy, an empty list or tuple holds integers.
Array to_indices(const char* function, nb::handle object);

/// The index in `x[key]`, written into `room`, or nothing if it has an array in it or is too long for that.
std::optional<std::span<const Index>> to_basic_index(nb::handle key, std::span<Index> room);
Selectors to_selectors(nb::handle key);
/// Whether a part of the key is a 0-d array of integers that does not stand for a scalar, as a traced one does.
bool has_0d_index_array(nb::handle key);

}  // namespace fusible::python
