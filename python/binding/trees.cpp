// Taking nested containers apart and putting them together, which every call of a transform does.
// python/fusible/_tree.py says what a structure is, and deals with the rarer containers.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>

#include "define.h"
#include "fronts.h"
#include "module.h"

namespace fusible::python {
namespace {

using nb::handle;
using Parts = std::pair<nb::object, nb::tuple>;  // the keys or None, and the children

constinit PyObject* marked_leaf = nullptr;  // the reference is never given up

nb::object in_python(const char* name) { return nb::module_::import_("fusible._tree").attr(name); }

// A container may hold itself.
class Deeper : detail::Immovable {
 public:
  Deeper() {
    if (Py_EnterRecursiveCall(" in a tree") != 0) throw nb::python_error();
  }
  ~Deeper() { Py_LeaveRecursiveCall(); }
};

std::optional<Parts> parts_of(handle tree) {
  PyObject* object = tree.ptr();
  if (held_array(tree) != nullptr || PyFloat_CheckExact(object) || PyLong_CheckExact(object)) return std::nullopt;
  if (PyTuple_Check(object) || PyList_Check(object)) return Parts(nb::none(), nb::tuple(tree));
  if (PyDict_CheckExact(object))
    return Parts(nb::tuple(checked(PyDict_Keys(object))), nb::tuple(checked(PyDict_Values(object))));
  if (PyDict_Check(object)) return Parts(nb::tuple(tree), nb::tuple(tree.attr("values")()));
  if (tree.is_none()) return Parts(nb::none(), nb::tuple());
  if (nb::hasattr(tree.type(), "__dataclass_fields__")) return parts_of(in_python("fields_of")(tree));
  return std::nullopt;
}

template <class Each>
nb::tuple mapped(const nb::tuple& items, Each each) {
  nb::list results;
  for (const handle item : items) results.append(each(item));
  return nb::tuple(results);
}

nb::object flatten(handle tree, nb::list& leaves, const nb::tuple& marked, handle is_whole) {
  const std::optional<Parts> parts = parts_of(tree);
  const bool is_keyed = parts && !parts->first.is_none();
  if (!parts || (is_keyed && !is_whole.is_none() && !PyDict_Check(tree.ptr()) && nb::cast<bool>(is_whole(tree)))) {
    leaves.append(tree);
    for (const handle kind : marked) {
      if (kind.is(tree.type())) return nb::borrow(marked_leaf);
    }
    return nb::none();
  }
  const Deeper deeper;
  const auto with_type = [](handle key) { return nb::make_tuple(key, key.type()); };
  return nb::make_tuple(
      tree.type(), is_keyed ? mapped(nb::borrow<nb::tuple>(parts->first), with_type) : parts->first,
      mapped(parts->second, [&](handle child) { return flatten(child, leaves, marked, is_whole); }));
}

nb::object unflatten(handle structure, handle leaves) {
  if (structure.is_none() || structure.is(marked_leaf)) {
    nb::object leaf = nb::steal(PyIter_Next(leaves.ptr()));
    if (!leaf.is_valid() && PyErr_Occurred() != nullptr) throw nb::python_error();
    if (!leaf.is_valid()) throw ValueError("a tree has more places than there are leaves");
    return structure.is_none() ? leaf : as_ndarrays(std::move(leaf), {});
  }
  const Deeper deeper;
  const auto fields = nb::borrow<nb::tuple>(structure);
  const nb::object kind = fields[0];
  const nb::object keys = fields[1];
  nb::tuple children = mapped(nb::tuple(fields[2]), [&](handle child) { return unflatten(child, leaves); });
  if (kind.is(handle(&PyTuple_Type))) return children;
  if (kind.is(handle(&PyList_Type))) return nb::list(handle(children));
  if (!kind.is(handle(&PyDict_Type))) return in_python("container_of")(kind, keys, children);
  nb::dict dict;
  for (std::size_t i = 0; const handle key : keys) dict[nb::borrow<nb::tuple>(key)[0]] = children[i++];
  return dict;
}

void list_containers(handle tree, nb::list& found) {
  const std::optional<Parts> parts = parts_of(tree);
  if (!parts || tree.is_none()) return;
  const Deeper deeper;
  if (!PyTuple_Check(tree.ptr())) found.append(nb::make_tuple(tree, parts->first, parts->second));
  for (const handle child : parts->second) list_containers(child, found);
}

bool has_changed(const nb::tuple& before) {
  const Parts now = parts_of(before[0]).value();
  const nb::tuple children(before[2]);
  if (now.first.not_equal(before[1]) || now.second.size() != children.size()) return true;
  for (std::size_t i = 0; const handle child : now.second) {
    if (!child.is(children[i++])) return true;
  }
  return false;
}

}  // namespace

void bind_trees(nb::module_& inner) {
  marked_leaf = nb::make_tuple(handle(ndarray_type), nb::none(), nb::tuple()).release().ptr();
  inner.attr("marked_leaf") = handle(marked_leaf);
  inner.def("parts_of", parts_of, nb::arg().none());
  define(inner, "flatten", [](handle tree, handle marked, handle is_whole) {
    nb::list leaves;
    const nb::object structure = flatten(tree, leaves, nb::tuple(marked), is_whole);
    return nb::make_tuple(leaves, structure);
  });
  define(inner, "unflatten",
         [](handle structure, handle leaves) { return unflatten(structure, nb::iter(leaves)); });
  define(inner, "containers_with_parts", [](handle tree) {
    nb::list found;
    list_containers(tree, found);
    return found;
  });
  inner.def("has_changed", has_changed);
}

}  // namespace fusible::python
