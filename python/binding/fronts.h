#pragma once

#include "convert.h"

// The two fronts. Functions compute on Arrays, and what they give is then presented as the caller's front has it.
// What neither understands goes to python/fusible/_handover.py.
namespace fusible::python {

using Objects = std::span<PyObject* const>;

/// A call as Python passes it: the values of the keywords follow the positional arguments.
struct Arguments {
  Objects objects;
  PyObject* keywords = nullptr;

  static Arguments of(PyObject* const* objects, Py_ssize_t positional, PyObject* keywords) {
    return {{objects, static_cast<std::size_t>(positional) + count_of(keywords)}, keywords};
  }

  std::size_t positional() const { return objects.size() - count_of(keywords); }

  nb::object pass_to(nb::handle function) const {
    return checked(PyObject_Vectorcall(function.ptr(), objects.data(), positional(), keywords));
  }

  nb::tuple as_tuple() const { return to_tuple(objects.first(positional())); }

  nb::dict options() const {
    nb::dict options;
    for (Py_ssize_t i = 0; const nb::handle value : objects.subspan(positional()))
      options[PyTuple_GetItem(keywords, i++)] = value;
    return options;
  }

 private:
  static std::size_t count_of(PyObject* keywords) { return keywords != nullptr ? PyTuple_Size(keywords) : 0; }
};

enum class Front : std::uint8_t {
  standard,  ///< an Array becomes an ndarray if an argument is one, but a scalar stays lazy
  numpy,     ///< an Array becomes an ndarray, or NumPy's scalar
};

/// Whether one of these is an ndarray, or is a list or tuple that holds one.
bool has_ndarray(Objects objects);

/// `result` with each Array in it, or in its lists and tuples, as an ndarray. A view of an argument gets its base.
nb::object as_ndarrays(nb::object result, Objects arguments, Front front = Front::numpy);

/// A scalar as `fusible.numpy` gives it.
nb::object as_numpy_scalar(nb::object scalar);

/// The array that a function returns, as `fusible.numpy` gives it.
template <std::invocable Make>
nb::object wrap_for_numpy(Make make) {
  nb::object result = wrap(make, ndarray_type);
  return fields_of(result).array.is_scalar() ? as_numpy_scalar(std::move(result)) : result;
}

/// Makes `of`, or its own base, the base of `view`.
void set_base(nb::handle view, nb::handle of);

/// `x.real` or `x.imag` of an ndarray, where that is itself or a view through shared memory, and otherwise null.
nb::object shared_part(nb::handle x, bool is_imaginary);

/// What a function of the standard's front gives for these arguments.
inline nb::object like_arguments(nb::object result, Objects arguments) {
  return has_ndarray(arguments) ? as_ndarrays(std::move(result), arguments, Front::standard) : result;
}

/// Whether `errstate` or `seterr` has asked to hear of floating-point errors.
bool is_strict();

/// A function of _handover.py.
nb::object handover(const char* name);

/// Gives what `attempt` gives, which may be null. If that raises an Exception, it gives what `recover` makes of
/// that, or raises it if that is the error itself.
template <class Attempt, class Recover>
nb::object or_else(Attempt attempt, Recover recover) {
  PyObject* given = guarded(attempt);
  if (given != nullptr || PyErr_Occurred() == nullptr) return nb::steal(given);
  if (PyErr_ExceptionMatches(PyExc_Exception) == 0) throw nb::python_error();
  nb::python_error error;
  nb::object result = recover(error.value());
  if (!result.is(error.value())) return result;
  error.restore();
  throw nb::python_error();
}

}  // namespace fusible::python
