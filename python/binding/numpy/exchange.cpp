#include "exchange.h"

#include "../module.h"
#include "../ndarrays.h"

namespace fusible::python {
namespace {

using nb::handle;

constexpr std::size_t most_arguments = 8;
constexpr std::size_t most_arrays = 16;
constexpr int deepest_list = 3;
constexpr std::int64_t most_growth =
    8;  // of all the arrays together, or of their broadcast, over the limit for one

// The GIL guards these, and their references are never given up.
struct {
  std::int64_t fallbacks = 0;
  bool is_silent = true;
  bool has_routines = true;
  handle watchers;
  handle set_errors;
  handle reset_errors;
  handle ignoring_errors;
} exchange_state;

class Quiet : detail::Immovable {
 public:
  Quiet() : token_(exchange_state.set_errors(exchange_state.ignoring_errors)) {}
  ~Quiet() {
    const nb::error_scope kept;
    Py_XDECREF(PyObject_CallFunctionObjArgs(exchange_state.reset_errors.ptr(), token_.ptr(), nullptr));
  }

 private:
  nb::object token_;
};

// What a call's arguments hold, as far as a routine cares.
class Survey {
 public:
  explicit Survey(const Routine& routine) : routine_(routine) {}

  bool admits(const Arguments& call) {
    const Array* only = routine_.takes_any_mask && call.objects.size() == 1 ? held_array(call.objects[0]) : nullptr;
    if (only != nullptr && only->dtype() == DType::boolean) return true;
    for (std::size_t i = 0; i < call.objects.size(); ++i) {
      const bool is_positional = i < call.positional();
      is_table_ = is_positional && (routine_.tables >> i & 1U) != 0;
      if (!is_positional && !admits_keyword(PyTuple_GetItem(call.keywords, i - call.positional()), call.objects[i]))
        return false;
      if (!admits(call.objects[i], 0)) return false;
      if (i == 0) target_ = held_array(call.objects[0]);
      if (i == 0 && routine_.casts && target_ == nullptr) return false;
    }
    return !(narrows_ && has_inexact_array_) && total_ / most_growth <= routine_.most_elements;
  }

 private:
  bool admits_keyword(handle name, handle value) {
    const auto is = [&](const char* text) { return PyUnicode_CompareWithASCIIString(name.ptr(), text) == 0; };
    if (is("dtype")) note_dtype(value);
    return value.is_none() || !(is("out") || is("device") || is("like"));
  }

  void note_dtype(handle dtype) { narrows_ |= !dtype.is_none() && quick_dtype(dtype) != DType::float64; }

  // NumPy's cast of a float that does not fit is undefined, and it warns.
  bool may_cast(DType dtype) const {
    return !routine_.casts || target_ == nullptr || !detail::is_inexact(dtype) || dtype == target_->dtype() ||
           target_->dtype() == DType::float64 || target_->dtype() == DType::complex128;
  }

  bool admits_array(std::span<const std::int64_t> shape, DType dtype) {
    has_inexact_array_ |= detail::is_inexact(dtype);
    std::int64_t size = 1;
    for (const std::int64_t extent : shape) size *= extent;
    if (size == 0 || !may_cast(dtype)) return false;
    if (is_table_) return true;
    if (size > routine_.most_elements) return false;
    total_ += size;
    double broadcast = 1;
    for (std::size_t axis = 0; axis < extents_.size(); ++axis) {
      if (axis < shape.size()) extents_[axis] = std::max(extents_[axis], shape[shape.size() - 1 - axis]);
      broadcast *= static_cast<double>(extents_[axis]);
    }
    return broadcast / most_growth <= static_cast<double>(routine_.most_elements);
  }

  bool admits(handle object, int depth) {
    PyObject* raw = object.ptr();
    if (const Array* x = held_array(object)) {
      if (x->is_traced() || (routine_.writes && target_ != nullptr && detail::are_views_of_one_array(*x, *target_)))
        return false;
      return admits_array(x->shape(), x->dtype());
    }
    if (PyFloat_CheckExact(raw) || PyComplex_CheckExact(raw)) return may_cast(DType::float64);
    if (PyLong_CheckExact(raw)) return admits_integer(object);
    if (PyList_CheckExact(raw) || PyTuple_CheckExact(raw)) return admits_items(object, depth);
    if (object.is_none() || PyUnicode_CheckExact(raw) || PyBool_Check(raw) || raw == Py_Ellipsis) return true;
    if (const std::optional<DType> dtype = numpy_scalar_dtype(object))
      return detail::is_integer(*dtype) ? admits_integer(object) : may_cast(*dtype);
    if (is_plain_numpy_array(object)) return admits_array(elements_of(object).shape, dtype_of_plain(object));
    if (PySlice_Check(raw)) return true;
    note_dtype(object);
    return PyType_Check(raw) || is_numpy_dtype(object);
  }

