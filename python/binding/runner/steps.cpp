// What rewritten code calls in the place of an operator, a call, a subscript or a store. A method either does just
// what Python would have done, or defers it. It first settles what is pending if it may run anyone else's code.
#include <nanobind/stl/string.h>

#include <unordered_map>

#include "../module.h"
#include "../ndarrays.h"
#include "choice.h"
#include "fusing.h"
#include "plain_code.h"
#include "site.h"

namespace fusible::python::runner {
namespace {

using nb::handle;

// These are never destroyed, since code runs during exit.
struct Table {
  std::unordered_map<PyObject*, Operation> functions;
  std::unordered_map<PyObject*, Operation> methods;  // by their interned names
  std::unordered_map<PyObject*, handle> outers;      // the method of some ufuncs, as one object for all calls
  handle outer = PyUnicode_InternFromString("outer");
  std::vector<const Operation*> operators;
  std::vector<handle> in_place;
  const Operation* subscript = nullptr;
  handle is_plain_attribute;
  std::array<handle, 3> slice_parts{PyUnicode_InternFromString("start"), PyUnicode_InternFromString("stop"),
                                    PyUnicode_InternFromString("step")};
};
constinit Table* table = nullptr;

const Operation* find(const std::unordered_map<PyObject*, Operation>& rows, handle key) {
  const auto row = rows.find(key.ptr());
  return row != rows.end() ? &row->second : nullptr;
}

// No result of these operands has more elements than this. It is 0 if none is an array.
double bound_of(Objects objects) {
  double bound = 0;
  for (const handle object : objects) {
    if (deferred_in(object) != nullptr) return HUGE_VAL;
    if (is_numpys(object)) bound = std::max(bound, 1.0) * static_cast<double>(elements_of(object).size);
  }
  return bound;
}

// Whether the call can simply be made.
bool is_plain(Site& site, Objects objects) {
  const double bound = bound_of(objects);
  site.idle();
  return bound < fewest_elements && first_pending == nullptr && (observer == nullptr || bound == 0);
}

// A pending op, or null if NumPy should compute this at once. That is then safe for what is pending.
nb::object try_to_defer(Site& site, const Operation& operation, const Arguments& arguments) {
  Estimate estimate;
  const bool is_known = is_understood(operation, arguments);
  const char* reason =
      is_known ? why_not_deferred(operation, arguments, estimate) : "of the types of its arguments";
  if (reason == nullptr) {
    site.meet(estimate);
    return defer(operation, arguments, std::move(estimate));
  }
  if (!is_known || reason == other_arguments.data()) settle();
  if (operation.form == Form::pointwise) site.leave_to_numpy(arguments.objects);
  if (observer != nullptr && operation.form != Form::harmless && bound_of(arguments.objects) > 0)
    note("numpy", operation.name, reason);
  return {};
}

nb::object apply(Site& site, const Operation& operation, const Arguments& arguments, bool may_stay_deferred) {
  nb::object deferred = try_to_defer(site, operation, arguments);
  if (!deferred.is_valid()) return call_on_values(operation.theirs, arguments, "NumPy computes what follows");
  return may_stay_deferred && operation.form < Form::reduced ? deferred : computed(deferred);
}

// ---- reading

// operate(2 * row + whether it may stay deferred, *operands)
nb::object operate(Site& site, const Arguments& given) {
  const std::size_t code = PyLong_AsSize_t(given.objects[0]);
  const Operation& operation = *table->operators.at(code / 2);
  const Arguments operands{given.objects.subspan(1)};
  if (is_plain(site, operands.objects)) return operands.pass_to(operation.theirs);
  return apply(site, operation, operands, code % 2 == 1);
}

// owner(object, name) gives the object, whose attribute is about to be read.
nb::object owner(Site& /*site*/, const Arguments& given) {
  const handle object = given.objects[0];
  if (first_pending == nullptr || is_numpys(object)) return nb::borrow(object);
  const bool is_of_module = PyModule_CheckExact(object.ptr()) &&
                            PyDict_GetItem(PyModule_GetDict(object.ptr()), given.objects[1]) != nullptr;
  if (!is_of_module && !table->is_plain_attribute(object, handle(given.objects[1])).is(Py_True)) settle();
  return nb::borrow(object);
}

// member(object, name) gives what `call` is to call. For a method of a large array, that is a Deferred.
nb::object member(Site& site, const Arguments& given) {
  const Objects self = given.objects.first(1);
  const bool is_array = deferred_in(self[0]) != nullptr || is_numpys(self[0]);
  const bool is_wanted =
      is_array && (first_pending != nullptr || observer != nullptr || bound_of(self) >= fewest_elements);
  if (const Operation* method = is_wanted ? find(table->methods, given.objects[1]) : nullptr) {
    nb::object receiver = is_numpys(self[0]) ? already(self[0]) : nb::borrow(self[0]);
    deferred_in(receiver)->method = method;
    return receiver;
  }
  if (const auto outer = table->outers.find(self[0]);
      outer != table->outers.end() && given.objects[1] == table->outer.ptr())
    return nb::borrow(outer->second);
  const nb::object object = computed(self[0]);
  owner(site, {std::array{object.ptr(), given.objects[1]}});
  return checked(PyObject_GetAttr(object.ptr(), given.objects[1]));
}

// call(whether it may stay deferred, function, *arguments, **keywords)
nb::object call(Site& site, const Arguments& given) {
  const bool may_stay_deferred = given.objects[0] == Py_True;
  const handle function = given.objects[1];
  const Deferred* receiver = deferred_in(function);
  const Arguments arguments{given.objects.subspan(receiver != nullptr ? 1 : 2), given.keywords};
  if (is_plain(site, arguments.objects)) return arguments.pass_to(function);
  if (receiver != nullptr) return apply(site, *receiver->method, arguments, may_stay_deferred);
  if (const Operation* operation = find(table->functions, function))
    return apply(site, *operation, arguments, may_stay_deferred);
  settle();
  return call_on_values(function, arguments);
}

// Whether an array gives a view or an element for this key, and runs nobody's code to find it.
bool is_basic(handle key) {
  const auto is_bound = [](handle part) {
    return PyLong_CheckExact(part.ptr()) || part.is_none() ||
           detail::is_integer(numpy_scalar_dtype(part).value_or(DType::boolean));
  };
  const auto is_part = [&](handle part) {
    if (!PySlice_Check(part.ptr())) return is_bound(part) || part.ptr() == Py_Ellipsis;
    return std::ranges::all_of(table->slice_parts, [&](handle name) { return is_bound(nb::getattr(part, name)); });
  };
  if (!PyTuple_CheckExact(key.ptr())) return is_part(key);
  for (Py_ssize_t i = PyTuple_Size(key.ptr()); i-- > 0;) {
    if (!is_part(PyTuple_GetItem(key.ptr(), i))) return false;
  }
  return true;
}

// item(object, key)
nb::object item(Site& site, const Arguments& given) {
  PyObject* object = given.objects[0];
  const handle key = current(given.objects[1]);
  site.idle();
  if (is_numpys(object) && (is_numpys(key) || deferred_in(key) != nullptr))
    return apply(site, *table->subscript, given, false);
  if (first_pending != nullptr) {
    const bool is_container =
        is_numpys(object) || PyList_CheckExact(object) || PyTuple_CheckExact(object) || PyDict_CheckExact(object);
    if (!is_container || !(is_basic(key) || is_inert(key))) settle();
  }
  return checked(PyObject_GetItem(object, current(key).ptr()));
}

nb::object settle_all(Site& /*site*/, const Arguments& /*given*/) {
  settle();
  return nb::none();
}

// ---- writing

// store(value, object, key)
nb::object store(Site& site, const Arguments& given) {
  const handle object = given.objects[1];
  const handle key = given.objects[2];
  site.idle();
  if (Deferred* value = deferred_in(current(given.objects[0]));
      value != nullptr && is_plain_numpy_array(object) && is_basic(key)) {
    site.meet(written(value->estimate, Casting::assignment));
    value->unlink();
    const nb::object target = nb::steal(PyObject_GetItem(object.ptr(), key.ptr()));
    PyErr_Clear();  // the store below raises it again
    if (target.is_valid() && fuse_into(target, *value, Casting::assignment)) return nb::none();
  }
  if (PyObject_SetItem(object.ptr(), key.ptr(), computed(given.objects[0]).ptr()) < 0) throw nb::python_error();
  return nb::none();
}

// update(row, target, value) is `target op= value`, and gives the result.
nb::object update(Site& site, const Arguments& given) {
  const std::size_t row = PyLong_AsSize_t(given.objects[0]);
  const Arguments operands{given.objects.subspan(1)};
  const handle target = operands.objects[0];
  if (!is_plain(site, operands.objects) && is_numpys(target)) {
    if (const nb::object result = try_to_defer(site, *table->operators.at(row), operands); result.is_valid()) {
      deferred_in(result)->unlink();
      if (fuse_into(target, *deferred_in(result), Casting::in_place)) return nb::borrow(target);
    }
  }
  return call_on_values(table->in_place.at(row), operands);
}

// The target of `object[key] op= value` or `object.name op= value` is read first, and kept with its place.
template <auto get>
nb::object fetch(Site& /*site*/, const Arguments& given) {
  return nb::make_tuple(handle(given.objects[0]), handle(given.objects[1]),
                        checked(get(given.objects[0], given.objects[1])));
}

// (row, what `fetch` gave, value)
template <auto set>
nb::object update_fetched(Site& site, const Arguments& given) {
  const auto part = [&](Py_ssize_t i) { return PyTuple_GetItem(given.objects[1], i); };
  const nb::object result = update(site, {std::array{given.objects[0], part(2), given.objects[2]}});
  if (set(part(0), part(1), result.ptr()) < 0) throw nb::python_error();
  return nb::none();
}

// ---- the class

nb::object make_site_type() {
  static std::array methods{site_method<Site, operate, 2>("operate"),
                            site_method<Site, owner, 2>("owner"),
                            site_method<Site, member, 2>("member"),
                            site_method<Site, call, 2>("call"),
                            site_method<Site, item, 2>("item"),
                            site_method<Site, settle_all, 0>("settle"),
                            site_method<Site, store, 3>("store"),
                            site_method<Site, update, 3>("update"),
                            site_method<Site, fetch<PyObject_GetItem>, 2>("fetch_item"),
                            site_method<Site, fetch<PyObject_GetAttr>, 2>("fetch_attribute"),
                            site_method<Site, update_fetched<PyObject_SetItem>, 3>("update_item"),
                            site_method<Site, update_fetched<PyObject_SetAttr>, 3>("update_attribute"),
                            PyMethodDef{}};
  std::array slots{slot(Py_tp_methods, methods.data()), PyType_Slot{}};
  PyType_Spec spec{"fusible._core.runner.Site", sizeof(Site), 0,
                   Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots.data()};
  return checked(PyType_FromSpec(&spec));
}

Operation operation_of(handle theirs, handle row) {
  static constexpr std::array forms{"pointwise", "cast",     "power", "rearranged", "outer",  "reduced",
                                    "rows",      "selected", "other", "product",    "stable", "harmless"};
  const auto values = [&](const char* column) {
    return static_cast<Values>(to_choice("runner", column, row.attr(column), std::array{"", "floats", "booleans"}));
  };
  return {.name = nb::cast<std::string>(row.attr("name")),
          .theirs = theirs.inc_ref(),
          .form = static_cast<Form>(to_choice("runner", "form", row.attr("form"), forms)),
          .operands = nb::cast<std::size_t>(row.attr("operands")),
          .least = nb::cast<double>(row.attr("least")),
          .overhead = nb::cast<double>(row.attr("overhead")),
          .is_exact = nb::cast<bool>(row.attr("is_exact")),
          .takes_narrow = nb::cast<bool>(row.attr("takes_narrow")),
          .gives = values("gives"),
          .refuses = values("refuses"),
          .complex = static_cast<Complex>(
              to_choice("runner", "complex", row.attr("complex"), std::array{"", "exact", "inexact", "real"}))};
}

}  // namespace
}  // namespace fusible::python::runner

