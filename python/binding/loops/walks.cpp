#include "walks.h"

#include "../ndarrays.h"

namespace fusible::python::loops {

using nb::handle;

namespace {

handle walk_class() {
  static const handle type =
      handle(&PyType_Type)("Walk", nb::make_tuple(handle(&PyTuple_Type)), nb::dict()).release();
  return type;
}

nb::object make_walk(const nb::list& items) { return walk_class()(items); }

handle builtin(PyTypeObject& type) { return &type; }

}  // namespace

bool is_walk(handle object) { return object.type().is(walk_class()); }

std::optional<std::int64_t> length_of(handle walked) {
  if (is_walk(walked)) {
    std::int64_t least = endless;
    for (Py_ssize_t i = PyTuple_Size(walked.ptr()); i-- > 1;)
      least = std::min(least, length_of(PyTuple_GetItem(walked.ptr(), i)).value_or(0));
    return least;
  }
  const bool can_walk =
      PyRange_Check(walked.ptr()) || walked.type().is(numpy_array_type()) || Py_TYPE(walked.ptr()) == ndarray_type;
  const Py_ssize_t length = can_walk ? PyObject_Size(walked.ptr()) : -1;
  if (length < 0) PyErr_Clear();
  return length < 0 ? std::nullopt : std::optional<std::int64_t>(length);
}

nb::object rest_of(handle walked, std::int64_t position) {
  if (is_walk(walked) && PyTuple_GetItem(walked.ptr(), 0) == Py_Ellipsis) {
    const handle all = PyTuple_GetItem(walked.ptr(), 1);
    if (position == 0) return builtin(PyReversed_Type)(all);
    return builtin(PyReversed_Type)(all[nb::slice(nb::none(), nb::int_(-position), nb::none())]);
  }
  if (is_walk(walked)) {
    nb::list parts;
    for (Py_ssize_t i = 1; i < PyTuple_Size(walked.ptr()); ++i)
      parts.append(rest_of(PyTuple_GetItem(walked.ptr(), i), position));
    const handle how = PyTuple_GetItem(walked.ptr(), 0);
    if (how.is_none()) return builtin(PyEnum_Type)(parts[1], parts[0].attr("start"));
    return how.is(Py_True) ? builtin(PyZip_Type)(*parts, nb::arg("strict") = true) : builtin(PyZip_Type)(*parts);
  }
  if (position == 0) return nb::borrow(walked);
  if (!is_numpy_array(walked)) return walked[nb::slice(nb::int_(position), nb::none(), nb::none())];
  nb::object iterator = nb::iter(walked);
  iterator.attr("__setstate__")(position);
  return iterator;
}

nb::object call_for_walk(handle function, const Arguments& arguments) {
  const Objects operands = arguments.objects.first(arguments.positional());
  const std::size_t count = arguments.objects.size();
  const auto has_only_keyword = [&](const char* name) {
    return count == operands.size() ||
           (count == operands.size() + 1 && handle(arguments.keywords)[0].equal(nb::str(name)));
  };
  const auto can_walk = [](handle x) { return length_of(x).has_value(); };
  nb::list walk;
  if (function.is(builtin(PyZip_Type)) && !operands.empty() && std::ranges::all_of(operands, can_walk) &&
      has_only_keyword("strict") && (count == operands.size() || PyBool_Check(arguments.objects.back()))) {
    walk.append(count > operands.size() && arguments.objects.back() == Py_True);
    for (const handle x : operands) walk.append(x);
    return make_walk(walk);
  }
  if (function.is(builtin(PyEnum_Type)) && !operands.empty() && count <= 2 && can_walk(operands[0]) &&
      has_only_keyword("start")) {
    std::int32_t start = 0;
    if (count == 1 ||
        (PyLong_CheckExact(arguments.objects[1]) && nb::try_cast(handle(arguments.objects[1]), start))) {
      walk.append(nb::none());
      walk.append(builtin(PyRange_Type)(start, start + endless));
      walk.append(handle(operands[0]));
      return make_walk(walk);
    }
  }
  if (function.is(builtin(PyReversed_Type)) && count == 1 && operands.size() == 1 && can_walk(operands[0]) &&
      !is_walk(operands[0])) {
    walk.append(handle(Py_Ellipsis));
    walk.append(handle(operands[0]));
    return make_walk(walk);
  }
  std::vector<nb::object> held;
  std::vector<PyObject*> plain;
  for (const handle x : arguments.objects)
    plain.push_back(held.emplace_back(is_walk(x) ? rest_of(x, 0) : nb::borrow(x)).ptr());
  return Arguments{plain, arguments.keywords}.pass_to(function);
}

}  // namespace fusible::python::loops
