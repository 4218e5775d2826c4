// Operators, as type slots: they are the hottest calls, and a slot skips overload dispatch.
// Python makes `__pow__`, `__rpow__` and the other methods from them.
#include "operators.h"

#include <fusible/detail/elements.h>
#include <fusible/matmul.h>
#include "callers.h"
#include "module.h"
#include "ndarrays.h"
#include "numpy/exchange.h"
#include "scalars.h"

namespace fusible::python {
namespace {

using nb::handle;

struct Operator {
  Op op;
  const char* name;  // in Python's module `operator`
  int slot = 0;
  const char* in_place_name = nullptr;
  int in_place_slot = 0;
};

constexpr std::array unary_operators{
    Operator{Op::negative, "neg", Py_nb_negative}, Operator{Op::positive, "pos", Py_nb_positive},
    Operator{Op::abs, "abs", Py_nb_absolute}, Operator{Op::bitwise_invert, "invert", Py_nb_invert}};

constexpr std::array binary_operators{
    Operator{Op::add, "add", Py_nb_add, "iadd", Py_nb_inplace_add},
    Operator{Op::subtract, "sub", Py_nb_subtract, "isub", Py_nb_inplace_subtract},
    Operator{Op::multiply, "mul", Py_nb_multiply, "imul", Py_nb_inplace_multiply},
    Operator{Op::divide, "truediv", Py_nb_true_divide, "itruediv", Py_nb_inplace_true_divide},
    Operator{Op::floor_divide, "floordiv", Py_nb_floor_divide, "ifloordiv", Py_nb_inplace_floor_divide},
    Operator{Op::remainder, "mod", Py_nb_remainder, "imod", Py_nb_inplace_remainder},
    Operator{Op::pow, "pow", Py_nb_power, "ipow", Py_nb_inplace_power},
    Operator{Op::matmul, "matmul", Py_nb_matrix_multiply, "imatmul", Py_nb_inplace_matrix_multiply},
    Operator{Op::bitwise_and, "and_", Py_nb_and, "iand", Py_nb_inplace_and},
    Operator{Op::bitwise_or, "or_", Py_nb_or, "ior", Py_nb_inplace_or},
    Operator{Op::bitwise_xor, "xor", Py_nb_xor, "ixor", Py_nb_inplace_xor},
    Operator{Op::bitwise_left_shift, "lshift", Py_nb_lshift, "ilshift", Py_nb_inplace_lshift},
    Operator{Op::bitwise_right_shift, "rshift", Py_nb_rshift, "irshift", Py_nb_inplace_rshift}};

static_assert(Py_LT == 0 && Py_LE == 1 && Py_EQ == 2 && Py_NE == 3 && Py_GT == 4 && Py_GE == 5);
constexpr std::array comparisons{Operator{Op::less, "lt"},    Operator{Op::less_equal, "le"},
                                 Operator{Op::equal, "eq"},   Operator{Op::not_equal, "ne"},
                                 Operator{Op::greater, "gt"}, Operator{Op::greater_equal, "ge"}};

// An operand beside `other`. NumPy's scalar of the same dtype needs no array, since it promotes nothing.
class Beside {
 public:
  Beside(Op op, handle object, handle other) : operand_(read(op, object, other)) {}

  const Operand& operand() const { return operand_; }

 private:
  Operand read(Op op, handle object, handle other) {
    if (const Array* own = held_array(object)) return *own;
    if (PyFloat_CheckExact(object.ptr())) return PyFloat_AsDouble(object.ptr());
    const Array* array = op != Op::matmul ? held_array(other) : nullptr;
    if (array != nullptr && !array->is_weak() && numpy_scalar_dtype(object) == array->dtype())
      return detail::scalar_at(numpy_scalar_value(object), array->dtype());
    return argument_.emplace(name_of(op), object).operand();
  }

