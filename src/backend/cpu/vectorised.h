#pragma once

#include "backend/cpu/isa.h"

namespace fusible::detail::cpu {

template <class Work>
[[gnu::flatten]] FUSIBLE_TARGET_AVX2 auto with_avx2(Work work) {
  return work();
}

/// Runs loops that the compiler can vectorise. They capture by value, so that no store can seem to change a bound.
template <class Work>
auto vectorised(Work work) {
  return has_avx2() ? with_avx2(work) : work();
}

}  // namespace fusible::detail::cpu
