#pragma once

#include <cstdint>
#include <string_view>

// Marks a function that may be called only where `has_avx2` holds.
#ifdef __x86_64__
#define FUSIBLE_TARGET_AVX2 [[gnu::target("avx2,fma")]]
#else
#define FUSIBLE_TARGET_AVX2
#endif

namespace fusible::detail::cpu {

/// A CPU back end. `portable` uses no vector instructions of its own choosing, and generates no code.
enum class Isa : std::uint8_t { portable, avx2, avx512, neon };

std::string_view name(Isa isa);

/// The elements that one step of a kernel computes.
constexpr std::int64_t lanes_of(Isa isa) { return isa == Isa::avx512 ? 16 : isa == Isa::neon ? 4 : 8; }

/// Whether this CPU and system can run a back end.
bool is_available(Isa isa);

/// The fastest back end that can run here.
Isa default_isa();

/// The back end of this name. Throws a ValueError that begins with `source` if there is none, or it cannot run.
Isa parse_isa(std::string_view source, std::string_view text);

/// Whether this CPU has AVX2, FMA, F16C and BMI2.
inline bool has_avx2() {
#ifdef __x86_64__
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("f16c") &&
         __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2");
#else
  return false;
#endif
}

/// Whether this CPU also has the parts of AVX-512 that every one since Skylake has.
inline bool has_avx512() {
#ifdef __x86_64__
  return has_avx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
         __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
         __builtin_cpu_supports("avx512cd");
#else
  return false;
#endif
}

/// Whether this CPU has NEON, as every one of AArch64 does.
constexpr bool has_neon() {
#ifdef __aarch64__
  return true;
#else
  return false;
#endif
}

/// Whether this CPU has the loops of a TiledProduct.
inline bool has_tiles() { return has_avx2() || has_neon(); }

/// Whether this CPU multiplies and adds with one rounding.
inline bool has_fma() {
#ifdef __x86_64__
  return __builtin_cpu_supports("fma");
#else
  return true;
#endif
}

/// Makes this thread's streaming stores visible to the others, as ordinary stores are. Only x86 code has any.
inline void finish_streaming() {
#ifdef __x86_64__
  __builtin_ia32_sfence();
#endif
}

/// A vector for code that the C++ compiler builds. Without AVX2 or AVX-512 it becomes narrower operations.
template <class T, int Bytes>
using Vector [[gnu::vector_size(Bytes)]] = T;

}  // namespace fusible::detail::cpu