  bool admits_integer(handle object) const {
    if (routine_.largest_integer == 0) return true;
    const Py_ssize_t value = PyNumber_AsSsize_t(object.ptr(), nullptr);
    return value <= routine_.largest_integer && value >= -routine_.largest_integer;
  }

  bool admits_items(handle items, int depth) {
    const auto item_of = PyList_CheckExact(items.ptr()) ? PyList_GetItem : PyTuple_GetItem;
    const Py_ssize_t size = Py_SIZE(items.ptr());
    total_ += is_table_ ? 0 : size;
    if (depth == deepest_list || total_ / most_growth > routine_.most_elements) return false;
    for (Py_ssize_t i = 0; i < size; ++i) {
      if (!admits(item_of(items.ptr(), i), depth + 1)) return false;
    }
    return true;
  }

  const Routine& routine_;
  const Array* target_ = nullptr;
  bool is_table_ = false;
  bool narrows_ = false;
  bool has_inexact_array_ = false;
  std::int64_t total_ = 0;
  std::array<std::int64_t, 4> extents_{1, 1, 1, 1};  // of the broadcast, from the last axis
};

// Whether NumPy can be given this as it is, since it neither is nor stands for an array of ours.
bool holds_no_array(handle object) {
  PyObject* raw = object.ptr();
  if (PyFloat_CheckExact(raw) || PyLong_CheckExact(raw) || object.is_none() || PyUnicode_CheckExact(raw) ||
      PyBool_Check(raw) || PyComplex_CheckExact(raw) || PyBytes_CheckExact(raw) || raw == Py_Ellipsis ||
      is_numpy_scalar(object) || is_numpy_dtype(object))
    return true;
  if (PySlice_Check(raw)) {
    Py_ssize_t unused = 0;
    if (PySlice_Unpack(raw, &unused, &unused, &unused) == 0) return true;
    PyErr_Clear();
    return false;
  }
  if (PyType_Check(raw)) return !object.is(handle(ndarray_type));
  return PyCallable_Check(raw) != 0 && !nb::hasattr(object.type(), "__array__");
}

// The arrays of one call, on their way to NumPy and back.
class Exchange : detail::Immovable {
 public:
  Exchange(detail::Loan::Terms terms, bool is_routine) : terms_(terms), is_routine_(is_routine) {}
  ~Exchange() {
    for (PyObject* object : std::span(passed_).first(passed_count_)) Py_DECREF(object);
    while (count_ > 0) std::destroy_at(&given(--count_));
  }

  bool take(const Arguments& call, std::size_t kept = 0) {
    if (call.objects.size() > most_arguments) return false;
    for (PyObject* object : call.objects) {
      nb::object passed = passed_count_ < kept ? nb::borrow(object) : for_numpy(object, 0);
      if (!passed.is_valid()) return false;
      passed_[passed_count_++] = passed.release().ptr();
    }
    return true;
  }

  /// Null after an error.
  nb::object call(handle function, const Arguments& like) {
    return nb::steal(PyObject_Vectorcall(function.ptr(), passed_.data(), like.positional(), like.keywords));
  }

  nb::object adopted(nb::object result, int depth = 0) {
    if (Py_TYPE(result.ptr()) == reinterpret_cast<PyTypeObject*>(numpy_array_type().ptr()))
      return adopted_array(result);
    if (Py_TYPE(result.ptr()) == array_type) return as_ndarrays(std::move(result), {});
    return is_sequence(result) && depth < deepest_list ? adopted_items(result, depth) : result;
  }

  bool has_crossed = false;

 private:
  // One of our arrays and what NumPy sees of it, or one of NumPy's own.
  struct Given : detail::Immovable {
    Given(handle object, detail::Loan::Terms terms) : object(nb::borrow(object)) {
      const Array* x = held_array(object);
      if (x == nullptr) {
        view = nb::borrow(object);
      } else if (loan.begin(*x, terms)) {
        view = begin_view(loan);
      }
    }

