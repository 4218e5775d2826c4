// `x[key]` and `x[key] = value`, as type slots.
#include <fusible/detail/tracing.h>
#include "module.h"
#include "ndarrays.h"
#include "numpy/exchange.h"
#include "operators.h"
#include "scalars.h"

namespace fusible::python {
namespace {

using nb::handle;

nb::object selected(handle self, handle key, PyTypeObject* type) {
  const Array& array = *held_array(self);
  std::array<Index, 6> room;
  const auto basic = to_basic_index(key, room);
  return wrap(
      [&] {
        const auto advanced = [&] {
          const Selectors index = to_selectors(key);
          return detail::view_at(array, index,
                                 is_ndarray(self) ? detail::numpy_get_at(array, index) : get_at(array, index));
        };
        Array result = !basic                                 ? advanced()
                       : array.is_scalar() && !basic->empty() ? viewable(array)[*basic]
                                                              : array[*basic];
        // A 0-d array selects as an integer does, but like any other array it gives a copy.
        if (!result.is_scalar() && has_0d_index_array(key)) result = copy(result);
        return result;
      },
      type);
}

nb::object selected_for_numpy(handle self, handle key) {
  nb::object result = selected(self, key, ndarray_type);
  const Array& array = fields_of(result).array;
  if (array.is_scalar()) return as_numpy_scalar(std::move(result));
  if (detail::are_views_of_one_array(array, *held_array(self))) set_base(result, self);
  return result;
}

constinit PyObject* get_function = nullptr;
constinit PyObject* set_function = nullptr;

// NumPy is quicker with a few indices in arrays, unless the small tier takes them.
nb::object by_numpy(Objects operands) {
  const bool writes = operands.size() == 3;
  const Array& x = array_in(operands[0]);
  PyObject* key = operands[1];
  const bool is_tuple = PyTuple_CheckExact(key);
  bool has_array = false;
  std::size_t picked_axes = 0;
  for (Py_ssize_t i = 0; i < (is_tuple ? Py_SIZE(key) : 1); ++i) {
    PyObject* part = is_tuple ? PyTuple_GetItem(key, i) : key;
    if (PySlice_Check(part) || part == Py_None || part == Py_Ellipsis) continue;
    const Array* array = held_array(part);
    has_array |= array != nullptr ? array->ndim() > 0 : PyList_CheckExact(part) || is_numpy_array(part);
    picked_axes += 1;
  }
  if (!has_array) return {};
  const Routine routine{.tables = picked_axes == x.ndim() ? 1U : 0U, .casts = writes, .writes = writes};
  return try_routine(writes ? set_function : get_function, routine, {operands});
}

std::optional<Array> read_few(const Array& x, handle key) {
  constexpr std::int64_t most_copied = 64;
  if (const Array* index = held_array(key)) return detail::read_few(x, *index);
  if (x.ndim() != 1 || !is_plain_numpy_array(key)) return std::nullopt;
  const Elements index = elements_of(key);
  const bool needs_cast = index.kind == 'u' || (index.kind == 'i' && index.itemsize < 8);  // at which NumPy is slow
  return needs_cast && index.shape.size() == 1 && index.size <= most_copied
             ? detail::read_few(x, to_array("getitem", key))
             : std::nullopt;
}

PyObject* get_item(PyObject* self, PyObject* key) {
  return guarded([&] {
    if (PyObject* element = quick_get(self, key)) return nb::steal(element);
    const auto attempt = [&] {
      if (std::optional<Array> few = read_few(array_in(self), key))
        return wrap([&] { return *std::move(few); }, ndarray_type);
      const nb::object few = by_numpy(std::array{self, key});
      return few.is_valid() ? few : selected_for_numpy(self, key);
    };
    nb::object result = is_ndarray(self) ? or_numpy("getitem", std::array{self, key}, false, attempt)
                                         : selected(self, key, array_type);
    if (PyLong_CheckExact(key) && held_array(result) != nullptr)
      last_row = {result.ptr(), PyNumber_AsSsize_t(key, nullptr)};
    return result;
  });
}

// With this, an array is a sequence to C code, as NumPy's is. Without it, pandas takes one for a number.
PyObject* get_row(PyObject* self, Py_ssize_t row) {
  return guarded([&] {
    if (row < 0) throw IndexError("index: it lies before the first row");  // Python has added the length already
    return checked(get_item(self, nb::int_(row).ptr()));
  });
}

// NumPy's `shuffle` swaps the rows of what is not its own array by `x[i], x[j] = x[j], x[i]`, which overwrites x[i]
// before it is read. So when compiled code holds the row that it overwrites by another, and next assigns that row,
// it gets the old values. Python's own swap of two rows does what it does in NumPy.
nb::object value_for_swap(const Array& x, handle key, handle value) {
  static thread_local PyObject* kept = nullptr;  // a weak reference to the row, and its values
  const auto is_row = [&](handle object) {
    const Array* row = held_array(object);
    return row != nullptr && Py_REFCNT(object.ptr()) == 1 && detail::are_views_of_one_array(x, *row);
  };
  if (!PyLong_CheckExact(key.ptr()) || !is_row(value)) return nb::borrow(value);
  if (const nb::object pair = nb::steal(std::exchange(kept, nullptr)); pair.is_valid() && pair[0]().is(value))
    return pair[1];
  if (last_row.object != nullptr && !value.is(last_row.object) && is_row(last_row.object) &&
      last_row.position == PyNumber_AsSsize_t(key.ptr(), nullptr)) {
    const nb::object row = nb::borrow(last_row.object);
    if (nb::cast<bool>(handover("is_called_from_compiled_code")()))
      kept = nb::make_tuple(nb::weakref(row), wrap(copy(*held_array(row)))).release().ptr();
  }
  return nb::borrow(value);
}

void assign(handle self, handle key, handle value) {
  const Array& array = *held_array(self);
  // NumPy reads its own scalar as it does a Python number, and so refuses NaN for an integer.
  const std::optional<DType> dtype =
      is_ndarray(self) && held_array(value) == nullptr ? numpy_scalar_dtype(value) : std::nullopt;
  const Argument given("assign",
                       dtype ? wrap(detail::scalar_at(numpy_scalar_value(value), *dtype)) : nb::borrow(value),
                       array.dtype());
  std::array<Index, 6> room;
  if (const auto basic = to_basic_index(key, room)) {
    const auto is_integer = [](const Index& part) { return std::holds_alternative<std::int64_t>(part); };
    const Array* several = is_ndarray(self) ? given.operand().array() : nullptr;
    if (several != nullptr && several->ndim() > 0 && basic->size() == array.ndim() &&
        std::ranges::all_of(*basic, is_integer))
      throw ValueError("assign: one element cannot be set to an array with axes");
    array.set(*basic, given.operand());
  } else {
    set_at(array, to_selectors(key), given.operand());
  }
}

bool set_few(const Array& x, handle key, handle value) {
  const Array* index = held_array(key);
  return index != nullptr && (is_usual(value) || is_ndarray(value)) &&
         detail::write_few(x, *index, Argument("assign", value));
}

bool may_overflow(const Array& x, handle value) {
  if (const Array* array = held_array(value)) return array->dtype() != x.dtype();
  return x.dtype() != DType::float64 && numpy_scalar_dtype(value) != x.dtype();
}

int set_item(PyObject* self, PyObject* key, PyObject* value) {
  const nb::object outcome = nb::steal(guarded([&]() -> nb::object {
    if (value == nullptr) throw ValueError("del: an array's elements cannot be deleted");
    const Array& array = *held_array(self);
    const std::array operands{self, key, value};
    if (held_array(value) == nullptr && !is_operand(value))
      return hand_over_operator("setitem", operands, nb::none());
    const auto attempt = [&]() -> nb::object {
      if (quick_set(array, key, value) || set_few(array, key, value) ||
          (is_ndarray(self) && by_numpy(operands).is_valid()))
        return nb::none();
      assign(self, key, value_for_swap(array, key, value));
      return nb::none();
    };
    return is_ndarray(self) ? or_numpy("setitem", operands, may_overflow(array, value), attempt) : attempt();
  }));
  return outcome.is_valid() ? 0 : -1;
}

int set_row(PyObject* self, Py_ssize_t row, PyObject* value) {
  // Python has added the length already, so a row that is still negative lies before the first.
  const nb::object key = nb::steal(PyLong_FromSsize_t(row < 0 ? PY_SSIZE_T_MIN : row));
  return key.is_valid() ? set_item(self, key.ptr(), value) : -1;
}

}  // namespace

void add_subscript_slots(std::vector<PyType_Slot>& slots) {
  const nb::module_ operators = nb::module_::import_("operator");
  get_function = nb::object(operators.attr("getitem")).release().ptr();
  set_function = nb::object(operators.attr("setitem")).release().ptr();
  slots.insert(slots.end(), {slot(Py_mp_subscript, get_item), slot(Py_sq_item, get_row),
                             slot(Py_sq_ass_item, set_row), slot(Py_mp_ass_subscript, set_item)});
}

}  // namespace fusible::python
