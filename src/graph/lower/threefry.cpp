// Threefry-2x32 with 20 rounds, from "Parallel random numbers: as easy as 1, 2, 3" (Salmon and others, 2011).
#include "graph/lower/lower.h"

namespace fusible::detail {

// The first word of the key, of the counter and of the result is the low half.
Number lower_threefry(const Number& x, const Number& y) {
  constexpr std::array rotations{13, 15, 26, 6, 17, 29, 16, 24};
  const auto low = [](Value word) { return convert(word, Type::u32); };
  const auto high = [](Value word) { return convert(word >> 32, Type::u32); };
  const std::array key{low(x.re), high(x.re), low(x.re) ^ high(x.re) ^ 0x1bd11bda};
  Value a = low(y.re) + key[0];
  Value b = high(y.re) + key[1];
  for (std::size_t round = 1; round <= 20; ++round) {
    const int rotation = rotations[(round - 1) % 8];
    a = a + b;
    b = ((b << rotation) | (b >> (32 - rotation))) ^ a;
    if (const std::size_t injection = round / 4; round % 4 == 0) {
      a = a + key[injection % 3];
      b = b + (key[(injection + 1) % 3] + injection);
    }
  }
  return convert(a, Type::u64) | (convert(b, Type::u64) << 32);
}

}  // namespace fusible::detail
