// The attributes and number protocols of Array that loops call most, or that change a handle in place. The others
// are in _methods.py.
#include <algorithm>
#include <numeric>

#include <fusible/strides.h>
#include <fusible/views.h>
#include "module.h"

namespace fusible::python {
namespace {

using nb::handle;

std::string shape_text(const Array& x) { return nb::repr(wrap(x.shape())).c_str(); }

nb::object number(const char* function, const Array& x) {
  if (x.ndim() != 0)
    throw TypeError(function + (": only a 0-d array is a number, and this has shape " + shape_text(x)));
  return wrap(x.item());
}

// A truth value or a whole number has no gradient to lose.
bool truth(const Array& x) {
  if (x.size() != 1)
    throw ValueError("bool: the truth of an array of shape " + shape_text(x) + " is ambiguous; use any() or all()");
  const auto is_true = []<class T>(const T& value) {
    if constexpr (std::is_same_v<T, BigInteger>) {
      return true;
    } else {
      return value != T();
    }
  };
  return std::visit(is_true, (x.is_traced() ? not_equal(x, 0).item() : x.item()).value());
}

nb::object converted(PyObject* (*convert)(PyObject*), const nb::object& value) {
  PyObject* result = convert(value.ptr());
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

nb::object to_int(const Array& x) {
  const bool has_gradient = x.is_traced() && x.dtype() >= DType::float16;
  return converted(PyNumber_Long, has_gradient ? number("int", trunc(x)) : number("int", x));
}

nb::object to_float(const Array& x) { return converted(PyNumber_Float, number("float", x)); }

nb::object to_position(const Array& x) {
  if (x.dtype() == DType::boolean || x.dtype() >= DType::float16)
    throw TypeError("index: an array of " + std::string(name(x.dtype())) + " is not an integer");
  return number("index", x);
}

std::int64_t length(const Array& x) {
  if (x.ndim() == 0) throw TypeError("len: a 0-d array has no length");
  if (x.shape()[0] < 0) {
    throw TypeError("len: the length of a traced array of shape " + shape_text(x) +
                    " is not a number; loop with scan");
  }
  return x.shape()[0];
}

nb::object reversed_axes(const Array& x) {
  Dims axes = x.shape();
  std::iota(axes.begin(), axes.end(), 0);
  std::reverse(axes.begin(), axes.end());
  return wrap(permute_dims(viewable(x), axes));
}

void set_shape(Array& x, handle shape) {
  if (x.is_scalar()) throw nb::attribute_error("shape: that of a scalar cannot be set");
  const Dims dims = to_dims("shape", shape);
  reshape(x, dims);  // a wrong size is a ValueError, as in NumPy
  try {
    x = reshape(x, dims, false);
  } catch (const ValueError&) {
    throw nb::attribute_error("shape: this view cannot take that shape without a copy; use reshape");
  }
}

// A getter that also tells `get` whether the array is a temporary whose elements nothing else can see. From 3.14
// on, Python's stack borrows references, so their count no longer says that.
nb::object with_privacy(const nb::object& get) {
  return nb::cpp_function([get](handle self) {
    const bool is_temporary = Py_REFCNT(self.ptr()) == 1 && Py_Version < 0x030E0000;
    return get(self, is_temporary && !is_aliased(nb::cast<const Array&>(self)));
  });
}

// `function` as a type slot that returns a Result, which is null or -1 after an error.
template <class Result, auto function>
PyType_Slot slot(int id) {
  const auto call = [](PyObject* self) noexcept -> Result {
    constexpr bool gives_object = std::is_pointer_v<Result>;
    try {
      const Array* array = held_array(self);
      if (array == nullptr) throw TypeError("Array: this one was never initialised");
      if constexpr (gives_object) {
        return function(*array).release().ptr();
      } else {
        return function(*array);
      }
    } catch (...) {
      set_python_error(std::current_exception());
      if constexpr (gives_object) {
        return nullptr;
      } else {
        return -1;
      }
    }
  };
  return {id, reinterpret_cast<void*>(+call)};
}

}  // namespace

void add_number_slots(std::vector<PyType_Slot>& slots) {
  slots.insert(slots.end(), {slot<int, truth>(Py_nb_bool), slot<PyObject*, to_int>(Py_nb_int),
                             slot<PyObject*, to_float>(Py_nb_float), slot<PyObject*, to_position>(Py_nb_index),
                             slot<Py_ssize_t, length>(Py_mp_length), slot<Py_ssize_t, length>(Py_sq_length)});
}

void bind_attributes(nb::module_& module, nb::class_<Array>& array) {
  array.def(
      "__init__",
      [](Array* self, handle shape, handle dtype) {
        new (self) Array(zeros(to_dims("ndarray", shape), to_dtype("ndarray", dtype)));
      },
      nb::arg("shape"), nb::arg("dtype") = nb::none(),
      "An array whose values are not specified, as numpy.ndarray makes. It is float64 by default.");
  array.def_prop_rw(
      "shape", [](const Array& x) { return wrap(x.shape()); }, set_shape,
      "The extent of each axis. Setting it reshapes this handle in place.");
  array.def_prop_ro("T", reversed_axes, "A view with the axes reversed.");

  module.def("number", number);
  module.def("is_scalar", &Array::is_scalar);
  module.def("is_writable", is_writable);
  module.def("with_privacy", with_privacy);
  module.def("strides", [](const Array& x) {
    nb::list steps;
    for (const std::int64_t step : strides(x)) steps.append(step * itemsize(x.dtype()));
    return nb::tuple(steps);
  });
  module.def("make_read_only", [](Array& x) { x = broadcast_to(x, x.shape()); });
}

}  // namespace fusible::python
