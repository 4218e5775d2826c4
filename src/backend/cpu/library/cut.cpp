#include "backend/cpu/library/cut.h"

#include "backend/cpu/library/vqsort.h"
#include "backend/cpu/loops/loops.h"
#include "backend/cpu/share_out.h"

namespace fusible::detail::cpu {
namespace {

constexpr std::int64_t most_pieces = 64;

// A sample says where to cut. If it misleads, the middle reaches the row's end.
template <class T>
PartSizes cut_row(const Rows& wanted, const void* row, bool descending, void* to, bool gives_positions,
                  bool is_shared) {
  using Key = KeyOf<T>;
  const std::int64_t n = wanted.length;
  const Key flip = descending ? -1 : 0;
  const std::int64_t stride = std::max<std::int64_t>(31, n >> 13 | 1);
  std::array<Key, 1 << 14> room;
  const std::span sample = std::span(room).first(n / stride);
  for (std::int64_t i = 0; i < std::ssize(sample); ++i)
    sample[i] = key_of(static_cast<const T*>(row)[i * stride]) ^ flip;
  sort_keys(sample, sample.size());
  const auto bound = [&](std::int64_t rank, int side) {
    const double spread = std::sqrt(static_cast<double>(rank) * static_cast<double>(n - rank) / n / stride);
    return sample[std::clamp<std::int64_t>(rank / stride + side * std::lround(3 * spread + 4), 0,
                                           std::ssize(sample) - 1)];
  };
  CutBounds bounds{row, flip, bound(wanted.first_rank, -1), bound(wanted.end_rank, 1)};

  const CutLoops loops = loops_for(wanted.isa).cuts(wanted.dtype);
  const std::int64_t pieces = is_shared ? std::min<std::int64_t>(4 * worker_count(), most_pieces) : 1;
  const auto start = [&](std::int64_t piece) { return std::min(piece * ceil_div(n, pieces), n); };
  const auto each_piece = [&](const auto& task) {
    share_out(pieces, is_shared ? parallel_threshold : 0, [&](std::int64_t first, std::int64_t end) {
      for (std::int64_t piece = first; piece < end; ++piece) task(piece);
    });
  };
  std::array<PartSizes, most_pieces> before;  // each piece
  const auto measure = [&] {
    each_piece([&](std::int64_t piece) { before[piece] = loops.measure(bounds, start(piece), start(piece + 1)); });
    PartSizes all{};
    for (PartSizes& sizes : std::span(before).first(pieces)) {
      for (std::size_t part = 0; part < all.size(); ++part) all[part] += std::exchange(sizes[part], all[part]);
    }
    return all;
  };
  PartSizes all = measure();
  const bool is_too_high = all[0] > wanted.first_rank;
  const bool is_too_low = n - all[2] < wanted.end_rank;
  if (is_too_high) bounds.least = std::numeric_limits<Key>::min();
  if (is_too_low) bounds.greatest = std::numeric_limits<Key>::max();
  if (is_too_high || is_too_low) all = measure();
  each_piece([&](std::int64_t piece) {
    const PartSizes places{before[piece][0], all[0] + before[piece][1], n - all[2] + before[piece][2]};
    loops.place(bounds, start(piece), start(piece + 1), to, places, gives_positions);
  });
  return all;
}

}  // namespace

PartSizes cut_around(const Rows& wanted, const void* row, bool descending, void* to, bool gives_positions,
                     bool is_shared) {
  return for_sorted_real(wanted.dtype, [&]<class T>(T /*zero*/) {
    return cut_row<T>(wanted, row, descending, to, gives_positions, is_shared);
  });
}

}  // namespace fusible::detail::cpu
