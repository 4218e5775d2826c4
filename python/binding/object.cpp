#include "object.h"

#include <structmember.h>

#include "callers.h"
#include "convert.h"
#include "ndarrays.h"

namespace fusible::python {
namespace {

void destroy(PyObject* self) {
  ArrayObject& object = fields_of(self);
  if (last_row.object == self) last_row = {};
  if (object.weak_references != nullptr) PyObject_ClearWeakRefs(self);
  std::destroy_at(&object.array);
  Py_XDECREF(object.base);
  PyTypeObject* type = Py_TYPE(self);
  PyObject_Free(self);
  Py_DECREF(reinterpret_cast<PyObject*>(type));
}

PyObject* create(PyTypeObject* /*type*/, PyObject* arguments, PyObject* options) {
  return guarded([&] {
    const nb::object make = nb::module_::import_("fusible._creation").attr("new_array");
    return checked(PyObject_Call(make.ptr(), arguments, options));
  });
}

// NumPy answers the request, and its array keeps the memory shared until the buffer is released.
int get_buffer(PyObject* self, Py_buffer* buffer, int flags) {
  buffer->obj = nullptr;
  const nb::object view = nb::steal(guarded([&] {
    const Array& x = *held_array(self);
    if (x.is_scalar() || x.device() != Device()) {
      PyErr_SetString(PyExc_BufferError, "buffer: a scalar, or an array on a GPU, has none; use numpy.asarray");
      throw nb::python_error();
    }
    return view_as_numpy(share(x));
  }));
  return view.is_valid() ? PyObject_GetBuffer(view.ptr(), buffer, flags) : -1;
}

PyObject* get_class(PyObject* self, void* /*closure*/) {
  return guarded([&] { return nb::borrow(claimed_class(self)); });
}

PyTypeObject* make_type(const char* name, std::vector<PyType_Slot> slots, PyTypeObject* base, int size) {
  slots.push_back({0, nullptr});
  PyType_Spec spec{name, size, 0, Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots.data()};
  return reinterpret_cast<PyTypeObject*>(
      checked(PyType_FromSpecWithBases(&spec, reinterpret_cast<PyObject*>(base))).release().ptr());
}

// ---- the base of ndarray's metaclass, which looks in a table before it looks in the class

constinit PyObject* class_attributes = nullptr;

PyObject* get_class_attribute(PyObject* type, PyObject* name) {
  if (PyObject* found = PyDict_GetItem(class_attributes, name)) return Py_NewRef(found);
  static const auto usual = reinterpret_cast<getattrofunc>(PyType_GetSlot(&PyType_Type, Py_tp_getattro));
  return usual(type, name);
}

void set_metaclass(nb::handle metaclass) {
  for (PyTypeObject* type : {ndarray_type, lazy_scalar_type})
    Py_SET_TYPE(reinterpret_cast<PyObject*>(type), reinterpret_cast<PyTypeObject*>(metaclass.inc_ref().ptr()));
}

}  // namespace

void make_array_types(nb::module_& module, std::vector<PyType_Slot> slots) {
  static std::array members{
      PyMemberDef{"__weaklistoffset__", T_PYSSIZET, offsetof(ArrayObject, weak_references), READONLY, nullptr},
      PyMemberDef{}};
  static std::array attributes{PyGetSetDef{"__class__", get_class, nullptr, nullptr, nullptr}, PyGetSetDef{}};
  const PyType_Slot destructor = slot(Py_tp_dealloc, destroy);
  slots.insert(slots.end(), {destructor, slot(Py_tp_new, create), slot(Py_bf_getbuffer, get_buffer),
                             slot(Py_tp_members, members.data()), slot(Py_tp_getset, attributes.data())});
  array_type = make_type("fusible.Array", std::move(slots), &PyBaseObject_Type, sizeof(ArrayObject));
  ndarray_type = make_type("fusible.numpy.ndarray", {destructor}, array_type, sizeof(ArrayObject));
  lazy_scalar_type = make_type("fusible.numpy.lazy_scalar", {destructor}, ndarray_type, sizeof(ArrayObject));
  module.attr("Array") = nb::handle(array_type);
  nb::handle(array_type).attr("__doc__") =
      "An n-dimensional array with NumPy's semantics, computed when it is first read. Make one with asarray.";

  nb::module_ inner = module.def_submodule("numpy");
  class_attributes = nb::dict().release().ptr();
  inner.attr("ndarray") = nb::handle(ndarray_type);
  inner.attr("lazy_scalar") = nb::handle(lazy_scalar_type);
  inner.attr("class_attributes") = nb::handle(class_attributes);
  inner.attr("Metaclass") = nb::handle(
      make_type("fusible._core.Metaclass", {slot(Py_tp_getattro, get_class_attribute)}, &PyType_Type, 0));
  inner.def("set_metaclass", set_metaclass);
}

nb::object wrap(Array&& array) {
  return wrap([&] { return std::move(array); });
}

}  // namespace fusible::python
