#pragma once

#include "fusible/array.h"

namespace fusible {

/// The sum over `axis`, as accurate as pairwise summation. Narrow integers widen to 64 bits unless `dtype` is
/// given.
Array sum(const Array& x, const Axes& axis = {}, bool keepdims = false, std::optional<DType> dtype = {});

/// The product over `axis`, which is 1 where there are no elements. Dtypes are as for `sum`. Floats are multiplied
/// one after another, so a zero is not lost to a later overflow.
Array prod(const Array& x, const Axes& axis = {}, bool keepdims = false, std::optional<DType> dtype = {});

/// The running sums along an axis, added from first to last. Dtypes are as for `sum`. Only a vector needs no axis.
/// `include_initial` puts a zero in front.
Array cumulative_sum(const Array& x, std::optional<std::int64_t> axis = {}, std::optional<DType> dtype = {},
                     bool include_initial = false);

/// Likewise the running products. `include_initial` puts a one in front.
Array cumulative_prod(const Array& x, std::optional<std::int64_t> axis = {}, std::optional<DType> dtype = {},
                      bool include_initial = false);

/// The mean over `axis`; NaN where there are no elements. Integers give float64.
Array mean(const Array& x, const Axes& axis = {}, bool keepdims = false);

/// The sum of squared deviations from the mean, divided by `count - correction`; NaN unless that is positive.
Array var(const Array& x, const Axes& axis = {}, bool keepdims = false, double correction = 0);

/// The square root of `var`.
Array std(const Array& x, const Axes& axis = {}, bool keepdims = false, double correction = 0);

/// The least element; NaN if there is one.
Array min(const Array& x, const Axes& axis = {}, bool keepdims = false);

/// The greatest element; NaN if there is one.
Array max(const Array& x, const Axes& axis = {}, bool keepdims = false);

/// The position of the first least element, or of the first NaN. With no axis it counts in C order.
Array argmin(const Array& x, std::optional<std::int64_t> axis = {}, bool keepdims = false);

/// The position of the first greatest element, or of the first NaN. With no axis it counts in C order.
Array argmax(const Array& x, std::optional<std::int64_t> axis = {}, bool keepdims = false);

/// Whether every element is nonzero.
Array all(const Array& x, const Axes& axis = {}, bool keepdims = false);

/// Whether some element is nonzero.
Array any(const Array& x, const Axes& axis = {}, bool keepdims = false);

}  // namespace fusible
