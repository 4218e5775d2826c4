#pragma once

#include "fusible/array.h"

// Sorting, searching and sets. They share NumPy's order: -0.0 equals +0.0, NaN follows every number, and complex
// numbers go by their real parts and then by their imaginary ones, with those that hold a NaN at the end.
namespace fusible {

/// The elements in order along an axis. Equal ones keep their order, in either direction.
Array sort(const Array& x, std::int64_t axis = -1, bool descending = false);

/// The positions along an axis that put the elements in order. Those of equal elements ascend.
Array argsort(const Array& x, std::int64_t axis = -1, bool descending = false);

/// The result of `top_k`.
struct TopKResult {
  Array values;
  Array indices;
};

/// The first `k` elements of a sort along an axis, from the largest or the smallest, and their positions.
TopKResult top_k(const Array& x, std::int64_t k, std::int64_t axis = -1, bool largest = true);

/// Which end of a run of equal elements a search gives.
enum class Side : std::uint8_t { left, right };

/// Where each of `values` would go in the ascending vector `sorted`, or in `take(sorted, sorter)`. Real arrays of
/// different dtypes are compared by their true values.
Array searchsorted(const Array& sorted, const Operand& values, Side side = Side::left,
                   const std::optional<Array>& sorter = {});

/// Whether each element of `x` equals some element of `set`, or with `invert`, none.
Array isin(const Operand& x, const Operand& set, bool invert = false);

/// The distinct elements as an ascending vector, in which each NaN is distinct. Its shape depends on the values, so
/// this and the other `unique` functions compute at once, and cannot be traced or mapped.
Array unique_values(const Array& x);

/// The result of `unique_counts`.
struct UniqueCounts {
  Array values;
  Array counts;
};

/// The distinct elements, and how often each occurs.
UniqueCounts unique_counts(const Array& x);

/// The result of `unique_inverse`.
struct UniqueInverse {
  Array values;
  Array inverse_indices;
};

/// The distinct elements, and for each element of `x` its position among them.
UniqueInverse unique_inverse(const Array& x);

/// The result of `unique_all`.
struct UniqueAll {
  Array values;
  Array indices;  ///< where each first occurs, counting in C order
  Array inverse_indices;
  Array counts;
};

/// All that the other `unique` functions give, and where each distinct element first occurs.
UniqueAll unique_all(const Array& x);

}  // namespace fusible
