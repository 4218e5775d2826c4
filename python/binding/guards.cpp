// The part of a compiled function's guards that runs on every call. python/fusible/_guards/ makes the steps.
#include "define.h"
#include "module.h"

namespace fusible::python {
namespace {

using nb::handle;

/// How a step finds values, and what its keys are.
enum class Read : std::uint8_t {
  variables,   ///< a dict, and names in it
  cells,       ///< the cells of a closure
  members,     ///< names, for `getattr`
  attributes,  ///< a class or None, and names in the `__dict__` of that or of the holder
  names,       ///< likewise, but it finds nothing unless those are not just the names that are there
  entries,     ///< nothing; it finds a dict's keys and values
  computed,    ///< a function from the holder to an iterable
};

constinit PyObject* absent = nullptr;  // the reference is never given up

handle item(handle tuple, Py_ssize_t position) { return PyTuple_GetItem(tuple.ptr(), position); }
Py_ssize_t number(handle integer) { return PyLong_AsSsize_t(integer.ptr()); }

void add_or_absent(nb::list& values, PyObject* found) {
  if (found == nullptr && PyErr_ExceptionMatches(PyExc_Exception) == 0) throw nb::python_error();
  if (found == nullptr) PyErr_Clear();
  values.append(found != nullptr ? nb::steal(found) : nb::borrow(absent));
}

void read_into(Read how, handle holder, handle keys, nb::list& values) {
  const auto each = [](handle tuple) { return nb::borrow<nb::tuple>(tuple); };
  const auto own_dict = [&] { return nb::getattr(item(keys, 0).is_none() ? holder : item(keys, 0), "__dict__"); };
  switch (how) {
    case Read::variables:
      for (const handle name : each(item(keys, 1))) {
        PyObject* found = PyDict_GetItem(item(keys, 0).ptr(), name.ptr());
        values.append(handle(found != nullptr ? found : absent));
      }
      return;
    case Read::cells:
      for (const handle cell : each(keys))
        add_or_absent(values, PyObject_GetAttrString(cell.ptr(), "cell_contents"));
      return;
    case Read::members:
      for (const handle name : each(keys)) add_or_absent(values, PyObject_GetAttr(holder.ptr(), name.ptr()));
      return;
    case Read::attributes: {
      const nb::object dict = own_dict();
      for (const handle name : each(item(keys, 1))) add_or_absent(values, PyObject_GetItem(dict.ptr(), name.ptr()));
      return;
    }
    case Read::names:
      if (nb::tuple(handle(own_dict())).not_equal(item(keys, 1))) values.append(handle(absent));
      return;
    case Read::entries:
      values.extend(checked(PyDict_Keys(holder.ptr())));
      return values.extend(checked(PyDict_Values(holder.ptr())));
    case Read::computed: return values.extend(keys(holder));
  }
}

// Each step is the number of its holder, a Read, its keys, and how many values there are afterwards.
nb::object follow(const nb::list& roots, const nb::list& steps, const nb::list& kinds) {
  nb::list values;
  values.extend(roots);
  std::size_t known = 0;  // how many have the type that they should
  const auto have_their_types = [&](std::size_t count) {
    for (; known < count; ++known) {
      if (!handle(values[known]).type().is(kinds[known])) return false;
    }
    return values.size() == count;
  };
  if (!have_their_types(roots.size())) return nb::none();
  for (const handle step : steps) {
    read_into(static_cast<Read>(number(item(step, 1))), values[number(item(step, 0))], item(step, 2), values);
    const auto count = static_cast<std::size_t>(number(item(step, 3)));
    if (values.size() != count || !have_their_types(count)) return nb::none();
  }
  return values;
}

// Each pair is the number of a value, and what it should be.
bool has_values(const nb::list& values, const nb::list& pairs, const nb::callable& is_same) {
  for (const handle pair : pairs) {
    const nb::object value = values[number(item(pair, 0))];
    if (!value.is(item(pair, 1)) && !nb::cast<bool>(is_same(value, item(pair, 1)))) return false;
  }
  return true;
}

}  // namespace

void bind_guards(nb::module_& inner) {
  absent = handle(&PyBaseObject_Type)().release().ptr();
  inner.attr("absent") = handle(absent);
  define(inner, "read", [](handle how, handle holder, handle keys) {
    nb::list values;
    read_into(static_cast<Read>(number(how)), holder, keys, values);
    return values;
  });
  inner.def("follow", follow);
  inner.def("has_values", has_values);
}

}  // namespace fusible::python
