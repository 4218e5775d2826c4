// The extra digits come from integers, since a long double has 64 bits on x86 and 113, in software, on AArch64.
// A fraction here is a count of 2^-64.
#include "backend/cpu/library/roots.h"

#include <array>
#include <bit>
#include <utility>

namespace fusible::detail::cpu {
namespace {

constexpr std::uint64_t quarter_pi = 0xc90fdaa22168c235;

std::uint64_t times(std::uint64_t x, std::uint64_t fraction) {
  return static_cast<std::uint64_t>(static_cast<__uint128_t>(x) * fraction >> 64);
}

// 1 / k!, from k = 2. The terms that follow are less than one count.
constexpr auto inverse_factorials = [] {
  std::array<std::uint64_t, 20> table{};
  __uint128_t inverse = __uint128_t{1} << 64;
  for (std::size_t k = 2; k < table.size(); ++k) table[k] = static_cast<std::uint64_t>(inverse /= k);
  return table;
}();

// With z = x * x, this is 1 - cos(x) from the second term of the series, and 1 - sin(x) / x from the third.
std::uint64_t series_from(int first, std::uint64_t z) {
  std::uint64_t sum = 0;
  for (int k = first + 16; k >= first; k -= 2) sum = times(z, inverse_factorials[k] - sum);
  return sum;
}

// The cosine and sine of pi / 4 * part / whole. The angle is scaled, so that a small one keeps all its digits.
std::pair<double, double> in_first_octant(std::uint64_t part, std::uint64_t whole) {
  if (part == 0) return {1, 0};
  const auto scale = static_cast<int>(std::bit_width(whole) - std::bit_width(part));
  const auto ratio = static_cast<std::uint64_t>((static_cast<__uint128_t>(part << scale) << 63) / whole);
  const std::uint64_t angle = times(ratio, quarter_pi);  // in counts of 2^-(63 + scale)
  const auto z = static_cast<std::uint64_t>(static_cast<__uint128_t>(angle) * angle >> 62 >> 2 * scale);
  const std::uint64_t cosine = (std::uint64_t{1} << 63) - series_from(2, z) / 2;
  const std::uint64_t sine = angle - times(angle, series_from(3, z));
  return {static_cast<double>(cosine) * 0x1p-63,
          static_cast<double>(sine) * 0x1p-63 / static_cast<double>(std::uint64_t{1} << scale)};
}

}  // namespace

// The angle is brought into the first octant exactly, so the roots on the axes are exact too.
std::complex<double> root(std::int64_t k, std::int64_t n) {
  const std::int64_t octant = 8 * k / n;
  auto parts = in_first_octant(octant % 2 == 0 ? 8 * k % n : n - 8 * k % n, n);
  if ((octant + 1) / 2 % 2 == 1) std::swap(parts.first, parts.second);
  return {octant >= 2 && octant < 6 ? -parts.first : parts.first, octant < 4 ? -parts.second : parts.second};
}

}  // namespace fusible::detail::cpu
