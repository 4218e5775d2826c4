#pragma once

#include <fusible/creation.h>
#include <fusible/elementwise.h>
#include <nanobind/nanobind.h>

#include <fusible/indexing.h>
#include <optional>

// Python objects as the arguments and results of the C++ API. `function` names the caller in an error.
namespace fusible::python {

namespace nb = nanobind;

/// Looks up the Python types that conversions need. Call it once the Array class is bound.
void prepare_conversions(nb::module_& module);

/// The Array class, once conversions are prepared.
inline constinit PyTypeObject* array_type = nullptr;

/// The array inside a Python object, or null if the object is something else.
inline Array* held_array(nb::handle object) {
  return Py_TYPE(object.ptr()) == array_type && nb::inst_ready(object) ? nb::inst_ptr<Array>(object) : nullptr;
}

/// Whether this is an Array, a float or an int, as nearly every operand is.
inline bool is_usual(nb::handle object) {
  return Py_TYPE(object.ptr()) == array_type || PyFloat_CheckExact(object.ptr()) || PyLong_CheckExact(object.ptr());
}

/// The dtype of a NumPy scalar, if the object is one and that is a dtype of ours.
std::optional<DType> numpy_scalar_dtype(nb::handle object);

/// The array that a function returns, constructed inside its Python object.
template <std::invocable Make>
nb::object wrap(Make make) {
  nb::object object = nb::inst_alloc(reinterpret_cast<PyObject*>(array_type));
  new (nb::inst_ptr<Array>(object)) Array(make());
  nb::inst_mark_ready(object);
  return object;
}

nb::object wrap(Array&& array);
nb::object wrap(const Scalar& scalar);
nb::object wrap(DType dtype);
nb::tuple wrap(const Shape& shape);
nb::tuple wrap_all(std::vector<Array> arrays);

/// Whether operators take this: an array of ours or of NumPy's, a number, a list or a tuple.
bool is_operand(nb::handle object);

/// An operand, and the array that had to be made for it, if any.
class Argument {
 public:
  /// A list or tuple is read as `dtype`, if that is given.
  Argument(const char* function, nb::handle object, std::optional<DType> dtype = {});
  Argument(const Argument&) = delete;
  Argument& operator=(const Argument&) = delete;
  ~Argument() = default;

  const Operand& operand() const { return operand_; }

  /// The operand as an array, even if it is a scalar.
  Array array() const { return operand_.array() != nullptr ? *operand_.array() : full({}, operand_); }

 private:
  nb::object made_;
  Operand operand_ = false;
};

inline Array to_array(const char* function, nb::handle object) { return Argument(function, object).array(); }

/// An array to take a view of. A write through the view must not change a scalar, so that gives a copy.
inline Array viewable(const Array& x) { return x.is_scalar() ? full({}, x) : x; }
inline Array to_viewable(const char* function, nb::handle object) { return viewable(to_array(function, object)); }

/// A Python number, or the value of a 0-d array or NumPy scalar.
Scalar to_scalar(const char* function, nb::handle object);
DType to_dtype(const char* function, nb::handle object);
std::optional<DType> to_optional_dtype(const char* function, nb::handle object);
std::int64_t to_integer(const char* function, nb::handle object);
std::optional<std::int64_t> to_optional_integer(const char* function, nb::handle object);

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

/// Sets the Python error that matches a C++ one.
void set_python_error(const std::exception_ptr& error);

}  // namespace fusible::python
