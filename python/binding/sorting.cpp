#include <fusible/reduction.h>
#include <fusible/sorting.h>

#include "module.h"

namespace fusible::python {

using nb::handle;

// python/fusible/_sorting.py gives these their signatures and docstrings.
void bind_sorting(nb::module_& module) {
  const auto any = nb::arg().none();

  const auto bind_cumulative = [&](const char* name, auto* accumulate) {
    const auto function = [name, accumulate](handle x, handle axis, handle dtype, bool include_initial) {
      return wrap(accumulate(to_array(name, x), to_optional_integer(name, axis), to_optional_dtype(name, dtype),
                             include_initial));
    };
    module.def(name, function, any, any, any, nb::arg());
  };
  bind_cumulative("cumulative_sum", cumulative_sum);
  bind_cumulative("cumulative_prod", cumulative_prod);

  const auto bind_sort = [&](const char* name, auto* order) {
    const auto function = [name, order](handle x, handle axis, bool descending) {
      return wrap(order(to_array(name, x), to_integer(name, axis), descending));
    };
    module.def(name, function, any, any, nb::arg());
  };
  bind_sort("sort", sort);
  bind_sort("argsort", argsort);

  const auto search = [](handle sorted, handle values, bool right, handle sorter) {
    const char* name = "searchsorted";
    return wrap(searchsorted(to_array(name, sorted), Argument(name, values).operand(),
                             right ? Side::right : Side::left,
                             sorter.is_none() ? std::nullopt : std::optional(to_array(name, sorter))));
  };
  module.def("searchsorted", search, any, any, nb::arg(), any);
  const auto test = [](handle x, handle set, bool invert) {
    return wrap(isin(Argument("isin", x).operand(), Argument("isin", set).operand(), invert));
  };
  module.def("isin", test, any, any, nb::arg());

  const auto bind_unique = [&](const char* name, auto find) {
    module.def(name, [name, find](handle x) { return find(to_array(name, x)); }, any);
  };
  const auto tuple = [](auto&... arrays) { return nb::make_tuple(wrap(std::move(arrays))...); };
  bind_unique("unique_values", [](const Array& x) { return wrap(unique_values(x)); });
  bind_unique("unique_counts", [tuple](const Array& x) {
    auto [values, counts] = unique_counts(x);
    return tuple(values, counts);
  });
  bind_unique("unique_inverse", [tuple](const Array& x) {
    auto [values, inverse_indices] = unique_inverse(x);
    return tuple(values, inverse_indices);
  });
  bind_unique("unique_all", [tuple](const Array& x) {
    auto [values, indices, inverse_indices, counts] = unique_all(x);
    return tuple(values, indices, inverse_indices, counts);
  });
}

}  // namespace fusible::python
