#pragma once

#include "../fronts.h"
#include "../ndarrays.h"

// The commonest calls of the functions that NumPy answers in less time than Python takes to call one. Each gives
// null for arguments that it does not know, which the implementation in fusible/numpy/ then gets.
namespace fusible::python {

/// The arguments in the order of the parameters. One that was left out is null.
using Bound = std::array<nb::handle, 4>;

struct Native {
  std::string_view names;  ///< with spaces between, and with a dot before that of a method
  /// Those that it takes. An empty name is given only by position, and one after "*" only by keyword.
  std::array<const char*, 5> parameters;
  std::size_t fewest;
  nb::object (*run)(const Bound&);
};

std::span<const Native> natives_that_make();
std::span<const Native> natives_that_view();
std::span<const Native> natives_that_compute();

/// Null if there is none.
const Native* find_native(std::string_view name);
nb::object try_native(const Native& native, const Arguments& call);

// ---- reading arguments. Each gives nothing for what it does not know.

inline bool is_absent(nb::handle object) { return !object.is_valid() || object.is_none(); }

/// The array of an ndarray whose extents are numbers.
inline const Array* ndarray_in(nb::handle object) {
  if (Py_TYPE(object.ptr()) != ndarray_type) return nullptr;
  const Array& x = array_in(object);
  return std::ranges::all_of(x.shape(), [](std::int64_t extent) { return extent >= 0; }) ? &x : nullptr;
}

/// Likewise, if NumPy's results from it are in C order.
inline const Array* ordered_in(nb::handle object) {
  const Array* x = ndarray_in(object);
  return x != nullptr && (x->ndim() < 2 || detail::is_c_ordered(*x)) ? x : nullptr;
}

std::optional<std::int64_t> integer_in(nb::handle object);

/// An integer, or a tuple of them.
std::optional<Dims> dims_in(nb::handle object);

inline std::optional<DType> dtype_in(nb::handle object, DType otherwise) {
  return is_absent(object) ? otherwise : quick_dtype(object);
}

// ---- results

template <std::invocable Make>
nb::object new_ndarray(Make make) {
  return wrap(make, ndarray_type);
}

/// What may be a view of `of`.
template <std::invocable Make>
nb::object view_of(nb::handle of, Make make) {
  nb::object result = new_ndarray(make);
  if (detail::are_views_of_one_array(fields_of(result).array, array_in(of))) set_base(result, of);
  return result;
}

}  // namespace fusible::python
