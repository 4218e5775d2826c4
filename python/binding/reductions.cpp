#include <fusible/matmul.h>
#include <fusible/reduction.h>
#include "module.h"

namespace fusible::python {

using nb::handle;

namespace {

// As in NumPy, a flag may be anything that has a truth value.
bool is_true(handle flag) { return static_cast<bool>(nb::bool_(flag)); }

}  // namespace

void bind_reductions(nb::module_& module) {
  const auto axis_arg = nb::arg("axis") = nb::none();
  const auto keepdims_arg = nb::arg("keepdims") = false;

  const auto bind_plain = [&](const char* name, Array (*reduce)(const Array&, const Axes&, bool), const char* doc) {
    const auto function = [name, reduce](handle x, handle axis, handle keepdims) {
      return fused(
          name, [&](const Array& array) { return reduce(array, to_axes(name, axis), is_true(keepdims)); }, x);
    };
    module.def(name, function, nb::arg("x").none(), axis_arg, nb::kw_only(), keepdims_arg, doc);
  };
  bind_plain("mean", mean, "The mean over the axes; NaN where there are no elements. Integers give float64.");
  bind_plain("min", min, "The least element along the axes; NaN if there is one.");
  bind_plain("max", max, "The greatest element along the axes; NaN if there is one.");
  bind_plain("all", all, "Whether every element along the axes is nonzero.");
  bind_plain("any", any, "Whether some element along the axes is nonzero.");

  const auto bind_spread = [&](const char* name, Array (*reduce)(const Array&, const Axes&, bool, double),
                               const char* doc) {
    const auto function = [name, reduce](handle x, handle axis, double correction, handle keepdims) {
      return fused(
          name,
          [&](const Array& array) { return reduce(array, to_axes(name, axis), is_true(keepdims), correction); }, x);
    };
    module.def(name, function, nb::arg("x").none(), axis_arg, nb::kw_only(), nb::arg("correction") = 0.0,
               keepdims_arg, doc);
  };
  bind_spread("var", var,
              "The sum of squared deviations from the mean, over count - correction; NaN unless that is positive.");
  bind_spread("std", fusible::std, "The square root of var.");

  const auto bind_position = [&](const char* name, Array (*reduce)(const Array&, std::optional<std::int64_t>, bool),
                                 const char* doc) {
    const auto function = [name, reduce](handle x, handle axis, handle keepdims) {
      return fused(
          name,
          [&](const Array& array) { return reduce(array, to_optional_integer(name, axis), is_true(keepdims)); }, x);
    };
    module.def(name, function, nb::arg("x").none(), axis_arg, nb::kw_only(), keepdims_arg, doc);
  };
  bind_position("argmin", argmin, "The position of the first least element, or of the first NaN.");
  bind_position("argmax", argmax, "The position of the first greatest element, or of the first NaN.");

  const auto bind_total = [&](const char* name,
                              Array (*reduce)(const Array&, const Axes&, bool, std::optional<DType>),
                              const char* doc) {
    const auto function = [name, reduce](handle x, handle axis, handle dtype, handle keepdims) {
      return fused(
          name,
          [&](const Array& array) {
            return reduce(array, to_axes(name, axis), is_true(keepdims), to_optional_dtype(name, dtype));
          },
          x);
    };
    module.def(name, function, nb::arg("x").none(), axis_arg, nb::kw_only(), nb::arg("dtype") = nb::none(),
               keepdims_arg, doc);
  };
  bind_total("sum", sum,
             "The sum over the axes, as accurate as pairwise summation. Narrow integers widen to 64 bits.");
  bind_total("prod", prod,
             "The product over the axes; 1 where there are no elements. Narrow integers widen to 64 bits.");

  module.def(
      "matmul", [](handle x, handle y) { return wrap(matmul(to_array("matmul", x), to_array("matmul", y))); },
      nb::arg("x").none(), nb::arg("y"),
      "x @ y: the matrix product over the last two axes, with the others broadcast.");
}

}  // namespace fusible::python
