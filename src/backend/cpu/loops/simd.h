// What the loops need beyond the compiler's operators on vectors. Included by loops.cpp, once for each instruction
// set. Sizes are in bytes.
namespace fusible::detail::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

#if FUSIBLE_WIDE_VECTORS

inline constexpr int vector_bytes = HWY_MAX_BYTES;
inline constexpr hn::ScalableTag<std::int32_t> as_words;
inline constexpr hn::ScalableTag<std::uint8_t> as_bytes;

template <class Tag, class V>
HWY_INLINE hn::Vec<Tag> to_highway(Tag /*tag*/, V x) {
  return {reinterpret_cast<decltype(hn::Vec<Tag>::raw)>(x)};
}

/// A vector's first 32-bit words, then zeros. It touches nothing further.
template <class V>
HWY_INLINE V load_first(Address address, std::int64_t size) {
  const auto* words = pointer_to<std::int32_t>(address);
  return reinterpret_cast<V>(hn::MaskedLoad(hn::FirstN(as_words, size >> 2), as_words, words).raw);
}

HWY_INLINE void store_first(Address address, auto x, std::int64_t size) {
  hn::BlendedStore(to_highway(as_words, x), hn::FirstN(as_words, size >> 2), as_words,
                   pointer_to<std::int32_t>(address));
}

/// A bit for each of 64 bytes.
HWY_INLINE std::uint64_t nonzero_bytes(const std::uint8_t* bytes) {
  std::uint64_t zeros = 0;
  for (int i = 0; i < 64; i += vector_bytes) {
    std::uint64_t bits = 0;
    hn::StoreMaskBits(as_bytes, hn::LoadU(as_bytes, bytes + i) == hn::Zero(as_bytes),
                      reinterpret_cast<std::uint8_t*>(&bits));
    zeros |= bits << i;
  }
  return ~zeros;
}

/// `a < b ? a : b` for floats, which the compiler does not always see as one instruction.
template <class T, class V>
HWY_INLINE V smaller(V a, V b) {
  return hn::Min(to_highway(hn::ScalableTag<T>(), a), to_highway(hn::ScalableTag<T>(), b)).raw;
}

template <class T, class V>
HWY_INLINE V larger(V a, V b) {
  return hn::Max(to_highway(hn::ScalableTag<T>(), a), to_highway(hn::ScalableTag<T>(), b)).raw;
}

/// Whether any bit is set.
HWY_INLINE bool has_true(auto x) { return !hn::AllTrue(as_words, to_highway(as_words, x) == hn::Zero(as_words)); }

/// Stores a whole vector that begins with the lanes of 32 or 64 bits that a mask chooses, and gives their number.
/// Highway 1.0's `Compress` copies a table to the stack at each call.
template <class Tag>
HWY_INLINE std::int64_t store_chosen(Tag tag, hn::Vec<Tag> x, hn::Mask<Tag> mask, hn::TFromD<Tag>* to) {
#if HWY_TARGET == HWY_AVX3
  x.raw =
      sizeof *to == 4 ? _mm512_maskz_compress_epi32(mask.raw, x.raw) : _mm512_maskz_compress_epi64(mask.raw, x.raw);
#else
  static constexpr auto words_for = [] {
    std::array<std::array<std::uint8_t, 8>, set_bits.size()> table{};
    for (std::size_t i = 0; i < table.size(); ++i) std::ranges::copy(set_bits[i], table[i].begin());
    return table;
  }();
  const int chosen = _mm256_movemask_ps(_mm256_castsi256_ps(hn::VecFromMask(tag, mask).raw));
  x.raw = _mm256_permutevar8x32_epi32(x.raw, _mm256_cvtepu8_epi32(_mm_loadu_si64(words_for[chosen].data())));
#endif
  hn::StoreU(x, tag, to);
  return static_cast<std::int64_t>(hn::CountTrue(tag, mask));
}

/// For each unsigned lane; for zero, any count below the width. Highway 1.0 does not have it.
template <class V>
HWY_INLINE V trailing_zeros(V x) {
#if HWY_TARGET == HWY_AVX3
  const auto lowest = reinterpret_cast<__m512i>(x & -x);
  return ~reinterpret_cast<V>(sizeof x[0] == 4 ? _mm512_lzcnt_epi32(lowest) : _mm512_lzcnt_epi64(lowest)) &
         (8 * sizeof x[0] - 1);
#else
  // The lowest set bit, converted to a float, has the count as its exponent.
  using Words = Vector<std::int32_t, vector_bytes>;
  const auto lowest = __builtin_convertvector(reinterpret_cast<Words>(x & -x), Vector<float, vector_bytes>);
  constexpr int high = sizeof x[0] == 4 ? 127 : 95;
  const Words counts =
      (reinterpret_cast<Words>(lowest) >> 23 & 0xff) - Words{127, high, 127, high, 127, high, 127, high};
  const auto halves = reinterpret_cast<V>(counts > 0 ? counts : 0);
  if constexpr (sizeof x[0] == 8) return (halves | halves >> 32) & 0xff;
  return halves;
#endif
}

#else  // Highway's own fallback has one lane, and NEON has no masks, and other rules for the extremes of floats.

inline constexpr int vector_bytes = 16;

template <class V>
V load_first(Address address, std::int64_t size) {
  V x{};
  std::memcpy(&x, pointer_to(address), size);
  return x;
}

void store_first(Address address, auto x, std::int64_t size) { std::memcpy(pointer_to(address), &x, size); }

inline std::uint64_t nonzero_bytes(const std::uint8_t* bytes) {
  constexpr std::uint64_t low = 0x7f7f7f7f7f7f7f7f;
  std::uint64_t bits = 0;
  for (int i = 0; i < 64; i += 8) {
    std::uint64_t eight = 0;
    std::memcpy(&eight, bytes + i, sizeof eight);
    const std::uint64_t tops = (((eight & low) + low) | eight) & ~low;
    bits |= tops * 0x0002040810204081 >> 56 << i;  // the product brings the top bit of each byte into the last
  }
  return bits;
}

bool has_true(auto x) {
  const auto words = std::bit_cast<std::array<std::uint64_t, 2>>(x);
  return (words[0] | words[1]) != 0;
}

template <class T>
auto smaller(auto a, auto b) {
  return a < b ? a : b;
}

template <class T>
auto larger(auto a, auto b) {
  return a > b ? a : b;
}

#endif

#if HWY_TARGET == HWY_NEON

/// The bits below the lowest set one are counted. For zero, the count is zero.
template <class V>
HWY_INLINE V trailing_zeros(V x) {
  const uint32x4_t counts = vpaddlq_u16(vpaddlq_u8(vcntq_u8(reinterpret_cast<uint8x16_t>(~x & (x - 1)))));
  if constexpr (sizeof x[0] == 8) return reinterpret_cast<V>(vpaddlq_u32(counts)) & 63;
  return reinterpret_cast<V>(counts) & 31;
}

#endif

}  // namespace fusible::detail::cpu::HWY_NAMESPACE
