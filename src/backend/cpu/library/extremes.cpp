#include "backend/cpu/library/extremes.h"

#include "backend/cpu/loops/loops.h"
#include "backend/cpu/share_out.h"

namespace fusible::detail::cpu {
namespace {

constexpr std::int64_t bytes_per_cycle = 32;
constexpr std::int64_t most_pieces = 64;
constexpr std::int64_t smallest_piece_bytes = 256 << 10;

// The best of each piece is copied out, and those are searched in turn.
std::int64_t find_in_pieces(FindExtreme find, const std::byte* row, std::int64_t length, std::int64_t size) {
  const std::int64_t each = std::max(ceil_div(length, most_pieces), smallest_piece_bytes / size);
  std::array<std::int64_t, most_pieces> positions{};
  alignas(8) std::array<std::byte, most_pieces * 8> best{};
  share_out(ceil_div(length, each), length * size / bytes_per_cycle, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t piece = begin; piece < end; ++piece) {
      const std::int64_t first = piece * each;
      positions[piece] = first + find(row + first * size, std::min(each, length - first));
      std::memcpy(&best[piece * size], row + positions[piece] * size, size);
    }
  });
  return positions[find(best.data(), ceil_div(length, each))];
}

}  // namespace

FindExtreme extreme_finder(Reduction reduction, DType dtype, Isa isa) {
  return loops_for(isa).extreme_finder(reduction, dtype);
}

void find_extremes(FindExtreme find, const std::byte* rows, std::int64_t length, std::int64_t size,
                   std::span<std::int64_t> positions) {
  const std::int64_t count = std::ssize(positions);
  if (count < std::int64_t{4} * worker_count() && length * size > smallest_piece_bytes) {
    for (std::int64_t row = 0; row < count; ++row)
      positions[row] = find_in_pieces(find, rows + row * length * size, length, size);
    return;
  }
  share_out(count, count * (length * size / bytes_per_cycle + 30), [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t row = begin; row < end; ++row) positions[row] = find(rows + row * length * size, length);
  });
}

}  // namespace fusible::detail::cpu
