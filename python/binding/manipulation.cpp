#include <deque>

#include "define.h"
#include "module.h"

namespace fusible::python {
namespace {

using nb::handle;

Arrays to_viewables(const char* function, handle sequence) { return to_arrays(function, sequence, to_viewable); }

// The items of a sequence, or else the one object.
nb::tuple items_of(handle object) {
  const bool is_sequence = PySequence_Check(object.ptr()) != 0 && !nb::isinstance<nb::str>(object) &&
                           nb::cast<int>(nb::getattr(object, "ndim", nb::int_(1))) > 0;
  return is_sequence ? nb::tuple(object) : nb::make_tuple(object);
}

Dims to_integers(const char* function, handle object) {
  Dims values;
  for (const handle item : items_of(object)) values.push_back(to_integer(function, item));
  return values;
}

// A shape as `Array.shape` gives it, where an extent may be a name or None.
Shape to_traced_shape(const char* function, handle object) {
  Shape shape;
  for (const handle item : items_of(object)) {
    const bool is_unknown = item.is_none() && !object.is_none();
    shape.push_back(is_unknown ? unknown_extent : to_extent(function, item));
    if (shape.back() < 0 && !is_unknown && !nb::isinstance<nb::str>(item))
      throw ValueError(function + (": the extent " + std::to_string(shape.back()) + " is negative"));
  }
  return shape;
}

// `widths` and `values` have a pair for each axis.
Array padded(const Array& x, handle widths, handle values, handle mode) {
  constexpr std::array modes{"constant", "edge", "reflect", "symmetric", "wrap"};
  std::deque<Argument> arguments;
  std::vector<Padding> padding;
  for (std::size_t axis = 0; axis < nb::len(widths); ++axis) {
    const auto value = [&](int end) { return arguments.emplace_back("pad", values[axis][end]).operand(); };
    padding.push_back({to_integer("pad", widths[axis][0]), to_integer("pad", widths[axis][1]), value(0), value(1)});
  }
  return pad(x, padding, static_cast<PadMode>(to_choice("pad", "mode", mode, modes)));
}

}  // namespace

void bind_manipulation(nb::module_& module) {
  define(module, "broadcast_shapes", [](handle shapes) {
    std::vector<Shape> list;
    for (const handle shape : shapes) list.push_back(to_traced_shape("broadcast_shapes", shape));
    return broadcast_shapes(list);
  });
  define<to_viewables>(module, "broadcast_arrays", broadcast_arrays);
  define<to_viewable>(module, "expand_dims", expand_dims);
  define<to_viewable>(module, "squeeze", squeeze);
  define<to_viewable>(module, "flip", flip);
  define<to_viewable, to_integers, to_integers>(module, "moveaxis", moveaxis);
  define<to_viewable>(module, "unstack", unstack);
  define<to_viewable, to_offset>(module, "diagonal", diagonal);

  define(module, "stack", stack);
  define<to_array, to_integers>(module, "roll", roll);
  define(module, "repeat", [](const Array& x, handle counts, std::optional<std::int64_t> axis) {
    if (PyLong_CheckExact(counts.ptr())) return repeat(x, to_integer("repeat", counts), axis);
    return repeat(x, to_array("repeat", counts), axis);
  });
  define<to_array, to_integers>(module, "tile", tile);
  define(module, "meshgrid", meshgrid);
  define<to_array, to_offset>(module, "tril", tril);
  define<to_array, to_offset>(module, "triu", triu);
  define(module, "pad", padded);
}

}  // namespace fusible::python
