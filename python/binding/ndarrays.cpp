#include "ndarrays.h"

namespace fusible::python {
namespace {

void release_buffer(Py_buffer* view) {
  const std::unique_ptr<Py_buffer> owned(view);
  if (!nb::is_alive()) return;
  const nb::gil_scoped_acquire gil;
  PyBuffer_Release(view);
}

}  // namespace

Memory memory_of(nb::handle ndarray) {
  Memory memory{.dtype = to_dtype("asarray", ndarray.attr("dtype"))};
  auto view = std::make_unique<Py_buffer>();
  if (PyObject_GetBuffer(ndarray.ptr(), view.get(), PyBUF_STRIDES) != 0) throw nb::python_error();
  memory.data = view->buf;
  memory.writable = view->readonly == 0;
  for (int axis = 0; axis < view->ndim; ++axis) {
    memory.shape.push_back(view->shape[axis]);
    memory.strides.push_back(view->strides[axis] / view->itemsize);
  }
  memory.owner = std::shared_ptr<Py_buffer>(view.release(), release_buffer);
  return memory;
}

std::optional<Array> try_copy(nb::handle ndarray) {
  const Memory memory = memory_of(ndarray);
  const auto& view = *static_cast<const Py_buffer*>(memory.owner.get());
  auto bits = reinterpret_cast<std::intptr_t>(view.buf);
  for (int axis = 0; axis < view.ndim; ++axis) bits |= view.strides[axis];
  if (view.ndim == 0 || bits % view.itemsize != 0) return std::nullopt;
  return copy_from(memory);
}

}  // namespace fusible::python
