// The attributes and number protocols of Array that loops call most, or that change a handle in place. The others
// are in _methods.py.
#include <nanobind/stl/string.h>

#include <numeric>

#include <fusible/strides.h>
#include "fronts.h"
#include "module.h"

namespace fusible::python {
namespace {

using nb::handle;

const Array& to_self(handle self) {
  const Array* array = held_array(self);
  if (array == nullptr) throw TypeError("expected a Fusible array");
  return *array;
}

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

nb::object to_int(const Array& x) {
  const bool has_gradient = x.is_traced() && detail::is_inexact(x.dtype());
  return checked(PyNumber_Long(number("int", has_gradient ? trunc(x) : x).ptr()));
}

nb::object to_float(const Array& x) { return checked(PyNumber_Float(number("float", x).ptr())); }

nb::object to_position(const Array& x) {
  if (x.dtype() == DType::boolean || detail::is_inexact(x.dtype()))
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

Array transposed(const Array& x) {
  Dims axes = x.shape();
  std::iota(axes.begin(), axes.end(), 0);
  std::reverse(axes.begin(), axes.end());
  return x.is_scalar() ? permute_dims(viewable(x), axes) : permute_dims(x, axes);
}

nb::object reversed_axes(handle self) {
  const Array& x = to_self(self);
  if (!is_ndarray(self)) return wrap(transposed(x));
  if (x.is_scalar()) return nb::borrow(self);
  nb::object view = wrap([&] { return transposed(x); }, ndarray_type);
  if (detail::are_views_of_one_array(fields_of(view).array, x)) set_base(view, self);
  return view;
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

// The getter of `real` or `imag`. It tells `get` whether the array is a temporary whose elements nothing else can
// see. From 3.14 on, Python's stack borrows references, so their count no longer says that.
nb::object part_getter(const nb::object& get, bool is_imaginary) {
  return nb::cpp_function([get, is_imaginary](handle self) {
    const bool is_temporary = Py_REFCNT(self.ptr()) == 1 && Py_Version < 0x030E0000;
    const bool is_private = is_temporary && !is_aliased(to_self(self));
    const nb::object shared =
        !is_private && Py_TYPE(self.ptr()) == ndarray_type ? shared_part(self, is_imaginary) : nb::object();
    return shared.is_valid() ? shared : get(self, is_private);
  });
}

// `function` as a type slot that returns a Result, which is null or -1 after an error.
template <class Result, auto function>
PyType_Slot number_slot(int id) {
  const auto call = [](PyObject* self) noexcept -> Result {
    constexpr bool gives_object = std::is_pointer_v<Result>;
    try {
      const Array* array = &array_in(self);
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
  return slot(id, +call);
}

}  // namespace

void add_number_slots(std::vector<PyType_Slot>& slots) {
  slots.insert(slots.end(),
               {number_slot<int, truth>(Py_nb_bool), number_slot<PyObject*, to_int>(Py_nb_int),
                number_slot<PyObject*, to_float>(Py_nb_float), number_slot<PyObject*, to_position>(Py_nb_index),
                number_slot<Py_ssize_t, length>(Py_mp_length), number_slot<Py_ssize_t, length>(Py_sq_length)});
}

void bind_attributes(nb::module_& module) {
  ArrayClass::def_property(
      "dtype", [](const Array& x) { return wrap(x.dtype()); }, "The type of the elements, as a numpy.dtype.");
  ArrayClass::def_property("ndim", [](const Array& x) { return x.ndim(); }, "The number of axes.");
  ArrayClass::def_property("size", [](const Array& x) { return x.size(); }, "The number of elements.");
  ArrayClass::def_property(
      "device", [](const Array& x) { return x.device().name(); }, "The name of the array's device.");
  ArrayClass::def_property(
      "shape", [](const Array& x) { return wrap(x.shape()); },
      "The extent of each axis. Setting it reshapes this handle in place.", nb::cpp_function(set_shape));
  ArrayClass::def_property("T", reversed_axes, "A view with the axes reversed.");

  module.def("copy", [](const Array& x) { return x.copy(); });
  module.def("item", [](const Array& x) { return wrap(x.item()); });
  module.def("number", number);
  module.def("is_scalar", [](const Array& x) { return x.is_scalar(); });
  module.def("is_writable", is_writable);
  module.def("is_aliased", is_aliased);
  module.def("is_contiguous", detail::is_contiguous);
  module.def("is_only_fortran",
             [](const Array& x) { return !detail::is_contiguous(x) && detail::is_contiguous(transposed(x)); });
  module.def("part_getter", part_getter);
  module.def("strides", [](const Array& x) {
    nb::list steps;
    for (const std::int64_t step : strides(x)) steps.append(step * itemsize(x.dtype()));
    return nb::tuple(steps);
  });
}

}  // namespace fusible::python
