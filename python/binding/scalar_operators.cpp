// `x[i] * row` starts in the operator of NumPy's scalar, which reaches ours only through a ufunc and its search for
// overrides. That takes twice as long as the op. So the commonest of those operators are made to step aside for our
// arrays, and Python then calls ours directly. The result is the same, and any other operand goes where it went.
#include "module.h"
#include "ndarrays.h"

namespace fusible::python {
namespace {

constexpr std::array dtypes{DType::float64, DType::float32, DType::complex128, DType::int64};
constexpr std::array slots{Py_nb_add, Py_nb_subtract, Py_nb_multiply, Py_nb_true_divide};

constinit std::array<binaryfunc, dtypes.size() * slots.size()> originals{};

// The stable ABI can read a slot but not find it. Every Python 3 begins a type like this.
struct TypePrefix {
  PyVarObject head;
  std::array<void*, 9> before_number;
  std::array<binaryfunc, 36>* number;
};
#ifndef Py_LIMITED_API
static_assert(offsetof(TypePrefix, number) == offsetof(PyTypeObject, tp_as_number) &&
              sizeof(*TypePrefix::number) == sizeof(PyNumberMethods));
#endif

template <std::size_t row>
PyObject* stepping_aside(PyObject* left, PyObject* right) {
  return held_array(right) != nullptr ? Py_NewRef(Py_NotImplemented) : originals[row](left, right);
}

void replace(std::size_t row, binaryfunc function) {
  if (originals[row] != nullptr) return;
  const nb::object type = numpy_dtype(dtypes[row / slots.size()]).attr("type");
  originals[row] = reinterpret_cast<binaryfunc>(
      PyType_GetSlot(reinterpret_cast<PyTypeObject*>(type.ptr()), slots[row % slots.size()]));
  std::ranges::replace(*reinterpret_cast<TypePrefix*>(type.ptr())->number, originals[row], function);
}

}  // namespace

void shorten_scalar_operators() {
  []<std::size_t... row>(std::index_sequence<row...>) {
    (replace(row, stepping_aside<row>), ...);
  }(std::make_index_sequence<originals.size()>());
}

}  // namespace fusible::python
