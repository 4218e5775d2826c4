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
}

}  // namespace fusible::python
