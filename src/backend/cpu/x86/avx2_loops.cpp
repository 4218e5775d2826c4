#include <immintrin.h>

#include "backend/cpu/loops/loops.h"

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx2,fma"))), apply_to = function)
#else
#pragma GCC target("avx2,fma")
#endif

#include "backend/cpu/loops/routines.h"

namespace fusible::detail::cpu {
namespace {

struct Avx2 {
  static constexpr int bytes = 32;
  using Words = Vector<std::int32_t, bytes>;

  [[gnu::always_inline]] static __m256i first(std::int64_t count) {
    return reinterpret_cast<__m256i>(Words{0, 4, 8, 12, 16, 20, 24, 28} < static_cast<std::int32_t>(count));
  }

  template <class V>
  [[gnu::always_inline]] static V load_first(Address address, std::int64_t count) {
    return reinterpret_cast<V>(_mm256_maskload_epi32(pointer_to<int>(address), first(count)));
  }

  template <class V>
  [[gnu::always_inline]] static void store_first(Address address, V x, std::int64_t count) {
    _mm256_maskstore_epi32(pointer_to<int>(address), first(count), reinterpret_cast<__m256i>(x));
  }

  template <class V>
  [[gnu::always_inline]] static V load_pieces(Address address, std::int64_t stride) {
    return reinterpret_cast<V>(
        _mm256_loadu2_m128i(pointer_to<__m128i>(address + stride), pointer_to<__m128i>(address)));
  }

  template <class V>
  [[gnu::always_inline]] static V pick_bytes(V x, V from) {
    return reinterpret_cast<V>(_mm256_shuffle_epi8(reinterpret_cast<__m256i>(x), reinterpret_cast<__m256i>(from)));
  }

  [[gnu::always_inline]] static std::uint64_t nonzero_bytes(const std::uint8_t* bytes) {
    const auto* halves = reinterpret_cast<const __m256i*>(bytes);
    const auto low =
        static_cast<std::uint32_t>(_mm256_movemask_epi8(_mm256_cmpeq_epi8(_mm256_loadu_si256(halves), __m256i{})));
    const auto high = static_cast<std::uint32_t>(
        _mm256_movemask_epi8(_mm256_cmpeq_epi8(_mm256_loadu_si256(halves + 1), __m256i{})));
    return ~(std::uint64_t{high} << 32 | low);
  }

  [[gnu::always_inline]] static __m256 min(__m256 a, __m256 b) { return _mm256_min_ps(a, b); }
  [[gnu::always_inline]] static __m256d min(__m256d a, __m256d b) { return _mm256_min_pd(a, b); }
  [[gnu::always_inline]] static __m256 max(__m256 a, __m256 b) { return _mm256_max_ps(a, b); }
  [[gnu::always_inline]] static __m256d max(__m256d a, __m256d b) { return _mm256_max_pd(a, b); }

  template <class V>
  [[gnu::always_inline]] static bool any(V x) {
    return _mm256_testz_si256(reinterpret_cast<__m256i>(x), reinterpret_cast<__m256i>(x)) == 0;
  }

  // AVX2 cannot count bits, but the lowest set bit, converted to a float, has the count as its exponent.
  template <class V>
  [[gnu::always_inline]] static V trailing_zeros(V x) {
    const auto lowest = __builtin_convertvector(reinterpret_cast<Words>(x & -x), Vector<float, bytes>);
    const Words exponents = reinterpret_cast<Words>(lowest) >> 23 & 0xff;
    if constexpr (sizeof x[0] == 4) {
      const Words counts = exponents - 127;
      return reinterpret_cast<V>(counts > 0 ? counts : 0);
    } else {
      const Words counts = exponents - Words{127, 95, 127, 95, 127, 95, 127, 95};
      const auto halves = reinterpret_cast<V>(counts > 0 ? counts : 0);
      return (halves | halves >> 32) & 0xff;
    }
  }
};

}  // namespace

constinit const Loops avx2_loops = vector_loops<Avx2>;

}  // namespace fusible::detail::cpu

#ifdef __clang__
#pragma clang attribute pop
#endif
