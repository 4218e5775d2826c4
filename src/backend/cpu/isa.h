#pragma once

#include <cstdint>

// Marks a function that may be called only where `has_avx2` holds.
#ifdef __x86_64__
#define FUSIBLE_TARGET_AVX2 [[gnu::target("avx2,fma")]]
#else
#define FUSIBLE_TARGET_AVX2
#endif

namespace fusible::detail::cpu {

/// A CPU back end. `portable` uses no vector instructions of its own choosing, and generates no code.
enum class Isa : std::uint8_t { portable, avx2 };

/// Whether this CPU has AVX2, FMA and F16C.
inline bool has_avx2() {
#ifdef __x86_64__
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("f16c");
#else
  return false;
#endif
}

/// Whether this CPU multiplies and adds with one rounding.
inline bool has_fma() {
#ifdef __x86_64__
  return __builtin_cpu_supports("fma");
#else
  return true;
#endif
}

/// Makes this thread's streaming stores visible to the others, as ordinary stores are.
inline void finish_streaming() {
#ifdef __x86_64__
  __builtin_ia32_sfence();
#endif
}

/// A 32-byte vector for code that the C++ compiler builds. Without AVX2 it becomes narrower operations.
template <class T>
using Vector [[gnu::vector_size(32)]] = T;

/// Whether any bit of a 32-byte vector is set.
template <class V>
FUSIBLE_TARGET_AVX2 inline bool any_lane(V vector) {
  const auto words = reinterpret_cast<Vector<long long>>(vector);
#ifdef __x86_64__
  return __builtin_ia32_ptestz256(words, words) == 0;
#else
  return (words[0] | words[1] | words[2] | words[3]) != 0;
#endif
}

}  // namespace fusible::detail::cpu
