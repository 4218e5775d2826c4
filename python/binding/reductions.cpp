#include <fusible/detail/numpy_rules.h>

#include "define.h"
#include "module.h"

namespace fusible::python {

void bind_reductions(nb::module_& module) {
  const auto reduction = [&](const char* name, auto* reduce, const auto&... rest) {
    define(module, name, fused(reduce), nb::arg("x").none(), nb::arg("axis") = nb::none(), nb::kw_only(),
           nb::arg("keepdims") = false, rest...);
  };
  reduction("mean", mean, "The mean over the axes; NaN where there are no elements. Integers give float64.");
  reduction("min", min, "The least element along the axes; NaN if there is one.");
  reduction("max", max, "The greatest element along the axes; NaN if there is one.");
  reduction("all", all, "Whether every element along the axes is nonzero.");
  reduction("any", any, "Whether some element along the axes is nonzero.");
  reduction("var", var, nb::arg("correction") = 0.0,
            "The sum of squared deviations from the mean, over count - correction; NaN unless that is positive.");
  reduction("std", fusible::std, nb::arg("correction") = 0.0, "The square root of var.");
  reduction("argmin", argmin, "The position of the first least element, or of the first NaN.");
  reduction("argmax", argmax, "The position of the first greatest element, or of the first NaN.");
  reduction("sum", sum, nb::arg("dtype") = nb::none(),
            "The sum over the axes, as accurate as pairwise summation. Narrow integers widen to 64 bits.");
  reduction("prod", prod, nb::arg("dtype") = nb::none(),
            "The product over the axes; 1 where there are no elements. Narrow integers widen to 64 bits.");
  define(module, "matmul", matmul, nb::arg("x").none(), nb::arg("y"),
         "x @ y: the matrix product over the last two axes, with the others broadcast.");

  define(module, "cumulative_sum", cumulative_sum);
  define(module, "cumulative_prod", cumulative_prod);
  define(module, "running_extreme", detail::running_extreme);
  define(module, "sliding_sums", detail::sliding_sums);
  define(module, "count_nonzero", fused(count_nonzero));
  define(module, "logsumexp", fused(logsumexp));
  define(module, "softmax", fused(softmax));
  define(module, "diff",
         [](nb::handle x, std::int64_t axis, std::int64_t n, const std::optional<Array>& prepend,
            const std::optional<Array>& append) {
           return unshared(diff(to_array("diff", x), axis, n, prepend, append), x);
         });
}

}  // namespace fusible::python
