#include "fusible/statistics.h"

#include "core/layout.h"
#include "core/symbols.h"
#include "ops/view/along_axis.h"
#include "ops/view/slabs.h"

namespace fusible {

using namespace detail;

namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

// What `diff` joins on to one end of `x`.
Array end_piece(const Array& x, std::size_t axis, const Array& given) {
  if (given.ndim() == 0) return slab_along(x, axis, 1, astype(given, given.dtype()), given.dtype());
  Shape wanted = x.shape();
  wanted[axis] = unknown_extent;
  if (!may_equal(given.shape(), wanted)) {
    fail<ValueError>("diff: shape {} cannot be joined to shape {} along axis {}", describe(given.shape()),
                     describe(x.shape()), axis);
  }
  return given;
}

// The exponents of logsumexp and softmax.
struct Exponents {
  Exponents(std::string_view function, const Array& given, const Axes& axis)
      : dtype(is_float(given.dtype()) ? given.dtype() : DType::float64),
        x(checked(function, given, promote_types(dtype, DType::float32))),
        greatest(find_greatest(axis_mask(function, axis.list(), x.shape()), axis)) {}

  DType dtype;     // of the result
  Array x;         // at least float32, so that a sum is never narrowed to float16
  Array greatest;  // it cancels out, so it needs no derivative

 private:
  static Array checked(std::string_view function, const Array& given, DType wide) {
    if (is_complex(given.dtype()))
      fail<TypeError>("{}: it needs real numbers, not {}", function, name(given.dtype()));
    return given.dtype() == wide && !given.is_weak() ? given : astype(given, wide);
  }

  Array find_greatest(std::uint32_t mask, const Axes& axis) const {
    const bool is_empty = std::ranges::count(reduced_shape(x.shape(), ~mask, false), 0) > 0;
    return is_empty ? sum(stop_gradient(x), axis, true) : max(stop_gradient(x), axis, true);
  }
};

}  // namespace

Array diff(const Array& x, std::int64_t axis, std::int64_t n, const std::optional<Array>& prepend,
           const std::optional<Array>& append) {
  if (n < 0) fail<ValueError>("diff: the order {} is negative", n);
  if (x.ndim() == 0) fail<ValueError>("diff: an array of shape () has no axis");
  const std::size_t along = normalize_axis("diff", axis, x.shape());
  std::vector<Array> parts;
  if (prepend) parts.push_back(end_piece(x, along, *prepend));
  parts.push_back(x);
  if (append) parts.push_back(end_piece(x, along, *append));
  Array result = parts.size() > 1 ? concat(parts, axis) : x;
  if (n == 0) return copy(result);
  if (const std::int64_t extent = result.shape()[along];
      extent >= 0 && (n >= extent || std::ranges::count(result.shape(), 0) > 0))
    return copy(index_along(result, along, Slice{n}));  // there are no elements
  for (; n > 0; --n) {
    const Array later = index_along(result, along, Slice{1});
    const Array earlier = index_along(result, along, Slice{0, -1});
    result = result.dtype() == DType::boolean ? later != earlier : later - earlier;
  }
  return result;
}

Array count_nonzero(const Array& x, const Axes& axis, bool keepdims) {
  axis_mask("count_nonzero", axis.list(), x.shape());
  return sum(astype(x, DType::boolean), axis, keepdims);
}

Array logsumexp(const Array& x, const Axes& axis, bool keepdims) {
  const Exponents exponents("logsumexp", x, axis);
  const Array shift = where(isfinite(exponents.greatest), exponents.greatest, 0);
  const Array total = sum(exp(exponents.x - shift), axis, keepdims);
  // Where every element is -inf, going round log(0) leaves a gradient of 0, which is their softmax. It adds
  // instead of choosing, since a `where` would put a mask on the whole backward pass.
  const Array is_void = total == 0;
  const Array logarithm = log(total + is_void) - where(is_void, full({}, infinity, total.dtype()), 0);
  return in_dtype(logarithm + (keepdims ? shift : squeeze(shift, axis)), exponents.dtype);
}

Array softmax(const Array& x, const Axes& axis) {
  const Exponents exponents("softmax", x, axis);
  const Array shift = where(exponents.greatest == -infinity, 0, exponents.greatest);
  const Array weights = exp(where(exponents.x == infinity, 0, exponents.x - shift));
  const Array total = sum(weights, axis, true);
  return in_dtype(weights / where(total == 0, 1, total), exponents.dtype);
}

}  // namespace fusible
