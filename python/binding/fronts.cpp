#include "fronts.h"

#include <nanobind/stl/vector.h>

#include <fusible/detail/elements.h>
#include "module.h"
#include "ndarrays.h"

namespace fusible::python {
namespace {

using nb::handle;

constexpr int deepest_result = 3;

// It is changed in place if nothing else can see it.
nb::object with_type(nb::object array, PyTypeObject* type) {
  if (Py_REFCNT(array.ptr()) > 1) {
    nb::object other = wrap([&] { return *held_array(array); }, type);
    fields_of(other).base = Py_XNewRef(fields_of(array).base);
    return other;
  }
  handle(type).inc_ref();
  array.type().dec_ref();
  Py_SET_TYPE(array.ptr(), type);
  return array;
}

nb::object as_ndarray(nb::object result, Objects arguments, Front front) {
  const Array& x = *held_array(result);
  if (x.is_scalar()) return front == Front::standard || x.is_weak() ? result : as_numpy_scalar(std::move(result));
  result = with_type(std::move(result), ndarray_type);
  // A view in another dtype has elements of its own, and names what it was made from.
  const Array& whole = *held_array(fields_of(result).base != nullptr ? fields_of(result).base : result.ptr());
  for (PyObject* argument : arguments) {
    const Array* array = held_array(argument);
    if (array == nullptr || !detail::are_views_of_one_array(whole, *array)) continue;
    set_base(result, argument);
    break;
  }
  return result;
}

nb::object converted(nb::object result, Objects arguments, Front front, int depth) {
  if (Py_TYPE(result.ptr()) == array_type) return as_ndarray(std::move(result), arguments, front);
  if (!is_sequence(result) || depth == deepest_result) return result;
  nb::list items;
  bool has_changed = false;
  for (const handle item : result) {
    const nb::object one = converted(nb::borrow(item), arguments, front, depth + 1);
    has_changed |= !one.is(item);
    items.append(one);
  }
  if (!has_changed) return result;
  if (PyList_Check(result.ptr())) return items;
  return nb::hasattr(result, "_make") ? result.attr("_make")(items) : nb::tuple(items);
}

// NumPy keeps what it does about errors in one immutable object, so Python is asked only when that is another.
struct {
  handle variable;
  handle get;
  handle seen;
  bool is_strict = false;
} error_state;

nb::object base_of(handle x) {
  if (fields_of(x).base != nullptr) return nb::borrow(fields_of(x).base);
  nb::object lender = lender_of(*held_array(x));
  if (lender.is_none()) return lender;
  nb::object outer = lender.attr("base");
  const Memory whole = memory_of(lender).value_or(Memory());
  const Memory own = share(*held_array(x));
  const bool is_the_lender = own.data == whole.data && own.shape == whole.shape && own.strides == whole.strides;
  return is_the_lender || is_numpy_array(outer) ? outer : lender;
}

// An operand as an Array, if that takes no Python. NumPy's memory is borrowed.
nb::object quick_array(handle object) {
  if (const Array* array = held_array(object))
    return array->is_weak()     ? wrap(full({}, *array))
           : is_ndarray(object) ? wrap(Array(*array))
                                : nb::borrow(object);
  if (const std::optional<Memory> memory = memory_of(object)) return wrap(borrow(*memory));
  return PyFloat_CheckExact(object.ptr()) || numpy_scalar_dtype(object) ? wrap(to_array("array", object))
                                                                        : nb::none();
}

}  // namespace

nb::object as_numpy_scalar(nb::object scalar) {
  const Array& x = *held_array(scalar);
  ElementBytes value;
  return detail::read_scalar(x, &value) ? make_numpy_scalar(&value, x.dtype())
                                        : with_type(std::move(scalar), lazy_scalar_type);
}

void set_base(handle view, handle of) {
  PyObject* root = fields_of(of).base != nullptr ? fields_of(of).base : of.ptr();
  Py_XDECREF(std::exchange(fields_of(view).base, Py_NewRef(root)));
}

nb::object shared_part(handle x, bool is_imaginary) {
  const Array& z = array_in(x);
  if (!detail::is_complex(z.dtype())) return is_imaginary ? nb::object() : nb::borrow(x);
  if (z.is_traced() || z.is_scalar() || !detail::is_direct_on_host() || z.device() != Device()) return {};
  Memory memory = share(z);
  memory.dtype = detail::component(z.dtype());
  memory.data = static_cast<std::byte*>(memory.data) + (is_imaginary ? itemsize(memory.dtype) : 0);
  for (std::int64_t& stride : memory.strides) stride *= 2;
  nb::object part = wrap([&] { return borrow(memory); }, ndarray_type);
  set_base(part, x);
  return part;
}

bool has_ndarray(Objects objects) {
  return std::ranges::any_of(objects, [](PyObject* object) {
    if (is_ndarray(object)) return true;
    if (!PyList_CheckExact(object) && !PyTuple_CheckExact(object)) return false;
    const auto item_of = PyList_CheckExact(object) ? PyList_GetItem : PyTuple_GetItem;
    for (Py_ssize_t i = PyObject_Size(object); i-- > 0;) {
      if (is_ndarray(item_of(object, i))) return true;
    }
    return false;
  });
}

nb::object as_ndarrays(nb::object result, Objects arguments, Front front) {
  return converted(std::move(result), arguments, front, 0);
}

bool is_strict() {
#ifdef Py_LIMITED_API
  nb::object state = checked(PyObject_CallNoArgs(error_state.get.ptr()));
#else
  PyObject* value = nullptr;
  PyContextVar_Get(error_state.variable.ptr(), nullptr, &value);
  nb::object state = checked(value);
#endif
  if (state.is(error_state.seen)) return error_state.is_strict;
  const bool answer = nb::cast<bool>(nb::module_::import_("fusible._errstate").attr("is_strict")());
  error_state.is_strict = answer;
  std::exchange(error_state.seen, state.release()).dec_ref();
  return answer;
}

nb::object handover(const char* name) {
  static constinit PyObject* module = nullptr;  // not a guarded static, since importing may let another thread run
  if (module == nullptr) module = nb::module_::import_("fusible._handover").release().ptr();
  return handle(module).attr(name);
}

void bind_fronts(nb::module_& inner) {
  error_state.variable = nb::object(nb::module_::import_("numpy._core.umath").attr("_extobj_contextvar")).release();
  error_state.get = nb::object(error_state.variable.attr("get")).release();

  inner.def("as_ndarrays", [](handle result) { return as_ndarrays(nb::borrow(result), {}); }, nb::arg().none());
  inner.def("quick_array", quick_array, nb::arg().none());
  inner.def("can_borrow", [](handle object) { return memory_of(object).has_value(); }, nb::arg().none());
  inner.def("glimpse", detail::glimpse);
  inner.def("plain", [](const Array& x) { return x; });
  inner.def("is_under_transform", detail::is_under_transform);
  inner.def("shorten_scalar_operators", shorten_scalar_operators);
  inner.def("is_strict", is_strict);
  inner.def("base_of", base_of);
  inner.def("has_writable_memory", [](const Array& x) {
    const nb::object lender = lender_of(x);
    return lender.is_none() ? !x.is_traced() && !detail::lender_of(x)
                            : nb::cast<bool>(lender.attr("flags").attr("writeable"));
  });
  inner.def("set_base", [](handle view, handle of) {
    if (held_array(view) == nullptr || held_array(of) == nullptr) throw TypeError("set_base: expected arrays");
    set_base(view, of);
  });
  inner.def("rebind", [](Array& x, const Array& other) { x = other; });
  inner.def("share_for_life", detail::share_for_life);
  inner.def("set_writable", detail::set_writable);

  const auto listed = [](const Dims& order) { return std::vector(order.begin(), order.end()); };
  inner.def("memory_order", [listed](const std::vector<Array>& operands, std::size_t rank) {
    return listed(detail::memory_order(operands, rank));
  });
  inner.def("copy_order", [listed](const Array& x) { return listed(detail::copy_order(x)); });
  inner.def("in_order", [](const Array& x, handle order) { return detail::in_order(x, to_dims("order", order)); });
  for (const Op op : {Op::pow, Op::floor_divide}) {
    inner.def(name_of(op), [op](handle x, handle y) {
      const char* name = name_of(op);
      return detail::numpy_values(op, std::array{Argument(name, x).operand(), Argument(name, y).operand()});
    });
  }
}

}  // namespace fusible::python