  std::optional<Argument> argument_;
  Operand operand_;
};

Array product(const Operand& x, const Operand& y) {
  if (x.array() != nullptr && y.array() != nullptr) return matmul(*x.array(), *y.array());
  return matmul(x.array() != nullptr ? *x.array() : full({}, x), y.array() != nullptr ? *y.array() : full({}, y));
}

nb::object standard_op(Op op, handle x) {
  if (PyObject* result = quick_unary(op, x.ptr())) return nb::steal(result);
  return wrap([&] { return elementwise_operator(op, std::span(&Argument(name_of(op), x).operand(), 1)); });
}

nb::object standard_op(Op op, handle left, handle right) {
  if (PyObject* result = quick_binary(op, left.ptr(), right.ptr())) return nb::steal(result);
  const char* name = name_of(op);
  const Argument x(name, left);
  const Argument y(name, right);
  return wrap([&] {
    return op == Op::matmul ? product(x.operand(), y.operand())
                            : elementwise_operator(op, std::array{x.operand(), y.operand()});
  });
}

constinit PyObject* numpy_floor_divide = nullptr;

// With an array of floats as the divisor, NumPy's values at infinities take us ten ops.
nb::object floor_quotient_by_numpy(Objects operands) {
  const Array* divisor = held_array(operands[1]);
  if (divisor == nullptr || !detail::is_float(divisor->dtype())) return {};
  return try_routine(numpy_floor_divide, {.is_quiet = true}, {operands});
}

nb::object recorded(Op op, Objects operands) {
  if (operands.size() == 1)
    return wrap_for_numpy(
        [&] { return detail::numpy_elementwise(op, {&Argument(name_of(op), operands[0]).operand(), 1}); });
  if (nb::object few = op == Op::floor_divide ? floor_quotient_by_numpy(operands) : nb::object(); few.is_valid())
    return few;
  const Beside x(op, operands[0], operands[1]);
  const Beside y(op, operands[1], operands[0]);
  if (op != Op::matmul)
    return wrap_for_numpy([&] { return detail::numpy_elementwise(op, std::array{x.operand(), y.operand()}); });
  const Array* a = x.operand().array();
  const Array* b = y.operand().array();
  if (ElementBytes value; a != nullptr && b != nullptr && detail::read_dot(*a, *b, &value))
    return make_numpy_scalar(&value, a->dtype());
  return wrap_for_numpy([&] { return product(x.operand(), y.operand()); });
}

// Numbers give NumPy's scalar even under a transform. It has the bits that an element of an array would.
nb::object of_numbers(Op op, Objects operands) {
  nb::object result = op != Op::matmul ? quick_numbers(op, operands) : nb::object();
  if (result.is_valid()) return result;
  detail::run_directly_on_host([&] {
    const nb::object first = own_operand(operands.front());
    if (operands.size() == 1) {
      result = nb::steal(quick_unary(op, first.ptr()));
    } else if (op != Op::floor_divide) {
      result = nb::steal(quick_binary(op, first.ptr(), own_operand(operands[1]).ptr()));
    }
    result = result.is_valid() ? as_ndarrays(std::move(result), {}) : recorded(op, operands);
  });
  return result;
}

// `[0] * n` repeats the list when n stands for an integer scalar.
bool repeats_sequence(handle count, handle sequence) {
  const Array* array = held_array(count);
  return array != nullptr && array->is_scalar() && detail::is_integer(array->dtype()) && is_sequence(sequence);
}

nb::object apply_binary(const Operator& row, PyObject* left, PyObject* right) {
  const std::array operands{left, right};
  if (is_usual(left) && is_usual(right)) return standard_op(row.op, left, right);
  if (Py_TYPE(left) == ndarray_type && Py_TYPE(right) == ndarray_type)
    return or_numpy(row.name, operands, true, [&] { return recorded(row.op, operands); });
  if (row.op == Op::multiply && (repeats_sequence(left, right) || repeats_sequence(right, left)))
    return nb::not_implemented();
  if (!is_operand(left) || !is_operand(right)) return hand_over_operator(row.name, operands, nb::none());
  if (!is_ndarray(left) && !is_ndarray(right)) return standard_op(row.op, own_operand(left), own_operand(right));
  // NumPy's operator squares, and for booleans that has another dtype than the power.
  const bool squares_booleans = row.op == Op::pow && PyLong_CheckExact(right) &&
                                held_array(left)->dtype() == DType::boolean && handle(right).equal(nb::int_(2));
  return or_numpy(row.name, operands, true,
                  [&] { return squares_booleans ? recorded(Op::square, {&left, 1}) : numpy_op(row.op, operands); });
}

nb::object apply_in_place(const Operator& row, PyObject* self, PyObject* other) {
  Array& array = *held_array(self);
  if (array.is_scalar()) return apply_binary(row, self, other);
  const std::array operands{self, other};
  if (!is_operand(other)) return hand_over_operator(row.in_place_name, operands, nb::none());
  const auto update = [&] {
    detail::update(array, row.op, Beside(row.op, other, self).operand(),
                   is_ndarray(self) ? detail::numpy_values : elementwise);
    return nb::borrow(self);
  };
  return is_ndarray(self) ? or_numpy(row.in_place_name, operands, true, update) : update();
}

template <std::size_t row>
PyObject* unary(PyObject* self) {
  return guarded([&] {
    constexpr Operator chosen = unary_operators[row];
    if (!is_ndarray(self)) return standard_op(chosen.op, self);
    return or_numpy(chosen.name, {&self, 1}, true, [&] { return numpy_op(chosen.op, {&self, 1}); });
  });
}

template <std::size_t row, auto apply>
PyObject* binary(PyObject* left, PyObject* right) {
  return guarded([&] { return apply(binary_operators[row], left, right); });
}

template <std::size_t row, auto apply>
PyObject* without_modulus(PyObject* left, PyObject* right, PyObject* modulus) {
  return modulus == Py_None ? binary<row, apply>(left, right) : nb::not_implemented().release().ptr();
}

template <std::size_t row, auto apply>
PyType_Slot binary_slot(int id) {
  if constexpr (binary_operators[row].op == Op::pow) {
    return slot(id, without_modulus<row, apply>);
  } else {
    return slot(id, binary<row, apply>);
  }
}

PyObject* divmod(PyObject* left, PyObject* right) {
  return guarded([&]() -> nb::object {
    if (!is_operand(left) || !is_operand(right))
      return hand_over_operator("divmod", std::array{left, right}, nb::none());
    return nb::make_tuple(apply_binary({Op::floor_divide, "floordiv"}, left, right),
                          apply_binary({Op::remainder, "mod"}, left, right));
  });
}

PyObject* compare(PyObject* left, PyObject* right, int how) {
  return guarded([&] { return apply_binary(comparisons[how], left, right); });
}

// NumPy's operators arrive as ufuncs. This table makes `scalar * x` and `theirs * x` as short as `x.__rmul__`.
constinit PyObject* operator_ufuncs = nullptr;

const Operator& operator_at(std::size_t row) {
  return row < binary_operators.size() ? binary_operators[row] : comparisons[row - binary_operators.size()];
}

PyObject* array_ufunc(PyObject* /*self*/, PyObject* const* arguments, Py_ssize_t count, PyObject* keywords) {
  return guarded([&] {
    const bool is_short = count == 4 && keywords == nullptr && PyUnicode_Check(arguments[1]) &&
                          PyUnicode_CompareWithASCIIString(arguments[1], "__call__") == 0 &&
                          is_plain_operand(arguments[2]) && is_plain_operand(arguments[3]) &&
                          !calling_module().starts_with("pandas.");
    if (PyObject* row = is_short ? PyDict_GetItem(operator_ufuncs, arguments[0]) : nullptr)
      return apply_binary(operator_at(PyLong_AsSize_t(row)), arguments[2], arguments[3]);
    const nb::object answer = nb::module_::import_("fusible._interop").attr("answer_ufunc");
    return checked(PyObject_Vectorcall(answer.ptr(), arguments, count, keywords));
  });
}

}  // namespace

nb::object numpy_op(Op op, Objects operands) {
  const auto is_number = [](handle x) {
    return PyFloat_CheckExact(x.ptr()) || (held_array(x) == nullptr && !is_numpy_array(x) && !is_sequence(x));
  };
  return std::ranges::all_of(operands, is_number) ? of_numbers(op, operands) : recorded(op, operands);
}

nb::object hand_over_operator(const std::string& name, Objects operands, handle cause) {
  return handover("operate")(name.c_str(), to_tuple(operands), cause);
}

void add_operator_slots(std::vector<PyType_Slot>& slots) {
  slots.insert(slots.end(), {slot(Py_nb_divmod, divmod), slot(Py_tp_richcompare, compare)});
  [&]<std::size_t... row>(std::index_sequence<row...>) {
    slots.insert(slots.end(), {slot(unary_operators[row].slot, unary<row>)...});
  }(std::make_index_sequence<unary_operators.size()>());
  [&]<std::size_t... row>(std::index_sequence<row...>) {
    slots.insert(slots.end(), {binary_slot<row, apply_binary>(binary_operators[row].slot)...,
                               binary_slot<row, apply_in_place>(binary_operators[row].in_place_slot)...});
  }(std::make_index_sequence<binary_operators.size()>());
}

void bind_operators() {
  const nb::module_ numpy = nb::module_::import_("numpy");
  nb::dict rows;
  for (std::size_t row = 0; row < binary_operators.size() + comparisons.size(); ++row)
    rows[numpy.attr(name_of(operator_at(row).op))] = row;
  numpy_floor_divide = nb::object(numpy.attr("floor_divide")).release().ptr();
  operator_ufuncs = rows.release().ptr();
  static PyMethodDef method{"__array_ufunc__",
                            reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(array_ufunc)),
                            METH_FASTCALL | METH_KEYWORDS, nullptr};
  handle(array_type).attr(method.ml_name) = checked(PyDescr_NewMethod(array_type, &method));
}

}  // namespace fusible::python
