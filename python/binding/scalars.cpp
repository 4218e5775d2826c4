#include "scalars.h"

#include <fusible/detail/elements.h>
#include "ndarrays.h"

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
  for (bool is_free = slot.object != nullptr && Py_REFCNT(slot.object) == 1 &&
                      fields_of(slot.object).weak_references == nullptr;
       ; is_free = false) {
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

// A loop may take its indices from an array.
bool read_position(PyObject* object, std::int64_t& value) {
  if (read_integer(object, value)) return true;
  const std::optional<DType> dtype = numpy_scalar_dtype(object);
  if (!dtype) return false;
  const Scalar scalar = detail::scalar_at(numpy_scalar_value(object), *dtype);
  const auto* integer = std::get_if<std::int64_t>(&scalar.value());
  if (integer != nullptr) value = *integer;
  return integer != nullptr;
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
  if (!PyTuple_CheckExact(key)) return rank == 1 && read_position(key, index[0]);
  if (rank > std::ssize(index) || PyTuple_Size(key) != rank) return false;
  for (Py_ssize_t axis = 0; axis < rank; ++axis) {
    if (!read_position(PyTuple_GetItem(key, axis), index[axis])) return false;
  }
  return true;
}

}  // namespace

nb::object own_operand(nb::handle object) {
  const std::optional<DType> dtype = is_usual(object) ? std::nullopt : numpy_scalar_dtype(object);
  if (!dtype) return nb::borrow(object);
  const void* value = numpy_scalar_value(object);
  PyObject* own = in_spare([&](Array& spare) { return detail::overwrite_with_value(spare, value, *dtype); });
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

nb::object quick_numbers(Op op, Objects operands) {
  std::array<Operand, 3> numbers{false, false, false};
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const std::optional<DType> dtype = is_usual(operands[i]) ? std::nullopt : numpy_scalar_dtype(operands[i]);
    if (dtype == DType::float64 || dtype == DType::int64) {
      std::construct_at(&numbers[i], detail::scalar_at(numpy_scalar_value(operands[i]), *dtype));
    } else if (!read_operand(operands[i], numbers[i]) || numbers[i].array() != nullptr) {
      return {};
    }
  }
  ElementBytes value;
  const std::optional<DType> dtype = detail::read_op(op, {numbers.data(), operands.size()}, &value);
  return dtype ? make_numpy_scalar(&value, *dtype) : nb::object();
}

bool read_flat(const Array& x, std::int64_t position, ElementBytes& value) {
  Coordinates index{position};
  if (x.ndim() > index.size() || x.is_traced()) return false;
  if (x.ndim() != 1) {
    const std::int64_t size = x.size();
    if (position < -size || position >= size) return false;
    position += position < 0 ? size : 0;
    for (std::size_t axis = x.ndim(); axis-- > 0; position /= x.shape()[axis])
      index[axis] = position % x.shape()[axis];
  }
  return detail::read_element(x, {index.data(), x.ndim()}, &value);
}

PyObject* quick_get(PyObject* self, PyObject* key) {
  const Array& x = *held_array(self);
  Coordinates index{};
  if (!read_coordinates(x, key, index)) return nullptr;
  const std::span coordinates(index.data(), x.ndim());
  if (!is_ndarray(self))
    return in_spare([&](Array& spare) { return detail::overwrite_with_element(spare, x, coordinates); });
  ElementBytes value;
  return detail::read_element(x, coordinates, &value) ? make_numpy_scalar(&value, x.dtype()).release().ptr()
                                                      : nullptr;
}

bool quick_set(const Array& x, PyObject* key, PyObject* value) {
  Coordinates index{};
  Operand operand = false;
  if (!read_coordinates(x, key, index)) return false;
  if (!read_operand(value, operand)) {
    if (numpy_scalar_dtype(value) != x.dtype()) return false;
    std::construct_at(&operand, detail::scalar_at(numpy_scalar_value(value), x.dtype()));
  }
  return detail::write_element(x, {index.data(), x.ndim()}, operand);
}

}  // namespace fusible::python
