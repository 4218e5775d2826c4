#pragma once

#include <optional>

#include "fusible/array.h"

// Statistics that are built from other ops. The reductions themselves are in reduction.h.
namespace fusible {

/// The difference of each element from the one before it along an axis, taken `n` times; for bools, whether they
/// differ. First `prepend` and `append` are joined on. A 0-d one fills a whole slice.
Array diff(const Array& x, std::int64_t axis = -1, std::int64_t n = 1, const std::optional<Array>& prepend = {},
           const std::optional<Array>& append = {});

/// How many elements are not zero, as int64.
Array count_nonzero(const Array& x, const Axes& axis = {}, bool keepdims = false);

/// `log(sum(exp(x)))` for real `x`, with no overflow on the way; -inf where there are no elements. Integers give
/// float64.
Array logsumexp(const Array& x, const Axes& axis = {}, bool keepdims = false);

/// `exp(x) / sum(exp(x))` for real `x`, with no overflow on the way. Elements that are +inf share all the weight,
/// and those that are -inf get 0, even if there are no others. Integers give float64.
Array softmax(const Array& x, const Axes& axis = -1);

}  // namespace fusible
