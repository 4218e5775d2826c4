#include "core/float_mode.h"

#include <gtest/gtest.h>

#include <bit>
#include <cfenv>
#include <cstdint>

namespace fusible::detail {
namespace {

// As a library that was built with -ffast-math does when it is loaded.
void flush_subnormals() {
  std::fenv_t environment;
  std::fegetenv(&environment);
#ifdef __aarch64__
  environment.__fpcr |= 1 << 24;
#else
  environment.__mxcsr |= 1 << 15;
#endif
  std::fesetenv(&environment);
}

std::uint32_t bits_of_quotient(float x, float y) {
  const volatile float divisor = y;  // or the compiler would divide
  return std::bit_cast<std::uint32_t>(x / divisor);
}

TEST(FloatMode, IsStandardForItsLifeAndThenAsItWas) {
  std::fenv_t before;
  std::fegetenv(&before);
  flush_subnormals();
  std::fesetround(FE_TOWARDZERO);
  {
    const StandardFloatMode mode;
    EXPECT_EQ(bits_of_quotient(0x1p-126F, 2), 0x00400000U);
    EXPECT_EQ(bits_of_quotient(1, 3), 0x3eaaaaabU);
  }
  EXPECT_EQ(bits_of_quotient(0x1p-126F, 2), 0U);
  EXPECT_EQ(bits_of_quotient(1, 3), 0x3eaaaaaaU);
  std::fesetenv(&before);
}

}  // namespace
}  // namespace fusible::detail
