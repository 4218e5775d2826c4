#pragma once

#ifdef __x86_64__
#include <xmmintrin.h>
#else
#include <cfenv>
#endif

#include "fusible/detail/immovable.h"

namespace fusible::detail {

/// Rounds to nearest, keeps subnormals and masks traps for as long as it lives. A library that was built with
/// -ffast-math changes these for the whole thread when it is loaded.
class StandardFloatMode : Immovable {
 public:
#ifdef __x86_64__
  StandardFloatMode() : saved_(_mm_getcsr()) {
    if (differs()) _mm_setcsr(standard);
  }
  ~StandardFloatMode() {
    if (differs()) _mm_setcsr(saved_);
  }

 private:
  static constexpr unsigned standard = 0x1f80;
  static constexpr unsigned status_flags = 0x3f;
  bool differs() const { return (saved_ & ~status_flags) != standard; }
  unsigned saved_;
#else
  StandardFloatMode() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~StandardFloatMode() { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_;
#endif
};

}  // namespace fusible::detail
