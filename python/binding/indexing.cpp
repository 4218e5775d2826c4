#include "module.h"

namespace fusible::python {
namespace {

using nb::handle;

Bounds to_bounds(const char* function, const nb::str& mode) {
  const std::string_view name = mode.c_str();
  if (name != "raise" && name != "clip")
    throw ValueError(function + (": mode must be 'raise' or 'clip', not '" + std::string(name) + "'"));
  return name == "clip" ? Bounds::clamp : Bounds::check;
}

}  // namespace

void bind_indexing(nb::module_& module) {
  module.def(
      "concat",
      [](const nb::iterable& arrays, handle axis) {
        std::vector<Array> pieces;
        for (const handle array : arrays) pieces.push_back(to_array("concat", array));
        return wrap(concat(pieces, to_optional_integer("concat", axis)));
      },
      nb::arg(), nb::kw_only(), nb::arg("axis").none() = 0, nb::sig("def concat(arrays, /, *, axis=0) -> Array"),
      "The arrays joined along an axis, or with axis=None, all their elements in C order.");
  module.def(
      "take",
      [](handle x, handle indices, handle axis, const nb::str& mode) {
        return wrap(take(to_array("take", x), to_indices("take", indices), to_optional_integer("take", axis),
                         to_bounds("take", mode)));
      },
      nb::arg(), nb::arg(), nb::kw_only(), nb::arg("axis") = nb::none(), nb::arg("mode") = "raise",
      nb::sig("def take(x, indices, /, *, axis=None, mode='raise') -> Array"),
      "The elements at these indices along an axis, or in C order if there is none.\n\n"
      "With mode='clip', an index below 0 or past the end becomes the first or the last, and nothing is checked.");
  module.def(
      "take_along_axis",
      [](handle x, handle indices, handle axis, const nb::str& mode) {
        const char* function = "take_along_axis";
        return wrap(take_along_axis(to_array(function, x), to_indices(function, indices),
                                    to_integer(function, axis), to_bounds(function, mode)));
      },
      nb::arg(), nb::arg(), nb::kw_only(), nb::arg("axis") = -1, nb::arg("mode") = "raise",
      nb::sig("def take_along_axis(x, indices, /, *, axis=-1, mode='raise') -> Array"),
      "For each position of indices, the element of x there, but with that index along the axis. mode is as in "
      "take.");
  module.def(
      "nonzero", [](handle x) { return wrap_all(nonzero(to_array("nonzero", x))); },
      nb::sig("def nonzero(x, /) -> tuple[Array, ...]"),
      "For each axis, the coordinates of the nonzero elements in C order.");
  module.def(
      "add_at",
      [](const Array& x, handle index, handle value) {
        add_at(x, to_selectors(index), Argument("add_at", value).operand());
      },
      nb::arg(), nb::arg().none(), nb::arg(), nb::sig("def add_at(x, index, value, /) -> None"),
      "Adds value to x[index] in place, once for each time that an element is selected.");
}

}  // namespace fusible::python
