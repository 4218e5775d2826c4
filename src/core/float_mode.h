#pragma once

#ifdef __x86_64__
#include <xmmintrin.h>
#elif defined(__aarch64__)
#include <cstdint>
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
#elif defined(__aarch64__)
  // The standard mode is a control register of zeros, which also keeps the payloads of NaNs and IEEE's float16.
  StandardFloatMode() {
    asm volatile("mrs %0, fpcr" : "=r"(saved_));
    if (saved_ != 0) set(0);
  }
  ~StandardFloatMode() {
    if (saved_ != 0) set(saved_);
  }

 private:
  static void set(std::uint64_t control) { asm volatile("msr fpcr, %0" : : "r"(control) : "memory"); }
  std::uint64_t saved_;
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
