// Where a mask is true. A block counts each piece, one block adds the counts up, and then each piece knows where
// its positions go.

#include "backend/gpu/library/sources.h"
#include "backend/gpu/source/draft.h"

namespace fusible::detail::gpu {
namespace {

// The sum of `x` over this thread and those before it.
constexpr std::string_view running_sum_text = R"(
INLINE i64 across_threads(LOCAL i64* sums, i64 x) {
  const int thread = THREAD;
  int apart = 1;
  do {
    sums[thread] = x;
    BARRIER;
    if (thread >= apart) x += sums[thread - apart];
    BARRIER;
    apart *= 2;
  } while (apart < block_threads);
  return x;
}
)";

constexpr std::string_view own_share_text = R"(
  const i64 begin = ((i64)BLOCK * block_threads + THREAD) * $N, end = least(begin + $N, size);
  int own = 0;
  for (i64 i = begin; i < end; ++i) own += mask[i] != 0;
  const i64 so_far = across_threads(sums, own);
)";

constexpr std::string_view count_text = R"(  if (THREAD == block_threads - 1) ends[BLOCK] = so_far;
)";

constexpr std::string_view add_up_text = R"(
  const i64 share = (size + block_threads - 1) / block_threads, begin = THREAD * share, end = least(begin + share, size);
  i64 own = 0;
  for (i64 i = begin; i < end; ++i) own += ends[i];
  i64 total = across_threads(sums, own) - own;
  for (i64 i = begin; i < end; ++i) {
    total += ends[i];
    ends[i] = total;
  }
)";

// `count` bounds the writes even if outside code has changed a shared mask.
constexpr std::string_view list_text = R"(  i64 next = (BLOCK > 0 ? ends[BLOCK - 1] : 0) + so_far - own;
  for (i64 i = begin; i < end; ++i) {
    if (mask[i] != 0 && next < count) positions[next++] = i;
  }
)";

Draft with_sums(const Target& target, std::int64_t size) {
  Draft draft(target);
  draft.define(running_sum_text);
  draft.line("BLOCK_ARRAY i64 sums[block_threads];");
  draft.output("i64", "ends", in_buffer(1));
  draft.number("size", size);
  return draft;
}

Draft over_pieces(const Target& target, std::int64_t size) {
  Draft draft = with_sums(target, size);
  draft.input("u8", "mask", in_buffer(0));
  draft.add(filled(own_share_text, {{'N', std::to_string(TrueCounts::piece_size / block_threads)}}));
  return draft;
}

}  // namespace

Sources write_sources(const TrueCounts& job, const Target& target) {
  const std::int64_t pieces = ceil_div(job.size, TrueCounts::piece_size);
  Draft counts = over_pieces(target, job.size);
  counts.add(count_text);
  if (pieces == 1) return {{counts.finish(1)}};
  Draft totals = with_sums(target, pieces);
  totals.add(add_up_text);
  return {{counts.finish(pieces), totals.finish(1)}};
}

Sources write_sources(const TruePositions& job, const Target& target) {
  Draft draft = over_pieces(target, job.size);
  draft.output("i64", "positions", in_buffer(2));
  draft.number("count", job.count);
  draft.add(list_text);
  return {{draft.finish(ceil_div(job.size, TrueCounts::piece_size))}};
}

}  // namespace fusible::detail::gpu