    ~Given() {
      if (loan.data() != nullptr) end_view(std::move(view), loan);
    }

    nb::object object;
    detail::Loan loan;
    nb::object view;
  };

  Given& given(std::size_t i) { return *std::launder(reinterpret_cast<Given*>(room_[i].bytes.data())); }

  nb::object for_numpy(handle object, int depth) {
    const Array* x = held_array(object);
    if (x != nullptr || Py_TYPE(object.ptr()) == reinterpret_cast<PyTypeObject*>(numpy_array_type().ptr())) {
      if (count_ == most_arrays || (x != nullptr && x->is_scalar())) return {};
      const Given* one = new (room_[count_].bytes.data()) Given(object, terms_);
      count_ += 1;
      has_crossed |= x != nullptr;
      return one->view;
    }
    if (PyList_CheckExact(object.ptr()) || PyTuple_CheckExact(object.ptr()))
      return depth < deepest_list ? items_for_numpy(object, depth) : nb::object();
    return holds_no_array(object) ? nb::borrow(object) : nb::object();
  }

  // The very same list or tuple if no item changes. Computing an array may let another thread change a list.
  template <class Convert>
  static nb::object with_items(handle items, Convert convert) {
    const bool is_list = PyList_Check(items.ptr());
    const auto item_of = is_list ? PyList_GetItem : PyTuple_GetItem;
    nb::object copy;
    const Py_ssize_t size = Py_SIZE(items.ptr());
    for (Py_ssize_t i = 0; i < size; ++i) {
      PyObject* item = item_of(items.ptr(), i);
      if (item == nullptr) throw nb::python_error();
      if (!copy.is_valid() && (PyFloat_CheckExact(item) || PyLong_CheckExact(item))) continue;
      nb::object one = convert(item);
      if (!one.is_valid()) return one;
      if (!copy.is_valid() && one.is(item)) continue;
      if (!copy.is_valid()) {
        copy = checked(is_list ? PyList_New(size) : PyTuple_New(size));
        for (Py_ssize_t j = 0; j < i; ++j) set_item(copy, j, checked(Py_XNewRef(item_of(items.ptr(), j))));
      }
      set_item(copy, i, std::move(one));
    }
    return copy.is_valid() ? copy : nb::borrow(items);
  }

  static void set_item(handle items, Py_ssize_t i, nb::object item) {
    (PyList_Check(items.ptr()) ? PyList_SetItem : PyTuple_SetItem)(items.ptr(), i, item.release().ptr());
  }

  nb::object items_for_numpy(handle items, int depth) {
    return with_items(items, [&](handle item) { return for_numpy(item, depth + 1); });
  }

  nb::object adopted_items(const nb::object& items, int depth) {
    const bool is_private = Py_REFCNT(items.ptr()) == 1;
    nb::object copy = with_items(items, [&](handle item) {
      return is_private && is_numpy_array(item) && is_fresh(item) ? copied(item)
                                                                  : adopted(nb::borrow(item), depth + 1);
    });
    const bool is_named = !PyTuple_CheckExact(items.ptr()) && !copy.is(items) && nb::hasattr(items, "_make");
    return is_named ? items.attr("_make")(copy) : copy;
  }

  // Borrowing takes longer than copying a few elements.
  nb::object copied(handle result) {
    constexpr std::int64_t most_copied_bytes = 16 << 10;
    const Elements elements = elements_of(result);
    if (elements.size * elements.itemsize > most_copied_bytes) return borrowed(result);
    has_crossed = true;
    return wrap(
        [&] {
          return detail::copy_of(std::bit_cast<const void*>(elements.address), dtype_of_plain(result),
                                 Shape(elements.shape));
        },
        ndarray_type);
  }

  nb::object borrowed(handle result) {
    const std::optional<Memory> memory = memory_of(result);
    if (!memory) return nb::borrow(result);
    has_crossed = true;
    return wrap([&] { return borrow(*memory); }, ndarray_type);
  }

