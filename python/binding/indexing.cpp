#include <fusible/detail/numpy_rules.h>

#include "define.h"
#include "module.h"

namespace fusible::python {

using nb::handle;

void bind_indexing(nb::module_& module) {
  define(
      module, "concat",
      [](handle arrays, std::optional<std::int64_t> axis) {
        return concat(to_arrays("concat", nb::tuple(arrays)), axis);
      },
      nb::arg(), nb::kw_only(), nb::arg("axis").none() = 0, nb::sig("def concat(arrays, /, *, axis=0) -> Array"),
      "The arrays joined along an axis, or with axis=None, all their elements in C order.");
  define<to_array, to_indices>(
      module, "take", take, nb::arg(), nb::arg(), nb::kw_only(), nb::arg("axis") = nb::none(),
      nb::arg("mode") = "raise", nb::sig("def take(x, indices, /, *, axis=None, mode='raise') -> Array"),
      "The elements at these indices along an axis, or in C order if there is none.\n\n"
      "With mode='clip', an index below 0 or past the end becomes the first or the last, and nothing is checked.");
  define<to_array, to_indices>(
      module, "take_along_axis", take_along_axis, nb::arg(), nb::arg(), nb::kw_only(), nb::arg("axis") = -1,
      nb::arg("mode") = "raise", nb::sig("def take_along_axis(x, indices, /, *, axis=-1, mode='raise') -> Array"),
      "For each position of indices, the element of x there, but with that index along the axis. mode is as in "
      "take.");
  define(module, "nonzero", nonzero, nb::sig("def nonzero(x, /) -> tuple[Array, ...]"),
         "For each axis, the coordinates of the nonzero elements in C order.");
  module.def(
      "add_at",
      [](const Array& x, handle index, handle value) {
        add_at(x, to_selectors(index), Argument("add_at", value).operand());
      },
      nb::arg(), nb::arg().none(), nb::arg(), nb::sig("def add_at(x, index, value, /) -> None"),
      "Adds value to x[index] in place, once for each time that an element is selected.");
  module.def(
      "numpy_at",
      [](const char* function, const Array& x, handle index, const Array& value) {
        return detail::numpy_at(function, x, to_selectors(index), value);
      },
      nb::arg(), nb::arg(), nb::arg().none(), nb::arg());
  define(module, "coordinates", coordinates);
  define<to_viewable>(module, "sliding_window_view", sliding_window_view);
}

}  // namespace fusible::python
