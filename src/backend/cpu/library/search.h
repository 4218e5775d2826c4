#pragma once

#include "backend/cpu/library/sort.h"

namespace fusible::detail::cpu {

/// The rough cycles that each value takes.
inline constexpr std::int64_t search_cycles = 40;

/// For each of `values`, counts the elements of the same row of `sorted` that are less, or with `right`, not
/// greater. The values have the dtype of `sorted`, or if that is real they may be int64, uint64 or float64.
/// Neither is empty, and the workers must have been reserved.
void search_rows(const Rows& sorted, const Rows& values, bool right, std::int64_t* to);

}  // namespace fusible::detail::cpu