  nb::object adopted_array(const nb::object& result) {
    if (is_fresh(result)) return copied(result);
    const handle base = base_of_numpy_array(result);
    for (std::size_t i = 0; i < count_; ++i) {
      const Given& one = given(i);
      const bool is_converted = is_routine_ && one.loan.data() == nullptr && one.view.is(passed_[0]);
      if (one.view.is(result)) return is_converted ? borrowed(result) : as_ndarrays(one.object, {});
      if (!one.view.is(base) || one.loan.data() == nullptr) continue;
      const std::optional<Memory> memory = memory_of(result, false);
      std::optional<Array> view = memory ? one.loan.view_of(*memory) : std::nullopt;
      nb::object ours = view ? wrap([&] { return *std::move(view); }, ndarray_type) : borrowed(result);
      if (held_array(ours) != nullptr) set_base(ours, one.object);
      return ours;
    }
    const Elements elements = elements_of(result);
    bool may_be_view = false;
    for (std::size_t i = 0; i < count_ && base.is_valid(); ++i) {
      may_be_view |= given(i).loan.data() == nullptr;
      if (!given(i).loan.holds(std::bit_cast<const void*>(elements.address))) continue;
      nb::object ours = borrowed(result);
      if (held_array(ours) != nullptr) set_base(ours, given(i).object);
      return ours;
    }
    // Vectors that are parts of one new array, as those of `nonzero` are, would stay shared with each other.
    if (!is_routine_ || may_be_view || !base.is_valid() || elements.shape.size() != 1) return borrowed(result);
    const std::optional<Memory> memory = memory_of(result, false);
    return memory ? wrap([&] { return copy_from(*memory); }, ndarray_type) : result;
  }

  struct alignas(Given) Room {
    std::array<std::byte, sizeof(Given)> bytes;
  };

  detail::Loan::Terms terms_;
  bool is_routine_;
  std::size_t count_ = 0;
  std::size_t passed_count_ = 0;
  std::array<Room, most_arrays> room_;  // not cleared, which would take as long as a short call
  std::array<PyObject*, most_arguments> passed_;
};

}  // namespace

nb::object try_routine(handle function, const Routine& routine, const Arguments& call) {
  if (!exchange_state.is_silent || !exchange_state.has_routines || !detail::is_direct_on_host() ||
      !Survey(routine).admits(call))
    return {};
  Exchange exchange(routine.is_exact ? detail::Loan::Terms::at_hand : detail::Loan::Terms::unless_lent, true);
  if (!exchange.take(call)) return {};
  std::optional<Quiet> quiet;
  if (routine.is_quiet) quiet.emplace();
  if (nb::object result = exchange.call(function, call); result.is_valid())
    return exchange.adopted(std::move(result));
  if (PyErr_ExceptionMatches(PyExc_Exception) == 0) throw nb::python_error();
  PyErr_Clear();
  return {};
}

nb::object try_fallback(handle function, const Arguments& call, bool is_counted, std::size_t kept) {
  const bool is_watched = !exchange_state.is_silent || Py_SIZE(exchange_state.watchers.ptr()) > 0;
  if ((is_counted && is_watched) || !detail::is_direct_on_host()) return {};
  Exchange exchange(detail::Loan::Terms::unless_lent, false);
  if (!exchange.take(call, kept)) return {};
  nb::object result = exchange.call(function, call);
  if (result.is_valid()) result = exchange.adopted(std::move(result));
  exchange_state.fallbacks += is_counted && exchange.has_crossed ? 1 : 0;
  if (!result.is_valid()) throw nb::python_error();
  return result;
}

void bind_exchange(nb::module_& inner) {
  const nb::object variable = nb::module_::import_("numpy._core.umath").attr("_extobj_contextvar");
  exchange_state.set_errors = nb::object(variable.attr("set")).release();
  exchange_state.reset_errors = nb::object(variable.attr("reset")).release();
  const nb::object ignoring = nb::module_::import_("numpy").attr("errstate")(nb::arg("all") = "ignore");
  ignoring.attr("__enter__")();
  exchange_state.ignoring_errors = variable.attr("get")().release();
  ignoring.attr("__exit__")(nb::none(), nb::none(), nb::none());
  exchange_state.watchers = nb::list().release();

  inner.attr("most_small_elements") = detail::most_small_elements;
  inner.attr("fallback_watchers") = exchange_state.watchers;
  inner.def("is_direct_on_host", detail::is_direct_on_host);
  inner.def("count_fallbacks", [](std::int64_t more) { return exchange_state.fallbacks += more; });
  inner.def("set_fallback_silent", [](bool is_silent) { exchange_state.is_silent = is_silent; });
  inner.def("set_small_tier", [](bool is_on) {
    detail::set_small_tier(is_on);
    return std::exchange(exchange_state.has_routines, is_on);
  });
}

}  // namespace fusible::python
