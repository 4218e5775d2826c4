// Included by loops.cpp, once for each instruction set.
namespace fusible::detail::cpu::HWY_NAMESPACE {

/// `count_true` and `list_true`, which take 64 booleans at a time as the bits of a word.
struct MaskLoops {
  static constexpr std::size_t word = 64;
  static constexpr int densest_walked = 12;  // with more true bits in a word, looking up each byte is quicker

  static std::int64_t count(std::span<const std::uint8_t> mask) {
    std::int64_t total = 0;
    for (; mask.size() >= word; mask = mask.subspan(word))
      total += __builtin_popcountll(nonzero_bytes(mask.data()));
    for (const std::uint8_t flag : mask) total += flag != 0 ? 1 : 0;
    return total;
  }

  static void list(std::span<const std::uint8_t> mask, std::int64_t first, std::span<std::int64_t> positions) {
    std::size_t found = 0;
    std::size_t i = 0;
    for (; i + word <= mask.size() && found < positions.size(); i += word) {
      std::uint64_t bits = nonzero_bytes(&mask[i]);
      std::int64_t start = first + static_cast<std::int64_t>(i);
      if (__builtin_popcountll(bits) <= densest_walked || found + word > positions.size()) {
        for (; bits != 0 && found < positions.size(); bits &= bits - 1)
          positions[found++] = start + __builtin_ctzll(bits);
        continue;
      }
      // Eight positions are written for each byte, and the next byte's overwrite those that were not wanted.
      for (int byte = 0; byte < 8; ++byte, bits >>= 8, start += 8) {
        constexpr int width = vector_bytes / 8;
        for (int part = 0; part < 8; part += width) {
          Vector<std::int64_t, vector_bytes> places;
          std::memcpy(&places, &set_bits[bits & 0xff][part], sizeof places);
          places += start;
          std::memcpy(&positions[found + part], &places, sizeof places);
        }
        found += __builtin_popcountll(bits & 0xff);
      }
    }
    for (; i < mask.size() && found < positions.size(); ++i) {
      if (mask[i] != 0) positions[found++] = first + static_cast<std::int64_t>(i);
    }
  }
};

}  // namespace fusible::detail::cpu::HWY_NAMESPACE
