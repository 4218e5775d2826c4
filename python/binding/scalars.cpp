#include "scalars.h"

#include <fusible/detail/spare_scalar.h>

namespace fusible::python {
namespace {

using detail::Overwrite;

// One that only this ring refers to is free. These references are never given up, and the GIL guards them.
struct Spare {
  PyObject* object = nullptr;
  Array* array = nullptr;
};
constinit std::array<Spare, 8> spares{};
constinit std::size_t next_spare = 0;

// The reference is taken first, since another thread may run while `fill` waits for the engine.
template <class Fill>
PyObject* in_spare(Fill fill) {
  Spare& slot = spares[next_spare++ % spares.size()];
  for (bool is_free = slot.object != nullptr && Py_REFCNT(slot.object) == 1;; is_free = false) {
    nb::object object = is_free ? nb::borrow(slot.object) : wrap(detail::make_spare_scalar());
    Array* array = is_free ? slot.array : held_array(object);
    if (!is_free) Py_XDECREF(std::exchange(slot, {object.inc_ref().ptr(), array}).object);
    const Overwrite outcome = fill(*array);
    if (outcome != Overwrite::in_use) return outcome == Overwrite::done ? object.release().ptr() : nullptr;
  }
}

bool read_integer(PyObject* object, std::int64_t& value) {
  int overflow = 0;
  if (!PyLong_CheckExact(object)) return false;
  value = PyLong_AsLongLongAndOverflow(object, &overflow);
  return overflow == 0;
}

bool read_operand(PyObject* object, Operand& operand) {
  if (PyFloat_CheckExact(object)) {
    std::construct_at(&operand, PyFloat_AsDouble(object));
  } else if (std::int64_t integer = 0; read_integer(object, integer)) {
    std::construct_at(&operand, integer);
  } else if (const Array* array = held_array(object); array != nullptr && array->ndim() == 0) {
    std::construct_at(&operand, *array);
  } else {
    return false;
  }
  return true;
}

using Coordinates = std::array<std::int64_t, 6>;

bool read_coordinates(const Array& x, PyObject* key, Coordinates& index) {
  const auto rank = static_cast<Py_ssize_t>(x.ndim());
  if (!PyTuple_CheckExact(key)) return rank == 1 && read_integer(key, index[0]);
  if (rank > std::ssize(index) || PyTuple_Size(key) != rank) return false;
  for (Py_ssize_t axis = 0; axis < rank; ++axis) {
    if (!read_integer(PyTuple_GetItem(key, axis), index[axis])) return false;
  }
  return true;
}

}  // namespace

nb::object own_operand(nb::handle object) {
  const std::optional<DType> dtype = is_usual(object) ? std::nullopt : numpy_scalar_dtype(object);
  if (!dtype) return nb::borrow(object);
  Py_buffer buffer;
  if (PyObject_GetBuffer(object.ptr(), &buffer, PyBUF_SIMPLE) != 0) throw nb::python_error();
  const std::unique_ptr<Py_buffer, void (*)(Py_buffer*)> release(&buffer, PyBuffer_Release);
  PyObject* own = in_spare([&](Array& spare) { return detail::overwrite_with_value(spare, buffer.buf, *dtype); });
  return own != nullptr ? nb::steal(own) : nb::borrow(object);
}

PyObject* quick_unary(Op op, PyObject* x) {
  const Array* array = held_array(x);
  if (array == nullptr || array->ndim() > 0) return nullptr;
  const Operand operand = *array;
  return in_spare([&](Array& spare) { return detail::overwrite_with_op(spare, op, {&operand, 1}); });
}

PyObject* quick_binary(Op op, PyObject* left, PyObject* right) {
  std::array<Operand, 2> operands{false, false};
  if (op == Op::matmul || !read_operand(left, operands[0]) || !read_operand(right, operands[1])) return nullptr;
  return in_spare([&](Array& spare) { return detail::overwrite_with_op(spare, op, operands); });
}

PyObject* quick_get(const Array& x, PyObject* key) {
  Coordinates index{};
  if (!read_coordinates(x, key, index)) return nullptr;
  return in_spare([&](Array& spare) { return detail::overwrite_with_element(spare, x, {index.data(), x.ndim()}); });
}

bool quick_set(const Array& x, PyObject* key, PyObject* value) {
  Coordinates index{};
  Operand operand = false;
  return read_coordinates(x, key, index) && read_operand(value, operand) &&
         detail::write_element(x, {index.data(), x.ndim()}, operand);
}

}  // namespace fusible::python
