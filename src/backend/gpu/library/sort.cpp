// A stable merge sort of keys with their positions. Each block sorts a tile in its shared memory, and then each
// launch merges pairs of runs.

#include "backend/gpu/library/sources.h"
#include "backend/gpu/source/draft.h"

namespace fusible::detail::gpu {
namespace {

constexpr std::int64_t sort_tile = 4 * block_threads;
constexpr std::int64_t merged_each = 8;

// Unsigned keys in NumPy's order. Both zeros have one key, and every NaN has the greatest.
constexpr std::string_view key_text = R"(
INLINE Key key_of(Key bits, Key infinity, Key bias) {
  const Key top = ~(~(Key)0 >> 1), size = bits & ~top;
  if (infinity == 0) return bits ^ bias;
  return size > infinity ? ~(Key)0 : bits == size ? top + size : top - size;
}
)";

// Rows are padded to a multiple of `run`, with keys that stay last. Each element finds its own place in a merge, by
// counting those of the other run that go before it.
constexpr std::string_view tile_text = R"(
  BLOCK_ARRAY Key keys[2 * TILE];
  BLOCK_ARRAY u16 origins[2 * TILE];
  const i64 first = (i64)BLOCK * TILE, padded = (length + run - 1) / run * run;
#pragma unroll
  for (int turn = 0; turn < TILE / block_threads; ++turn) {
    const int q = THREAD + turn * block_threads;
    const i64 row = (first + q) / padded, i = first + q - row * padded;
    keys[q] = row < count && i < length ? key_of(elements[row * length + i], infinity, bias) ^ (Key)flip : ~(Key)0;
    origins[q] = q;
  }
  int width = 1, side = 0;
  BARRIER;
  do {
#pragma unroll
    for (int turn = 0; turn < TILE / block_threads; ++turn) {
      const int q = THREAD + turn * block_threads, other = side + ((q ^ width) & -width);
      const Key key = keys[side + q];
      int before = 0;
      for (int step = width; step > 0; step /= 2) {
        const Key seen = keys[other + least(before + step, width) - 1];
        before += (before + step <= width) & ((seen < key) | ((seen == key) & ((q & width) != 0))) ? step : 0;
      }
      const int place = TILE - side + (q & ~width) + before;
      keys[place] = key;
      origins[place] = origins[side + q];
    }
    BARRIER;
    side = TILE - side;
    width *= 2;
  } while (width < run);
#pragma unroll
  for (int turn = 0; turn < TILE / block_threads; ++turn) {
    const int q = THREAD + turn * block_threads;
    const i64 row = (first + q) / padded, i = first + q - row * padded;
    if (row < count && i < length) {
      new_positions[row * length + i] = i + origins[side + q] - q;
      if (!is_last) new_keys[row * length + i] = keys[side + q];
    }
  }
)";

// A thread searches for how much of each run lies before its share of their merge, and then merges that share.
constexpr std::string_view merge_text = R"(
  const i64 shares = (length + SHARE - 1) / SHARE, at = (i64)BLOCK * block_threads + THREAD, row = at / shares;
  if (row < count) {
    const i64 start = (at - row * shares) * SHARE, done = start & (2 * run - 1), left = row * length + start - done;
    const i64 row_end = (row + 1) * length, right = least(left + run, row_end), end = least(right + run, row_end);
    i64 low = done > end - right ? done - (end - right) : 0, high = least(done, right - left);
    while (low < high) {
      const i64 middle = (low + high) / 2;
      if (keys[left + middle] <= keys[right + done - 1 - middle]) low = middle + 1; else high = middle;
    }
    i64 i = left + low, j = right + done - low;
    for (i64 to = left + done; to < least(left + done + SHARE, end); ++to) {
      const bool is_left = (j == end) | ((i < right) & (keys[least(i, right - 1)] <= keys[least(j, end - 1)]));
      const i64 from = is_left ? i : j;
      new_positions[to] = positions[from];
      if (!is_last) new_keys[to] = keys[from];
      i += is_left;
      j += !is_left;
    }
  }
)";

}  // namespace

// The launches take turns to write two sets of keys and positions, and the last one writes the result.
Sources write_sources(const RowOrders& job, const Target& target) {
  const std::int64_t size = itemsize(job.dtype);
  const std::string_view key = size == 4 ? "u32" : "u64";
  const auto merges = static_cast<int>(std::bit_width(static_cast<std::uint64_t>((job.length - 1) / sort_tile)));
  const std::int64_t elements = round_up(merges > 0 ? job.count * job.length : 1, block_threads);
  const auto keys = [&](int launch) { return in_scratch(elements * (8 + launch % 2 * size)); };
  const auto positions = [&](int launch) { return (merges - launch) % 2 == 0 ? in_buffer(1) : in_scratch(0); };
  const auto begin = [&](int launch, std::int64_t run) {
    Draft draft(target);
    draft.define(fmt::format("typedef {} Key;\n#define TILE {}\n#define SHARE {}\n", key, sort_tile, merged_each));
    draft.output(key, "new_keys", keys(launch));
    draft.output("i64", "new_positions", positions(launch));
    draft.number("count", job.count);
    draft.number("length", job.length);
    draft.number("run", run);
    draft.number("is_last", launch == merges ? 1 : 0);
    return draft;
  };

  const auto run =
      static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(std::clamp<std::int64_t>(job.length, 2, sort_tile)));
  Draft tiles = begin(0, run);
  tiles.define(key_text);
  tiles.input(key, "elements", in_buffer(0));
  tiles.number("infinity", !is_float(job.dtype) ? 0 : size == 4 ? 0xff << 23 : std::int64_t{0x7ff} << 52);
  tiles.number("bias", is_signed(job.dtype) ? lowest(job.dtype) : 0);
  tiles.number("flip", job.descending ? -1 : 0);
  tiles.add(tile_text);
  Sources sources{{tiles.finish(ceil_div(job.count * round_up(job.length, run), sort_tile))},
                  elements * (8 + 2 * size)};
  for (int launch = 1; launch <= merges; ++launch) {
    Draft merge = begin(launch, sort_tile << (launch - 1));
    merge.input(key, "keys", keys(launch - 1));
    merge.input("i64", "positions", positions(launch - 1));
    merge.add(merge_text);
    sources.list.push_back(merge.finish(ceil_div(job.count * ceil_div(job.length, merged_each), block_threads)));
  }
  return sources;
}

}  // namespace fusible::detail::gpu
