#pragma once

#include <fusible/array.h>
#include <nanobind/nanobind.h>

// The Python object around an Array, and its three classes. They are not nanobind's, since `ndarray` needs a
// metaclass, and a result changes class in place.
namespace fusible::python {

namespace nb = nanobind;

struct ArrayObject {
  PyObject head;
  PyObject* weak_references;
  PyObject* base;  ///< the array that this is a view of, if that is known
  Array array;
};

/// These references are never given up, so they stay valid while the interpreter exits.
inline constinit PyTypeObject* array_type = nullptr;
inline constinit PyTypeObject* ndarray_type = nullptr;
inline constinit PyTypeObject* lazy_scalar_type = nullptr;  ///< stands for NumPy's scalar when traced or on a GPU

/// The row that `x[i]` gave last, for as long as it lives.
struct Row {
  PyObject* object = nullptr;
  Py_ssize_t position = 0;
};
inline constinit Row last_row;

/// Makes the classes. `slots` are those of Array.
void make_array_types(nb::module_& module, std::vector<PyType_Slot> slots);

/// Whether this is an array of `fusible.numpy`.
inline bool is_ndarray(nb::handle object) {
  return Py_TYPE(object.ptr()) == ndarray_type || Py_TYPE(object.ptr()) == lazy_scalar_type;
}

inline ArrayObject& fields_of(nb::handle array) { return *reinterpret_cast<ArrayObject*>(array.ptr()); }

/// While `compile` traces a function, each array that it captures stands for a traced argument, on that thread
/// alone. This counts such traces on all threads.
inline constinit int substitutions = 0;
[[gnu::cold]] Array& substitute_for(nb::handle array);

/// The array that an object of one of the three classes stands for.
inline Array& array_in(nb::handle array) {
  return substitutions > 0 ? substitute_for(array) : fields_of(array).array;
}

/// The array inside a Python object, or null if the object is something else.
inline Array* held_array(nb::handle object) {
  return Py_TYPE(object.ptr()) == array_type || is_ndarray(object) ? &array_in(object) : nullptr;
}

/// The array that a function returns, constructed inside its Python object.
template <std::invocable Make>
nb::object wrap(Make make, PyTypeObject* type = array_type) {
  std::unique_ptr<ArrayObject, void (*)(void*)> object(
      static_cast<ArrayObject*>(PyObject_Malloc(sizeof(ArrayObject))), PyObject_Free);
  if (!object) throw std::bad_alloc();
  new (&object->array) Array(make());
  object->weak_references = object->base = nullptr;
  return nb::steal(PyObject_Init(&object.release()->head, type));
}

nb::object wrap(Array&& array);

/// Adds methods and properties to Array, as `nb::class_` would.
class ArrayClass {
 public:
  template <class Function, class... Extra>
  static void def(const char* name, Function function, const Extra&... extra) {
    nb::cpp_function_def(std::move(function), nb::scope(type()), nb::name(name), nb::is_method(), extra...);
  }

  template <class Get>
  static void def_property(const char* name, Get get, const char* doc, nb::handle set = nb::none()) {
    const nb::handle property(&PyProperty_Type);
    type().attr(name) = property(nb::cpp_function(get, nb::is_method(), doc), set, nb::none(), doc);
  }

 private:
  static nb::handle type() { return array_type; }
};

}  // namespace fusible::python

// NOLINTBEGIN(readability-identifier-naming): nanobind chooses these names
template <>
struct nanobind::detail::type_caster<fusible::Array> {
  using Value = fusible::Array;
  static constexpr auto Name = const_name("fusible.Array");
  template <class T>
  using Cast = precise_cast_t<T>;

  template <class T>
  static constexpr bool can_cast() {
    return true;
  }

  bool from_python(handle object, std::uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    array = fusible::python::held_array(object);
    return array != nullptr;
  }

  static handle from_cpp(Value value, rv_policy /*policy*/, cleanup_list* /*cleanup*/) noexcept {
    try {
      return fusible::python::wrap(std::move(value)).release();
    } catch (const std::bad_alloc&) {
      return PyErr_NoMemory();
    }
  }

  explicit operator Value*() const { return array; }
  explicit operator Value&() const { return *array; }

  Value* array = nullptr;
};
// NOLINTEND(readability-identifier-naming)
