// Views, and questions about an array that compute nothing.
#include <fusible/manipulation.h>
#include <fusible/views.h>

#include <numeric>

#include "../scalars.h"
#include "natives.h"

namespace fusible::python {
namespace {

using nb::handle;

// The arguments after the first, which are integers or one tuple of them.
std::optional<Dims> spread_dims(const Bound& given) {
  if (!given[2].is_valid()) return dims_in(given[1]);
  Dims dims;
  for (std::size_t i = 1; i < given.size() && given[i].is_valid(); ++i) {
    const std::optional<Dims> one = PyTuple_Check(given[i].ptr()) ? std::nullopt : dims_in(given[i]);
    if (!one) return std::nullopt;
    dims.push_back((*one)[0]);
  }
  return dims;
}

Dims axes_of(const Array& x) {
  Dims axes = x.shape();
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

// A native for `make`, which takes an array with at least so many axes.
template <std::size_t fewest_axes, Array (*make)(const Array&)>
nb::object viewing(const Bound& given) {
  const Array* x = ndarray_in(given[0]);
  return x != nullptr && x->ndim() >= fewest_axes ? view_of(given[0], [&] { return make(*x); }) : nb::object();
}

Array raveled(const Array& x) { return detail::is_contiguous(x) ? reshape(x, {-1}) : reshape(copy(x), {-1}); }
Array upside_down(const Array& x) { return x[Slice{.step = -1}]; }
Array mirrored(const Array& x) { return x[{Slice{}, Slice{.step = -1}}]; }
Array all_flipped(const Array& x) { return flip(x); }

Array without_single_axes(const Array& x) {
  Shape shape;
  for (const std::int64_t extent : x.shape()) {
    if (extent != 1) shape.push_back(extent);
  }
  return reshape(x, shape);
}

nb::object native_reshape(const Bound& given) {
  const Array* x = ndarray_in(given[0]);
  const std::optional<Dims> shape = spread_dims(given);
  return x != nullptr && shape ? view_of(given[0], [&] { return reshape(*x, *shape); }) : nb::object();
}

nb::object native_transpose(const Bound& given) {
  const Array* x = ndarray_in(given[0]);
  if (x == nullptr) return {};
  std::optional<Dims> axes = given[1].is_valid() ? spread_dims(given) : axes_of(*x);
  if (!given[1].is_valid()) std::ranges::reverse(*axes);
  return axes ? view_of(given[0], [&] { return permute_dims(*x, *axes); }) : nb::object();
}

nb::object native_swapaxes(const Bound& given) {
  const Array* x = ndarray_in(given[0]);
  if (x == nullptr) return {};
  Dims axes = axes_of(*x);
  std::array<std::int64_t*, 2> swapped{};
  for (std::size_t i = 0; i < swapped.size(); ++i) {
    const std::optional<std::int64_t> axis = integer_in(given[i + 1]);
    if (!axis || *axis < -std::ssize(axes) || *axis >= std::ssize(axes)) return {};
    swapped[i] = (*axis < 0 ? axes.end() : axes.begin()) + *axis;
  }
  std::swap(*swapped[0], *swapped[1]);
  return view_of(given[0], [&] { return permute_dims(*x, axes); });
}

template <std::size_t rank>
nb::object at_least(const Bound& given) {
  const Array* x = ndarray_in(given[0]);
  if (x == nullptr || x->ndim() == 0) return {};
  if (x->ndim() >= rank) return nb::borrow(given[0]);
  return view_of(given[0], [&] {
    return rank == 2        ? (*x)[newaxis]
           : x->ndim() == 1 ? (*x)[{newaxis, ellipsis, newaxis}]
                            : (*x)[{ellipsis, newaxis}];
  });
}

template <bool is_imaginary>
nb::object native_part(const Bound& given) {
  return ndarray_in(given[0]) != nullptr ? shared_part(given[0], is_imaginary) : nb::object();
}

nb::object native_item(const Bound& given) {
  const Array* x = ndarray_in(given[0]);
  const std::optional<std::int64_t> position = given[1].is_valid() ? integer_in(given[1]) : 0;
  ElementBytes value;
  if (x == nullptr || !position || (!given[1].is_valid() && x->size() != 1) || !read_flat(*x, *position, value))
    return {};
  return wrap(detail::scalar_at(&value, x->dtype()));
}

nb::object native_result_type(const Bound& given) {
  const Array* x = ndarray_in(given[0]);
  const Array* y = ndarray_in(given[1]);
  return x != nullptr && y != nullptr ? wrap(promote_types(x->dtype(), y->dtype())) : nb::object();
}

template <auto answer>
nb::object asking(const Bound& given) {
  const Array* x = ndarray_in(given[0]);
  return x != nullptr ? nb::object(answer(*x)) : nb::object();
}

nb::object shape_of(const Array& x) { return wrap(x.shape()); }
nb::object rank_of(const Array& x) { return nb::int_(x.ndim()); }
nb::object size_of(const Array& x) { return nb::int_(x.size()); }
nb::object has_axes(const Array& x) { return nb::bool_(x.ndim() > 0); }
nb::object has_complex(const Array& x) { return nb::bool_(detail::is_complex(x.dtype())); }
nb::object lacks_complex(const Array& x) { return nb::bool_(!detail::is_complex(x.dtype())); }

constexpr std::array viewers{
    Native{"reshape", {"", ""}, 2, native_reshape},
    Native{".reshape", {"", "", "", ""}, 2, native_reshape},
    Native{"ravel .ravel", {""}, 1, viewing<0, raveled>},
    Native{"transpose permute_dims", {"", ""}, 1, native_transpose},
    Native{".transpose", {"", "", "", ""}, 1, native_transpose},
    Native{"swapaxes .swapaxes", {"", "", ""}, 3, native_swapaxes},
    Native{"squeeze .squeeze", {""}, 1, viewing<1, without_single_axes>},
    Native{"flip", {""}, 1, viewing<1, all_flipped>},
    Native{"flipud", {""}, 1, viewing<1, upside_down>},
    Native{"fliplr", {""}, 1, viewing<2, mirrored>},
    Native{"atleast_1d", {""}, 1, at_least<1>},
    Native{"atleast_2d", {""}, 1, at_least<2>},
    Native{"atleast_3d", {""}, 1, at_least<3>},
    Native{"real", {""}, 1, native_part<false>},
    Native{"imag", {""}, 1, native_part<true>},
    Native{".item", {"", ""}, 1, native_item},
    Native{"result_type", {"", ""}, 2, native_result_type},
    Native{"shape", {""}, 1, asking<shape_of>},
    Native{"ndim", {""}, 1, asking<rank_of>},
    Native{"size", {""}, 1, asking<size_of>},
    Native{"iterable", {""}, 1, asking<has_axes>},
    Native{"iscomplexobj", {""}, 1, asking<has_complex>},
    Native{"isrealobj", {""}, 1, asking<lacks_complex>},
};

}  // namespace

std::span<const Native> natives_that_view() { return viewers; }

}  // namespace fusible::python
