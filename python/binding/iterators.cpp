// Iteration over an array's rows, and the part of `x.flat` that steps through its elements.
#include <structmember.h>

#include "fronts.h"
#include "module.h"
#include "scalars.h"

namespace fusible::python {
namespace {

using nb::handle;

struct CursorObject {
  PyObject head;
  PyObject* base;
  Py_ssize_t index;
};

CursorObject& cursor_of(handle object) { return *reinterpret_cast<CursorObject*>(object.ptr()); }

// These references are never given up.
constinit PyTypeObject* rows_type = nullptr;
constinit PyTypeObject* flat_type = nullptr;

nb::object make_cursor(PyTypeObject* type, handle base) {
  nb::object cursor = checked(PyType_GenericAlloc(type, 0));
  cursor_of(cursor).base = base.inc_ref().ptr();
  return cursor;
}

PyObject* create_cursor(PyTypeObject* type, PyObject* given, PyObject* /*options*/) {
  return guarded([&] {
    if (PyTuple_Size(given) != 1 || held_array(PyTuple_GetItem(given, 0)) == nullptr)
      throw TypeError("an iterator is made from one Fusible array");
    return make_cursor(type, PyTuple_GetItem(given, 0));
  });
}

void destroy_cursor(PyObject* self) {
  const handle type = handle(self).type();
  Py_XDECREF(cursor_of(self).base);
  reinterpret_cast<freefunc>(PyType_GetSlot(Py_TYPE(self), Py_tp_free))(self);
  type.dec_ref();
}

// Null if it takes the general path.
nb::object quick_element(handle base, std::int64_t position) {
  const Array& x = array_in(base);
  ElementBytes value;
  return is_ndarray(base) && read_flat(x, position, value) ? make_numpy_scalar(&value, x.dtype()) : nb::object();
}

PyObject* next_row(PyObject* self) {
  CursorObject& cursor = cursor_of(self);
  const Array& x = array_in(cursor.base);
  if (x.ndim() == 0 || cursor.index >= x.shape()[0]) return nullptr;
  return guarded([&] {
    const Py_ssize_t row = cursor.index++;
    const nb::object element = x.ndim() == 1 ? quick_element(cursor.base, row) : nb::object();
    return element.is_valid() ? element : checked(PyObject_GetItem(cursor.base, nb::int_(row).ptr()));
  });
}

PyObject* rows_of(PyObject* self) {
  return guarded([&] {
    if (array_in(self).ndim() == 0) throw TypeError("iter: a 0-d array cannot be iterated over");
    if (PyObject_Size(self) < 0) throw nb::python_error();
    return make_cursor(rows_type, self);
  });
}

PyObject* rows_left(PyObject* self, PyObject* /*unused*/) {
  const Py_ssize_t length = PyObject_Size(cursor_of(self).base);
  return length < 0 ? nullptr : PyLong_FromSsize_t(std::max<Py_ssize_t>(length - cursor_of(self).index, 0));
}

PyObject* reduce_rows(PyObject* self, PyObject* /*unused*/) {
  return guarded([&] {
    const CursorObject& cursor = cursor_of(self);
    return nb::make_tuple(nb::module_::import_("itertools").attr("islice"),
                          nb::make_tuple(handle(cursor.base), cursor.index, nb::none()));
  });
}

PyObject* flat_item(PyObject* self, PyObject* key) {
  return guarded([&] {
    const Py_ssize_t position = PyLong_CheckExact(key) ? PyNumber_AsSsize_t(key, nullptr) : PY_SSIZE_T_MAX;
    const nb::object element = quick_element(cursor_of(self).base, position);
    return element.is_valid() ? element : handle(self).attr("_selected")(handle(key));
  });
}

PyObject* next_flat(PyObject* self) {
  CursorObject& cursor = cursor_of(self);
  return guarded([&] {
    if (cursor.index >= array_in(cursor.base).size()) return nb::object();
    const Py_ssize_t position = cursor.index++;
    const nb::object element = quick_element(cursor.base, position);
    return element.is_valid() ? element : handle(self).attr("_selected")(position);
  });
}

Py_ssize_t flat_length(PyObject* self) {
  const nb::object size = nb::steal(guarded([&] { return nb::int_(array_in(cursor_of(self).base).size()); }));
  return size.is_valid() ? PyLong_AsSsize_t(size.ptr()) : -1;
}

PyTypeObject* make_cursor_type(const char* name, std::vector<PyType_Slot> slots) {
  slots.insert(slots.end(), {slot(Py_tp_new, create_cursor), slot(Py_tp_dealloc, destroy_cursor),
                             slot(Py_tp_iter, PyObject_SelfIter), PyType_Slot{}});
  PyType_Spec spec{name, sizeof(CursorObject), 0, Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots.data()};
  return reinterpret_cast<PyTypeObject*>(checked(PyType_FromSpec(&spec)).release().ptr());
}

nb::object flat_of(handle self) {
  if (held_array(self) == nullptr) throw TypeError("expected a Fusible array");
  if (flat_type == nullptr) {
    nb::object type = nb::module_::import_("fusible.numpy._flatiter").attr("flatiter");
    flat_type = reinterpret_cast<PyTypeObject*>(type.release().ptr());
  }
  return make_cursor(flat_type, self);
}

}  // namespace

void add_iterator_slots(std::vector<PyType_Slot>& slots) { slots.push_back(slot(Py_tp_iter, rows_of)); }

void bind_iterators(nb::module_& inner) {
  static std::array methods{PyMethodDef{"__length_hint__", rows_left, METH_NOARGS, nullptr},
                            PyMethodDef{"__reduce__", reduce_rows, METH_NOARGS, nullptr}, PyMethodDef{}};
  static std::array members{PyMemberDef{"base", T_OBJECT, offsetof(CursorObject, base), READONLY, nullptr},
                            PyMemberDef{"index", T_PYSSIZET, offsetof(CursorObject, index), READONLY, nullptr},
                            PyMemberDef{}};
  rows_type =
      make_cursor_type("fusible.iterator", {slot(Py_tp_iternext, next_row), slot(Py_tp_methods, methods.data())});
  inner.attr("FlatCursor") = handle(make_cursor_type(
      "fusible._core.FlatCursor", {slot(Py_tp_iternext, next_flat), slot(Py_mp_subscript, flat_item),
                                   slot(Py_mp_length, flat_length), slot(Py_tp_members, members.data())}));
  inner.attr("flat_of") = nb::cpp_function(flat_of, nb::is_method());
}

}  // namespace fusible::python
