// Rearranging elements. The package's Python files give these their signatures.
#include <fusible/manipulation.h>

#include <array>
#include <deque>
#include <string>

#include "module.h"

namespace fusible::python {
namespace {

using nb::handle;

std::vector<Array> to_array_list(const char* function, handle sequence,
                                 Array (*convert)(const char*, handle) = to_array) {
  if (PySequence_Check(sequence.ptr()) == 0)
    throw TypeError(function +
                    (": expected a sequence of arrays, but got " + std::string(inst_name(sequence).c_str())));
  std::vector<Array> arrays;
  for (const handle item : sequence) arrays.push_back(convert(function, item));
  return arrays;
}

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

PadMode to_pad_mode(handle mode) {
  constexpr std::array names{"constant", "edge", "reflect", "symmetric", "wrap"};
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (nb::isinstance<nb::str>(mode) && mode.equal(nb::str(names[i]))) return static_cast<PadMode>(i);
  }
  throw ValueError(std::string("pad: the mode ") + nb::repr(mode).c_str() +
                   " is not constant, edge, reflect, symmetric or wrap");
}

// `widths` and `values` have a pair for each axis.
nb::object padded(handle x, const nb::list& widths, const nb::list& values, handle mode) {
  std::deque<Argument> arguments;
  std::vector<Padding> padding;
  for (std::size_t axis = 0; axis < widths.size(); ++axis) {
    const auto value = [&](int end) { return arguments.emplace_back("pad", values[axis][end]).operand(); };
    padding.push_back({to_integer("pad", widths[axis][0]), to_integer("pad", widths[axis][1]), value(0), value(1)});
  }
  return wrap(pad(to_array("pad", x), padding, to_pad_mode(mode)));
}

nb::object repeated(handle x, handle counts, handle axis) {
  const auto along = to_optional_integer("repeat", axis);
  if (PyLong_CheckExact(counts.ptr()))
    return wrap(repeat(to_array("repeat", x), to_integer("repeat", counts), along));
  return wrap(repeat(to_array("repeat", x), to_array("repeat", counts), along));
}

void bind_views(nb::module_& module) {
  define(
      module, "broadcast_shapes", +[](handle shapes) {
        std::vector<Shape> list;
        for (const handle shape : shapes) list.push_back(to_traced_shape("broadcast_shapes", shape));
        return wrap(broadcast_shapes(list));
      });
  define(
      module, "broadcast_arrays", +[](handle arrays) {
        return wrap_all(broadcast_arrays(to_array_list("broadcast_arrays", arrays, to_viewable)));
      });
  define(
      module, "expand_dims", +[](handle x, handle axis) {
        return wrap(expand_dims(to_viewable("expand_dims", x), to_axes("expand_dims", axis)));
      });
  define(
      module, "squeeze",
      +[](handle x, handle axis) { return wrap(squeeze(to_viewable("squeeze", x), to_axes("squeeze", axis))); });
  define(
      module, "flip",
      +[](handle x, handle axis) { return wrap(flip(to_viewable("flip", x), to_axes("flip", axis))); });
  define(
      module, "moveaxis", +[](handle x, handle source, handle destination) {
        return wrap(moveaxis(to_viewable("moveaxis", x), to_integers("moveaxis", source),
                             to_integers("moveaxis", destination)));
      });
  define(
      module, "unstack", +[](handle x, handle axis) {
        return wrap_all(unstack(to_viewable("unstack", x), to_integer("unstack", axis)));
      });
  define(
      module, "diagonal", +[](handle x, handle offset, handle axis1, handle axis2) {
        return wrap(diagonal(to_viewable("diagonal", x), to_offset("diagonal", offset),
                             to_integer("diagonal", axis1), to_integer("diagonal", axis2)));
      });
}

void bind_copies(nb::module_& module) {
  define(
      module, "stack", +[](handle arrays, handle axis) {
        return wrap(stack(to_array_list("stack", arrays), to_integer("stack", axis)));
      });
  define(
      module, "roll", +[](handle x, handle shift, handle axis) {
        return wrap(roll(to_array("roll", x), to_integers("roll", shift), to_axes("roll", axis)));
      });
  define(module, "repeat", repeated);
  define(
      module, "tile",
      +[](handle x, handle counts) { return wrap(tile(to_array("tile", x), to_integers("tile", counts))); });
  define(
      module, "meshgrid", +[](handle arrays, bool is_xy) {
        return wrap_all(meshgrid(to_array_list("meshgrid", arrays), is_xy ? GridOrder::xy : GridOrder::ij));
      });
  define(module, "tril", +[](handle x, handle k) { return wrap(tril(to_array("tril", x), to_offset("tril", k))); });
  define(module, "triu", +[](handle x, handle k) { return wrap(triu(to_array("triu", x), to_offset("triu", k))); });
  define(module, "pad", padded);
}

}  // namespace

void bind_manipulation(nb::module_& module) {
  bind_views(module);
  bind_copies(module);
}

}  // namespace fusible::python
