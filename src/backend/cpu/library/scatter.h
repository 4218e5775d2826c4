#pragma once

#include <span>

#include "kernel/library.h"

namespace fusible::detail::cpu {

/// Lands value (i, j) on the element at `outer[i] + inner[j]`, in C order.
struct Scatter {
  DType dtype;
  Landing landing;
  std::byte* target;
  std::span<const std::int64_t> outer;
  const std::int64_t* inner;  ///< null for 0, 1, 2, ...
  std::int64_t inner_count;
  const std::byte* values;
  bool repeats_value;  ///< whether there is one value for all
};

void run(const Scatter& scatter);

}  // namespace fusible::detail::cpu
