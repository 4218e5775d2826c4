// New arrays, copies and joins.
#include <fusible/indexing.h>
#include <fusible/manipulation.h>

#include <numeric>

#include "../lists.h"
#include "natives.h"

namespace fusible::python {
namespace {

using nb::handle;

std::optional<Scalar> filler_in(handle value) {
  if (PyFloat_CheckExact(value.ptr())) return PyFloat_AsDouble(value.ptr());
  const std::optional<std::int64_t> integer = PyLong_CheckExact(value.ptr()) ? integer_in(value) : std::nullopt;
  return integer ? std::optional<Scalar>(*integer) : std::nullopt;
}

// NumPy casts the value as it would an array, so only a cast that cannot go wrong is made here.
bool fills_plainly(const Scalar& value, DType dtype) {
  return dtype == DType::float64 || (dtype == DType::int64 && std::holds_alternative<std::int64_t>(value.value()));
}

nb::object filled(handle shape, const Scalar& value, std::optional<DType> dtype) {
  const std::optional<Dims> dims = dims_in(shape);
  if (!dims || !dtype) return {};
  return new_ndarray([&] { return full(*dims, value, dtype); });
}

template <int value>
nb::object filled_with(const Bound& given) {
  return filled(given[0], value, dtype_in(given[1], DType::float64));
}

nb::object native_full(const Bound& given) {
  const std::optional<Scalar> value = filler_in(given[1]);
  const std::optional<DType> dtype =
      dtype_in(given[2], PyFloat_Check(given[1].ptr()) ? DType::float64 : DType::int64);
  return value && dtype && fills_plainly(*value, *dtype) ? filled(given[0], *value, dtype) : nb::object();
}

nb::object filled_like(handle model, const Scalar& value, handle wanted, bool always_fits) {
  const Array* x = ordered_in(model);
  const std::optional<DType> dtype = x != nullptr ? dtype_in(wanted, x->dtype()) : std::nullopt;
  if (!dtype || (!always_fits && !fills_plainly(value, *dtype)) || (x->ndim() > 1 && !detail::is_contiguous(*x)))
    return {};
  return new_ndarray([&] { return full_like(*x, value, dtype); });
}

template <int value>
nb::object like_with(const Bound& given) {
  return filled_like(given[0], value, given[1], true);
}

nb::object native_full_like(const Bound& given) {
  const std::optional<Scalar> value = filler_in(given[1]);
  return value ? filled_like(given[0], *value, given[2], false) : nb::object();
}

nb::object native_arange(const Bound& given) {
  std::array<Scalar, 3> bounds{0, 0, 1};
  for (std::size_t i = 0; i < bounds.size() && given[i].is_valid(); ++i) {
    const std::optional<Scalar> bound = filler_in(given[i]);
    if (!bound) return {};
    bounds[given[1].is_valid() ? i : 1] = *bound;
  }
  return new_ndarray([&] { return arange(bounds[0], bounds[1], bounds[2]); });
}

nb::object native_diag_indices(const Bound& given) {
  if (!PyLong_CheckExact(given[0].ptr())) return {};
  const nb::object positions = native_arange(given);
  return positions.is_valid() ? nb::make_tuple(positions, positions) : positions;
}

// ---- copies

// A copy in the order of `x`, which may be C's or Fortran's.
nb::object converted(handle object, handle wanted) {
  const Array* x = ndarray_in(object);
  const std::optional<DType> dtype = x != nullptr ? dtype_in(wanted, x->dtype()) : std::nullopt;
  if (!dtype || (x->ndim() > 1 && !detail::is_contiguous(*x)) ||
      (*dtype != x->dtype() && (detail::is_complex(x->dtype()) || is_strict())))
    return {};
  return new_ndarray([&] { return *dtype == x->dtype() ? copy(*x) : astype(*x, *dtype); });
}

// The ndarrays of a list or tuple, if NumPy would join them in C order.
std::vector<Array> pieces_in(handle items) {
  std::vector<Array> pieces;
  if (!PyList_CheckExact(items.ptr()) && !PyTuple_CheckExact(items.ptr())) return pieces;
  const auto item_of = PyList_CheckExact(items.ptr()) ? PyList_GetItem : PyTuple_GetItem;
  for (Py_ssize_t i = 0; i < Py_SIZE(items.ptr()); ++i) {
    const Array* piece = ordered_in(item_of(items.ptr(), i));
    if (piece == nullptr || (i > 0 && piece->dtype() != pieces[0].dtype())) return {};
    if (i == 0) pieces.reserve(Py_SIZE(items.ptr()));
    pieces.push_back(*piece);
  }
  return pieces;
}

nb::object native_array(const Bound& given) {
  if (held_array(given[0]) != nullptr) return converted(given[0], given[1]);
  const bool is_float = !is_absent(given[1]) && quick_dtype(given[1]) == DType::float64;
  if (!is_absent(given[1]) && !is_float) return {};
  if (std::optional<Array> plain = from_plain_list(given[0], is_float))
    return new_ndarray([&] { return *std::move(plain); });
  const std::vector<Array> rows = is_float ? std::vector<Array>() : pieces_in(given[0]);
  return rows.empty() ? nb::object() : new_ndarray([&] { return stack(rows); });
}

nb::object native_asarray(const Bound& given) {
  const bool is_itself = Py_TYPE(given[0].ptr()) == ndarray_type &&
                         (is_absent(given[1]) || quick_dtype(given[1]) == array_in(given[0]).dtype());
  if (is_itself) return nb::borrow(given[0]);
  const std::optional<Memory> theirs = is_absent(given[1]) ? memory_of(given[0]) : std::nullopt;
  return theirs ? new_ndarray([&] { return borrow(*theirs); }) : native_array(given);
}

template <bool is_fortran>
nb::object contiguous_in(const Bound& given) {
  const Array* x = ndarray_in(given[0]);
  if (x == nullptr || x->ndim() == 0) return {};
  Dims order = x->shape();
  std::iota(order.begin(), order.end(), 0);
  if (is_fortran) std::ranges::reverse(order);
  nb::object result = new_ndarray([&] { return detail::in_order(*x, order); });
  return detail::are_views_of_one_array(fields_of(result).array, *x) ? nb::borrow(given[0]) : result;
}

nb::object native_copy(const Bound& given) { return converted(given[0], handle()); }

nb::object native_astype(const Bound& given) {
  return given[1].is_none() ? nb::object() : converted(given[0], given[1]);
}

nb::object copy_in_c_order(const Bound& given) {
  const Array* x = ndarray_in(given[0]);
  return x != nullptr ? new_ndarray([&] { return copy(*x); }) : nb::object();
}

nb::object native_flatten(const Bound& given) {
  const Array* x = ndarray_in(given[0]);
  return x != nullptr ? new_ndarray([&] { return copy(reshape(*x, {x->size()})); }) : nb::object();
}

// ---- writes

nb::object native_copyto(const Bound& given) {
  const Array* target = ndarray_in(given[0]);
  const Array* source = ndarray_in(given[1]);
  if (target == nullptr || source == nullptr || source->dtype() != target->dtype()) return {};
  target->set({}, *source);
  return nb::none();
}

nb::object native_fill(const Bound& given) {
  const Array* target = ndarray_in(given[0]);
  const std::optional<Scalar> value = filler_in(given[1]);
  if (target == nullptr || !value || !fills_plainly(*value, target->dtype())) return {};
  target->set({}, *value);
  return nb::none();
}

// ---- joins

nb::object native_concatenate(const Bound& given) {
  const std::optional<std::int64_t> axis = given[1].is_valid() ? integer_in(given[1]) : 0;
  const std::vector<Array> pieces = axis ? pieces_in(given[0]) : std::vector<Array>();
  return pieces.empty() ? nb::object() : new_ndarray([&] { return concat(pieces, axis); });
}

// Each of NumPy's other joins makes one of these of vectors.
template <bool is_stack, std::int64_t axis>
nb::object vectors_joined(const Bound& given) {
  const std::vector<Array> pieces = pieces_in(given[0]);
  if (pieces.empty() || std::ranges::any_of(pieces, [](const Array& x) { return x.ndim() != 1; })) return {};
  return new_ndarray([&] { return is_stack ? stack(pieces, axis) : concat(pieces, axis); });
}

constexpr std::array makers{
    Native{"zeros empty", {"", "dtype"}, 1, filled_with<0>},
    Native{"ones", {"", "dtype"}, 1, filled_with<1>},
    Native{"full", {"", "", "dtype"}, 2, native_full},
    Native{"zeros_like empty_like", {"", "dtype"}, 1, like_with<0>},
    Native{"ones_like", {"", "dtype"}, 1, like_with<1>},
    Native{"full_like", {"", "", "dtype"}, 2, native_full_like},
    Native{"arange", {"", "", ""}, 1, native_arange},
    Native{"diag_indices", {""}, 1, native_diag_indices},
    Native{"array", {"", "dtype"}, 1, native_array},
    Native{"asarray asanyarray", {"", "dtype"}, 1, native_asarray},
    Native{"ascontiguousarray", {""}, 1, contiguous_in<false>},
    Native{"asfortranarray", {""}, 1, contiguous_in<true>},
    Native{"copy", {""}, 1, native_copy},
    Native{".copy", {""}, 1, copy_in_c_order},
    Native{"astype .astype", {"", ""}, 2, native_astype},
    Native{".flatten", {""}, 1, native_flatten},
    Native{"copyto", {"", ""}, 2, native_copyto},
    Native{".fill", {"", ""}, 2, native_fill},
    Native{"concatenate concat", {"", "axis"}, 1, native_concatenate},
    Native{"stack vstack", {""}, 1, vectors_joined<true, 0>},
    Native{"column_stack", {""}, 1, vectors_joined<true, 1>},
    Native{"hstack", {""}, 1, vectors_joined<false, 0>},
};

}  // namespace

std::span<const Native> natives_that_make() { return makers; }

}  // namespace fusible::python
