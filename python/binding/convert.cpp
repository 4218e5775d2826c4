#include "convert.h"

#include <cmath>
#include <numeric>

#include "ndarrays.h"

namespace fusible::python {
namespace {

constexpr std::int64_t largest_copied_operand = 32 << 10;  // bytes; a copy lets what reads it fuse

// These references are never given up, so they stay valid while the interpreter exits.
struct Known {
  nb::handle make_dtype;
  nb::handle axis_error;
  nb::handle parse_error;
};
Known known;

#define FUSIBLE_ROW(name, ...) #name,
constexpr std::array op_names{FUSIBLE_ELEMENTWISE_OPS(FUSIBLE_ROW, FUSIBLE_ROW, FUSIBLE_ROW)};
#undef FUSIBLE_ROW

std::string class_of(nb::handle object) { return nb::inst_name(object).c_str(); }

Scalar to_integer_scalar(PyObject* object) {
  int overflow = 0;
  const long long small = PyLong_AsLongLongAndOverflow(object, &overflow);
  if (overflow == 0) return small;
  const unsigned long long large = PyLong_AsUnsignedLongLong(object);
  if (PyErr_Occurred() == nullptr) return large;
  PyErr_Clear();
  const double nearest = PyLong_AsDouble(object);
  if (PyErr_Occurred() == nullptr) return BigInteger{nearest};
  PyErr_Clear();
  return BigInteger{overflow * HUGE_VAL};
}

// NumPy's float64 and complex128 are subclasses of Python's numbers, but they are not weak.
std::optional<Scalar> weak_scalar(nb::handle handle) {
  PyObject* object = handle.ptr();
  if (PyFloat_CheckExact(object)) return PyFloat_AsDouble(object);
  if (PyBool_Check(object)) return object == Py_True;
  if (PyLong_Check(object)) return to_integer_scalar(object);
  if (is_numpy_scalar(handle)) return std::nullopt;
  if (PyFloat_Check(object)) return PyFloat_AsDouble(object);
  if (PyComplex_Check(object))
    return std::complex<double>(PyComplex_RealAsDouble(object), PyComplex_ImagAsDouble(object));
  return std::nullopt;
}

// A NumPy scalar or an ordinary NumPy array, with no call of Python code.
std::optional<Array> from_numpy(nb::handle object) {
  if (const std::optional<DType> dtype = numpy_scalar_dtype(object))
    return full({}, detail::scalar_at(numpy_scalar_value(object), *dtype), dtype);
  const std::optional<Memory> memory = memory_of(object);
  if (!memory || memory->shape.empty()) return std::nullopt;
  const std::int64_t size =
      std::reduce(memory->shape.begin(), memory->shape.end(), itemsize(memory->dtype), std::multiplies());
  const bool is_copied = size <= largest_copied_operand && is_c_ordered(object);
  return is_copied ? copy_from(*memory) : borrow(*memory);
}

// Whether __index__ stands for an integer here. A bool means something else, and so does an array with axes.
bool is_integer(nb::handle object) {
  if (const Array* array = held_array(object)) return array->ndim() == 0 && detail::is_integer(array->dtype());
  if (is_numpy_array(object)) {
    const std::string kind = nb::str(object.attr("dtype").attr("kind")).c_str();
    return nb::cast<int>(object.attr("ndim")) == 0 && (kind == "i" || kind == "u");
  }
  return PyIndex_Check(object.ptr()) != 0 && !PyBool_Check(object.ptr());
}

// Too large a number is clamped, and is then out of any range that it is checked against.
std::int64_t clamped(nb::handle object) {
  if (PyLong_CheckExact(object.ptr())) {
    int overflow = 0;
    const long long small = PyLong_AsLongLongAndOverflow(object.ptr(), &overflow);
    if (overflow == 0) return small;
  }
  const Py_ssize_t value = PyNumber_AsSsize_t(object.ptr(), nullptr);
  if (value == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  return value;
}

std::optional<Index> to_basic_part(nb::handle part) {
  if (PyLong_CheckExact(part.ptr())) return clamped(part);
  if (part.is_none()) return newaxis;
  if (part.ptr() == Py_Ellipsis) return ellipsis;
  if (PySlice_Check(part.ptr())) {
    Py_ssize_t start = 0;
    Py_ssize_t stop = 0;
    Py_ssize_t step = 0;
    if (PySlice_Unpack(part.ptr(), &start, &stop, &step) != 0) throw nb::python_error();
    const bool is_forward = step > 0;  // an absent bound is unpacked as the furthest that there is
    return Slice{start == (is_forward ? 0 : PY_SSIZE_T_MAX) ? std::nullopt : std::optional(start),
                 stop == (is_forward ? PY_SSIZE_T_MAX : PY_SSIZE_T_MIN) ? std::nullopt : std::optional(stop), step};
  }
  const Array* array = held_array(part);
  if (array != nullptr && array->is_traced() && !array->peek()) return std::nullopt;
  return is_integer(part) ? std::optional<Index>(clamped(part)) : std::nullopt;
}

Array to_index_array(nb::handle part) {
  if (!PyBool_Check(part.ptr()) && held_array(part) == nullptr && !is_numpy_scalar(part) &&
      (PySequence_Check(part.ptr()) == 0 || nb::isinstance<nb::str>(part))) {
    throw IndexError("index: got " + class_of(part) +
                     ", but only integers, slices, ..., None and arrays of integers or booleans are indices");
  }
  try {
    return to_indices("index", is_numpy_array(part) ? numpy_array_type().attr("view")(part, numpy_array_type())
                                                    : nb::borrow(part));
  } catch (nb::python_error& error) {
    if (!error.matches(PyExc_TypeError)) throw;
    throw IndexError(nb::str(error.value()).c_str());
  }
}

}  // namespace

void prepare_conversions(nb::module_& module) {
  import_numpy();
  const auto keep = [](nb::object object) { return object.release(); };
  known = {keep(nb::module_::import_("numpy").attr("dtype")),
           keep(nb::module_::import_("numpy.exceptions").attr("AxisError")),
           PyErr_NewExceptionWithDoc("fusible.ParseError", "A program's text is wrong at this `line` and `column`.",
                                     PyExc_ValueError, nullptr)};
  module.attr("ParseError") = known.parse_error;
}

const char* name_of(Op op) { return op == Op::matmul ? "matmul" : op_names[static_cast<std::size_t>(op)]; }

std::pair<Op, std::size_t> op_named(std::string_view name) {
#define FUSIBLE_UNARY(...) 1,
#define FUSIBLE_BINARY(...) 2,
#define FUSIBLE_TERNARY(...) 3,
  static constexpr std::array arities{FUSIBLE_ELEMENTWISE_OPS(FUSIBLE_UNARY, FUSIBLE_BINARY, FUSIBLE_TERNARY)};
#undef FUSIBLE_UNARY
#undef FUSIBLE_BINARY
#undef FUSIBLE_TERNARY
  if (name == "matmul") return {Op::matmul, 2};
  const std::size_t row = std::ranges::find(op_names, name) - op_names.begin();
  return {static_cast<Op>(row), arities.at(row)};
}

nb::tuple to_tuple(std::span<PyObject* const> objects) {
  nb::list list;
  for (const nb::handle object : objects) list.append(object);
  return nb::tuple(list);
}

nb::object wrap(const Scalar& scalar) {
  return std::visit(
      []<class T>(const T& value) -> nb::object {
        if constexpr (std::is_same_v<T, std::complex<double>>) {
          return nb::steal(PyComplex_FromDoubles(value.real(), value.imag()));
        } else if constexpr (std::is_same_v<T, BigInteger>) {
          return nb::steal(PyLong_FromDouble(value.nearest));
        } else {
          return nb::cast(value);
        }
      },
      scalar.value());
}

nb::object wrap(DType dtype) {
  return nb::borrow(dtype == DType::bfloat16 ? bfloat16_object() : numpy_dtype(dtype));
}

nb::tuple wrap(const Shape& shape) {
  auto extents = nb::steal<nb::tuple>(PyTuple_New(std::ssize(shape)));
  if (!extents.is_valid()) throw nb::python_error();
  for (Py_ssize_t axis = 0; const std::int64_t extent : shape) {
    nb::object item = extent >= 0                ? nb::int_(extent)
                      : extent == unknown_extent ? nb::none()
                                                 : nb::object(nb::str(symbol_name(extent).c_str()));
    PyTuple_SetItem(extents.ptr(), axis++, item.release().ptr());
  }
  return extents;
}

nb::tuple wrap_all(std::vector<Array> arrays) {
  nb::list list;
  for (Array& array : arrays) list.append(wrap(std::move(array)));
  return nb::tuple(list);
}

bool is_plain_operand(nb::handle object) {
  PyObject* raw = object.ptr();
  return held_array(object) != nullptr || PyFloat_CheckExact(raw) || PyLong_CheckExact(raw) || PyBool_Check(raw) ||
         PyComplex_CheckExact(raw) || numpy_scalar_dtype(object) || is_plain_numpy_array(object);
}

Array unshared(Array x, nb::handle object) {
  return held_array(object) == nullptr && detail::is_shared(x) ? copy(x) : std::move(x);
}

Argument::Argument(const char* function, nb::handle object, std::optional<DType> dtype) {
  if (const Array* array = held_array(object)) {
    std::construct_at(&operand_, *array);  // assigning would write it in pieces and then copy it, which stalls
  } else if (PyFloat_CheckExact(object.ptr())) {
    std::construct_at(&operand_, PyFloat_AsDouble(object.ptr()));
  } else if (const std::optional<Scalar> scalar = weak_scalar(object)) {
    operand_ = *scalar;
  } else if (std::optional<Array> theirs = from_numpy(object)) {
    made_ = wrap(*std::move(theirs));
    operand_ = *held_array(made_);
  } else {
    const nb::object as = dtype && is_sequence(object) ? wrap(*dtype) : nb::none();
    made_ = nb::module_::import_("fusible._creation").attr("read")(function, object, as);
    operand_ = *held_array(made_);
  }
}

Scalar to_scalar(const char* function, nb::handle object) {
  const Argument argument(function, object);
  const Array* array = argument.operand().array();
  if (array != nullptr && array->ndim() > 0)
    throw TypeError(function + (": expected a number, but got " + class_of(object)));
  return array != nullptr ? array->item() : argument.operand().scalar();
}

DType to_dtype(const char* function, nb::handle object) {
  if (const std::optional<DType> usual = quick_dtype(object)) return *usual;
  if (bfloat16_object().equal(object)) return DType::bfloat16;
  const nb::object dtype = known.make_dtype(object);
  for (int i = 0; i < numpy_dtype_count; ++i) {
    if (dtype.equal(numpy_dtype(static_cast<DType>(i)))) return static_cast<DType>(i);
  }
  throw TypeError(std::string(function) + ": " + nb::repr(dtype).c_str() + " is not one of Fusible's dtypes");
}

std::int64_t to_offset(const char* function, nb::handle object) {
  if (!is_integer(object)) throw TypeError(function + (": expected an integer, but got " + class_of(object)));
  return clamped(object);
}

std::int64_t to_integer(const char* function, nb::handle object) {
  const std::int64_t value = to_offset(function, object);
  if ((value == PY_SSIZE_T_MAX || value == PY_SSIZE_T_MIN) && !nb::int_(object).equal(nb::int_(value)))
    throw ValueError(function + std::string(": an integer overflows 64 bits"));
  return value;
}

double to_double(const char* function, nb::handle object) {
  double value = 0;
  if (!nb::try_cast(object, value))
    throw TypeError(function + (": expected a real number, but got " + class_of(object)));
  return value;
}

std::size_t to_choice(const char* function, const char* parameter, nb::handle object,
                      std::span<const char* const> names) {
  std::string message = std::string(function) + ": " + parameter + " must be ";
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (nb::isinstance<nb::str>(object) && object.equal(nb::str(names[i]))) return i;
    message.append(i == 0 ? "'" : i + 1 < names.size() ? ", '" : " or '").append(names[i]).append("'");
  }
  throw ValueError(message + ", not " + nb::repr(object).c_str());
}

std::vector<Array> to_arrays(const char* function, nb::handle sequence, Array (*convert)(const char*, nb::handle)) {
  if (PySequence_Check(sequence.ptr()) == 0)
    throw TypeError(function + (": expected a sequence of arrays, but got " + class_of(sequence)));
  std::vector<Array> arrays;
  for (const nb::handle item : sequence) arrays.push_back(convert(function, item));
  return arrays;
}

std::int64_t to_extent(const char* function, nb::handle object) {
  return nb::isinstance<nb::str>(object) ? symbol(nb::borrow<nb::str>(object).c_str())
                                         : to_integer(function, object);
}

Dims to_dims(const char* function, nb::handle object) {
  if (!PyTuple_CheckExact(object.ptr()) &&
      (is_integer(object) || nb::isinstance<nb::str>(object) || !nb::hasattr(object, "__len__")))
    return {to_extent(function, object)};
  Dims dims;
  for (const nb::handle item : object) {
    if (dims.size() == max_rank)
      throw ValueError(function + (": more axes than the limit of " + std::to_string(max_rank)));
    dims.push_back(to_extent(function, item));
  }
  return dims;
}

Axes to_axes(const char* function, nb::handle object) {
  if (object.is_none()) return {};
  const Dims axes = to_dims(function, object);
  for (const std::int64_t axis : axes) {
    if (axis < -static_cast<std::int64_t>(max_rank) && !symbol_name(axis).empty())
      throw TypeError(function + std::string(": an axis must be an integer, not a string"));
  }
  return axes;
}

Array to_indices(const char* function, nb::handle object) {
  const Array array = to_array(function, object);
  return is_sequence(object) && array.size() == 0 ? astype(array, DType::int64) : array;
}

std::optional<std::span<const Index>> to_basic_index(nb::handle key, std::span<Index> room) {
  const bool is_tuple = PyTuple_Check(key.ptr());
  const Py_ssize_t size = is_tuple ? PyTuple_Size(key.ptr()) : 1;
  if (size > std::ssize(room)) return std::nullopt;
  for (Py_ssize_t i = 0; i < size; ++i) {
    const std::optional<Index> part = to_basic_part(is_tuple ? PyTuple_GetItem(key.ptr(), i) : key);
    if (!part) return std::nullopt;
    room[i] = *part;
  }
  return room.first(size);
}

Selectors to_selectors(nb::handle key) {
  Selectors index;
  for (const nb::handle part : PyTuple_Check(key.ptr()) ? nb::borrow<nb::tuple>(key) : nb::make_tuple(key)) {
    const std::optional<Index> basic = to_basic_part(part);
    index.push_back(basic ? std::visit([](auto value) { return Selector(value); }, *basic) : to_index_array(part));
  }
  return index;
}

bool has_0d_index_array(nb::handle key) {
  const auto is_one = [](nb::handle part) {
    if (PyLong_CheckExact(part.ptr()) || PySlice_Check(part.ptr())) return false;
    const Array* array = held_array(part);
    if (array == nullptr) return is_numpy_array(part) && is_integer(part);
    return !array->is_scalar() && is_integer(part);
  };
  if (!PyTuple_Check(key.ptr())) return is_one(key);
  for (Py_ssize_t i = 0; i < PyTuple_Size(key.ptr()); ++i) {
    if (is_one(PyTuple_GetItem(key.ptr(), i))) return true;
  }
  return false;
}

void set_python_error(const std::exception_ptr& error) {
  // A message may quote a file's name or bytes, which need not be UTF-8.
  const auto message = [](const std::exception& e) {
    return nb::steal(PyUnicode_DecodeUTF8(e.what(), std::ssize(std::string_view(e.what())), "replace"));
  };
  const auto raise = [](const nb::object& instance) { PyErr_SetObject(instance.type().ptr(), instance.ptr()); };
  try {
    std::rethrow_exception(error);
  } catch (nb::python_error& e) {
    e.restore();
  } catch (const ParseError& e) {
    const nb::object instance = known.parse_error(message(e));
    instance.attr("line") = e.line;
    instance.attr("column") = e.column;
    raise(instance);
  } catch (const FileError& e) {
    raise(nb::handle(PyExc_OSError)(e.code, message(e)));
  } catch (const ValueError& e) {
    PyErr_SetObject(PyExc_ValueError, message(e).ptr());
  } catch (const TypeError& e) {
    PyErr_SetObject(PyExc_TypeError, message(e).ptr());
  } catch (const IndexError& e) {
    PyErr_SetObject(PyExc_IndexError, message(e).ptr());
  } catch (const AxisError& e) {
    PyErr_SetObject(known.axis_error.ptr(), message(e).ptr());
  } catch (const OverflowError& e) {
    PyErr_SetObject(PyExc_OverflowError, message(e).ptr());
  } catch (const MemoryError& e) {
    PyErr_SetObject(PyExc_MemoryError, message(e).ptr());
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& e) {
    PyErr_SetObject(PyExc_RuntimeError, message(e).ptr());
  }
}

}  // namespace fusible::python
