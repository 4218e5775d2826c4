#include <immintrin.h>

#include "backend/cpu/loops/loops.h"

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx2,fma,avx512f,avx512vl,avx512bw,avx512dq,avx512cd"))), \
                             apply_to = function)
#else
#pragma GCC target("avx2,fma,avx512f,avx512vl,avx512bw,avx512dq,avx512cd")
#endif

#include "backend/cpu/loops/routines.h"

namespace fusible::detail::cpu {
namespace {

struct Avx512 {
  static constexpr int bytes = 64;

  [[gnu::always_inline]] static __mmask16 first(std::int64_t count) { return (1U << (count >> 2)) - 1; }

  template <class V>
  [[gnu::always_inline]] static V load_first(Address address, std::int64_t count) {
    return reinterpret_cast<V>(_mm512_maskz_loadu_epi32(first(count), pointer_to(address)));
  }

  template <class V>
  [[gnu::always_inline]] static void store_first(Address address, V x, std::int64_t count) {
    _mm512_mask_storeu_epi32(pointer_to(address), first(count), reinterpret_cast<__m512i>(x));
  }

  template <class V>
  [[gnu::always_inline]] static V load_pieces(Address address, std::int64_t stride) {
    const auto piece = [&](int i) { return pointer_to<const __m128i>(address + i * stride); };
    __m512i x = _mm512_maskz_broadcast_i32x4(0xffff, _mm_loadu_si128(piece(0)));
    x = _mm512_mask_broadcast_i32x4(x, 0x00f0, _mm_loadu_si128(piece(1)));
    x = _mm512_mask_broadcast_i32x4(x, 0x0f00, _mm_loadu_si128(piece(2)));
    return reinterpret_cast<V>(_mm512_mask_broadcast_i32x4(x, 0xf000, _mm_loadu_si128(piece(3))));
  }

  template <class V>
  [[gnu::always_inline]] static V pick_bytes(V x, V from) {
    return reinterpret_cast<V>(_mm512_shuffle_epi8(reinterpret_cast<__m512i>(x), reinterpret_cast<__m512i>(from)));
  }

  [[gnu::always_inline]] static std::uint64_t nonzero_bytes(const std::uint8_t* bytes) {
    const __m512i x = _mm512_loadu_si512(bytes);
    return _mm512_test_epi8_mask(x, x);
  }

  [[gnu::always_inline]] static __m512 min(__m512 a, __m512 b) { return _mm512_maskz_min_ps(0xffff, a, b); }
  [[gnu::always_inline]] static __m512d min(__m512d a, __m512d b) { return _mm512_maskz_min_pd(0xff, a, b); }
  [[gnu::always_inline]] static __m512 max(__m512 a, __m512 b) { return _mm512_maskz_max_ps(0xffff, a, b); }
  [[gnu::always_inline]] static __m512d max(__m512d a, __m512d b) { return _mm512_maskz_max_pd(0xff, a, b); }

  template <class V>
  [[gnu::always_inline]] static bool any(V x) {
    return _mm512_test_epi32_mask(reinterpret_cast<__m512i>(x), reinterpret_cast<__m512i>(x)) != 0;
  }

  template <class V>
  [[gnu::always_inline]] static V trailing_zeros(V x) {
    const auto lowest = reinterpret_cast<__m512i>(x & -x);
    if constexpr (sizeof x[0] == 4) {
      return ~reinterpret_cast<V>(_mm512_lzcnt_epi32(lowest)) & 31;
    } else {
      return ~reinterpret_cast<V>(_mm512_lzcnt_epi64(lowest)) & 63;
    }
  }
};

}  // namespace

constinit const Loops avx512_loops = vector_loops<Avx512>;

}  // namespace fusible::detail::cpu

#ifdef __clang__
#pragma clang attribute pop
#endif