void fusible::python::bind_runner(nb::module_& inner) {
  using namespace runner;
  table = new Table;
  numpy_type = reinterpret_cast<PyTypeObject*>(numpy_array_type().ptr());
  make_deferred_type();

  // A gate and its site last as long as the process.
  inner.def("make_site", [type = make_site_type().release()](handle gate) {
    nb::object site = checked(PyType_GenericAlloc(reinterpret_cast<PyTypeObject*>(type.ptr()), 0));
    reinterpret_cast<Site*>(site.inc_ref().ptr())->gate = gate.inc_ref().ptr();
    return site;
  });
  inner.def("add_function", [](handle theirs, handle row) {
    table->functions.try_emplace(theirs.ptr(), operation_of(theirs, row));
  });
  inner.def("add_outer", [](handle ufunc, handle method) { table->outers.try_emplace(ufunc.ptr(), method); });
  inner.def("add_method", [](handle name, handle theirs, handle row) {
    table->methods.try_emplace(name.inc_ref().ptr(), operation_of(theirs, row));
  });
  inner.def("finish",
            [](const nb::list& operators, const nb::list& in_place, handle subscript, handle is_plain_attribute) {
              for (const handle function : operators)
                table->operators.push_back(&table->functions.at(function.ptr()));
              for (const handle function : in_place) table->in_place.push_back(function.inc_ref());
              table->subscript = &table->functions.at(subscript.ptr());
              table->is_plain_attribute = is_plain_attribute.inc_ref();
            });
  inner.def("show_plain_code", show_plain_code);
  inner.def("set_observer", [](handle given) { observer = given.inc_ref().ptr(); });
  inner.def("set_checker", [](handle given) { checker = given.inc_ref().ptr(); });
}
