#include "define.h"
#include "module.h"

namespace fusible::python {

void bind_sorting(nb::module_& module) {
  define(module, "sort", sort);
  define(module, "argsort", argsort);
  define(module, "partition", detail::partition);
  define(module, "searchsorted", searchsorted);
  define(module, "isin", isin);
  define(module, "unique_values", unique_values);
  define(module, "unique_counts", unique_counts);
  define(module, "unique_inverse", unique_inverse);
  define(module, "unique_all", unique_all);
  define(module, "unique", detail::unique);

  const nb::handle result = named_tuple(module, "TopKResult", "values indices");
  const auto top = [result](const Array& x, std::int64_t k, std::int64_t axis, bool largest) {
    return result(*to_python(top_k(x, k, axis, largest)));
  };
  define(module, "top_k", top, nb::arg("x"), nb::arg("k"), nb::arg("axis") = -1, nb::arg("largest") = true,
         nb::sig("def top_k(x, k, axis=-1, largest=True) -> TopKResult"),
         "The k largest elements along an axis, or the smallest, as values and indices.\n\n"
         "They are the first k of sort and argsort, so NaN is the largest, and of equal elements the first come "
         "first.");
}

}  // namespace fusible::python
