// Operators and indexing, as type slots: they are the hottest calls, and a slot skips overload dispatch.
// Python makes `__pow__`, `__rpow__` and the other methods from them.
#include <array>

#include <fusible/detail/traced_index.h>
#include <fusible/matmul.h>
#include "module.h"
#include "scalars.h"

namespace fusible::python {
namespace {

template <class Body>
PyObject* guarded(Body body) noexcept {
  try {
    return body().release().ptr();
  } catch (...) {
    set_python_error(std::current_exception());
    return nullptr;
  }
}

#define FUSIBLE_ROW(name, ...) #name,
constexpr std::array op_names{FUSIBLE_ELEMENTWISE_OPS(FUSIBLE_ROW, FUSIBLE_ROW, FUSIBLE_ROW)};
#undef FUSIBLE_ROW

const char* name_of(Op op) { return op == Op::matmul ? "matmul" : op_names[static_cast<std::size_t>(op)]; }

// `[0] * n` repeats the list when n stands for an integer scalar.
bool repeats_sequence(nb::handle count, nb::handle sequence) {
  const Array* array = held_array(count);
  return array != nullptr && array->is_scalar() && array->dtype() > DType::boolean &&
         array->dtype() < DType::float16 && (PyList_Check(sequence.ptr()) || PyTuple_Check(sequence.ptr()));
}

nb::object binary_result(Op op, PyObject* left, PyObject* right) {
  if (PyObject* result = quick_binary(op, left, right)) return nb::steal(result);
  const Argument x(name_of(op), left);
  const Argument y(name_of(op), right);
  return wrap([&] {
    if (op != Op::matmul) return elementwise_operator(op, std::array{x.operand(), y.operand()});
    const Array* a = x.operand().array();
    const Array* b = y.operand().array();
    return a != nullptr && b != nullptr ? matmul(*a, *b) : matmul(x.array(), y.array());
  });
}

PyObject* apply_binary(Op op, PyObject* left, PyObject* right) {
  return guarded([&]() -> nb::object {
    if (is_usual(left) && is_usual(right)) return binary_result(op, left, right);
    if (!is_operand(left) || !is_operand(right)) return nb::not_implemented();
    if (op == Op::multiply && (repeats_sequence(left, right) || repeats_sequence(right, left)))
      return nb::not_implemented();
    return binary_result(op, own_operand(left).ptr(), own_operand(right).ptr());
  });
}

PyObject* apply_in_place(Op op, PyObject* self, PyObject* other) {
  Array* array = held_array(self);
  if (array == nullptr || array->is_scalar()) return apply_binary(op, self, other);
  return guarded([&]() -> nb::object {
    if (!is_operand(other)) return nb::not_implemented();
    array->update(op, Argument(name_of(op), other).operand());
    return nb::borrow(self);
  });
}

template <Op op>
PyObject* unary(PyObject* self) {
  return guarded([&] {
    if (PyObject* result = quick_unary(op, self)) return nb::steal(result);
    return wrap([&] { return elementwise_operator(op, std::span(&Argument(name_of(op), self).operand(), 1)); });
  });
}

template <Op op>
PyObject* binary(PyObject* left, PyObject* right) {
  return apply_binary(op, left, right);
}

template <Op op>
PyObject* in_place(PyObject* self, PyObject* other) {
  return apply_in_place(op, self, other);
}

template <PyObject* (*Function)(PyObject*, PyObject*)>
PyObject* without_modulus(PyObject* left, PyObject* right, PyObject* modulus) {
  return modulus == Py_None ? Function(left, right) : nb::not_implemented().release().ptr();
}

PyObject* divmod(PyObject* left, PyObject* right) {
  return guarded([&]() -> nb::object {
    if (!is_operand(left) || !is_operand(right)) return nb::not_implemented();
    const Argument x("divmod", left);
    const Argument y("divmod", right);
    const std::array operands{x.operand(), y.operand()};
    return nb::make_tuple(wrap(elementwise_operator(Op::floor_divide, operands)),
                          wrap(elementwise_operator(Op::remainder, operands)));
  });
}

PyObject* compare(PyObject* left, PyObject* right, int how) {
  static_assert(Py_LT == 0 && Py_LE == 1 && Py_EQ == 2 && Py_NE == 3 && Py_GT == 4 && Py_GE == 5);
  static constexpr std::array ops{Op::less,      Op::less_equal, Op::equal,
                                  Op::not_equal, Op::greater,    Op::greater_equal};
  return apply_binary(ops[how], left, right);
}

const Array& self_array(PyObject* self) {
  const Array* array = held_array(self);
  if (array == nullptr) throw TypeError("index: the array has not been initialised");
  return *array;
}

PyObject* get_item(PyObject* self, PyObject* key) {
  return guarded([&] {
    const Array& array = self_array(self);
    if (PyObject* element = quick_get(array, key)) return nb::steal(element);
    std::array<Index, 6> room;
    const auto basic = to_basic_index(key, room);
    return wrap([&] {
      Array result = !basic                                 ? detail::view_at(array, to_selectors(key))
                     : array.is_scalar() && !basic->empty() ? viewable(array)[*basic]
                                                            : array[*basic];
      // A 0-d array selects as an integer does, but like any other array it gives a copy.
      if (!result.is_scalar() && has_0d_index_array(key)) result = copy(result);
      return result;
    });
  });
}

// With this, an array is a sequence to C code, as NumPy's is. Without it, pandas takes one for a number.
PyObject* get_row(PyObject* self, Py_ssize_t row) {
  return guarded([&] {
    if (row < 0) throw IndexError("index: it lies before the first row");  // Python has added the length already
    return wrap(self_array(self)[std::int64_t{row}]);
  });
}

int set_item(PyObject* self, PyObject* key, PyObject* value) {
  const nb::object outcome = nb::steal(guarded([&] {
    if (value == nullptr) throw ValueError("del: an array's elements cannot be deleted");
    const Array& array = self_array(self);
    if (quick_set(array, key, value)) return nb::none();
    const Argument given("assign", value, array.dtype());
    std::array<Index, 6> room;
    if (const auto basic = to_basic_index(key, room)) {
      array.set(*basic, given.operand());
    } else {
      set_at(array, to_selectors(key), given.operand());
    }
    return nb::none();
  }));
  return outcome.is_valid() ? 0 : -1;
}

template <class Function>
PyType_Slot slot(int id, Function function) {
  return {id, reinterpret_cast<void*>(function)};
}

template <Op op>
void add_operator(std::vector<PyType_Slot>& slots, int plain_id, int in_place_id) {
  slots.push_back(slot(plain_id, binary<op>));
  slots.push_back(slot(in_place_id, in_place<op>));
}

}  // namespace

std::vector<PyType_Slot> operator_slots() {
  std::vector slots{slot(Py_nb_negative, unary<Op::negative>),
                    slot(Py_nb_positive, unary<Op::positive>),
                    slot(Py_nb_absolute, unary<Op::abs>),
                    slot(Py_nb_invert, unary<Op::bitwise_invert>),
                    slot(Py_nb_power, without_modulus<binary<Op::pow>>),
                    slot(Py_nb_inplace_power, without_modulus<in_place<Op::pow>>),
                    slot(Py_nb_divmod, divmod),
                    slot(Py_tp_richcompare, compare),
                    slot(Py_mp_subscript, get_item),
                    slot(Py_sq_item, get_row),
                    slot(Py_mp_ass_subscript, set_item)};
  add_operator<Op::add>(slots, Py_nb_add, Py_nb_inplace_add);
  add_operator<Op::subtract>(slots, Py_nb_subtract, Py_nb_inplace_subtract);
  add_operator<Op::multiply>(slots, Py_nb_multiply, Py_nb_inplace_multiply);
  add_operator<Op::divide>(slots, Py_nb_true_divide, Py_nb_inplace_true_divide);
  add_operator<Op::floor_divide>(slots, Py_nb_floor_divide, Py_nb_inplace_floor_divide);
  add_operator<Op::remainder>(slots, Py_nb_remainder, Py_nb_inplace_remainder);
  add_operator<Op::matmul>(slots, Py_nb_matrix_multiply, Py_nb_inplace_matrix_multiply);
  add_operator<Op::bitwise_and>(slots, Py_nb_and, Py_nb_inplace_and);
  add_operator<Op::bitwise_or>(slots, Py_nb_or, Py_nb_inplace_or);
  add_operator<Op::bitwise_xor>(slots, Py_nb_xor, Py_nb_inplace_xor);
  add_operator<Op::bitwise_left_shift>(slots, Py_nb_lshift, Py_nb_inplace_lshift);
  add_operator<Op::bitwise_right_shift>(slots, Py_nb_rshift, Py_nb_inplace_rshift);
  add_number_slots(slots);
  slots.push_back({0, nullptr});
  return slots;
}

}  // namespace fusible::python
