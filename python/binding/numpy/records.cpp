// The part of an array of records that Python 3.11 cannot write: see fusible/numpy/_records.py.
#include "../convert.h"
#include "../module.h"

namespace fusible::python {
namespace {

int get_buffer(PyObject* self, Py_buffer* view, int flags) {
  const nb::object theirs = nb::steal(PyObject_CallMethod(self, "to_numpy", nullptr));
  view->obj = nullptr;
  return theirs.is_valid() ? PyObject_GetBuffer(theirs.ptr(), view, flags) : -1;
}

}  // namespace

void bind_records(nb::module_& inner) {
  std::array slots{slot(Py_bf_getbuffer, get_buffer), PyType_Slot{}};
  PyType_Spec spec{"fusible._core.numpy.Exporter", sizeof(PyObject), 0, Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
                   slots.data()};
  inner.attr("Exporter") = checked(PyType_FromSpec(&spec));
}

}  // namespace fusible::python
