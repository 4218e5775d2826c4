#include "backend/gpu/source/folds.h"

namespace fusible::detail::gpu {
namespace {

constexpr std::string_view fold_text = R"(
#define $F_identity ($I)
INLINE $T $F($T total, $T x) { return $C; }

// Level n holds the total of 2^n leaves when bit n of their count is set. Constant indices keep them in registers.
INLINE void $F_add($T* levels, $T x, int count) {
  const int carries = 31 - leading_zeros_u32(~count & (count + 1));
#pragma unroll
  for (int n = 0; n < $L; ++n) {
    x = n < carries ? $F(levels[n], x) : x;
    levels[n] = n == carries ? x : levels[n];
  }
}

INLINE $T $F_total(const $T* levels, int count) {
  $T x = $F_identity;
#pragma unroll
  for (int n = 0; n < $L; ++n) x = count >> n & 1 ? $F(levels[n], x) : x;
  return x;
}

INLINE $T $F_pairwise($T* x, i64 count) {
#pragma unroll
  for (int k = 0; k < $S; ++k) x[k] = k < count ? x[k] : $F_identity;
#pragma unroll
  for (int apart = 1; apart < $S; apart *= 2) {
#pragma unroll
    for (int k = 0; k < $S; k += 2 * apart) x[k] = $F(x[k], x[k + apart]);
  }
  return x[0];
}

// A row is 2^shift threads, and there are several. The first row gets the totals.
INLINE $T $F_across_rows(LOCAL $T* passed, $T x, int shift) {
  const int thread = THREAD, row = thread >> shift;
  int apart = 1;
  do {
    if ((row & (2 * apart - 1)) == apart) passed[thread] = x;
    BARRIER;
    if ((row & (2 * apart - 1)) == 0) x = $F(x, passed[thread + (apart << shift)]);
    apart *= 2;
  } while (apart << shift < block_threads);
  BARRIER;
  return x;
}

// The first of each 32 threads gets their total, if it is wanted.
INLINE $T $F_across_lanes(LOCAL $T* passed, $T x, bool is_wanted) {
#ifdef SHUFFLE_DOWN
  $T total = x;
#pragma unroll
  for (int apart = 16; apart > 0; apart /= 2) total = $F(total, SHUFFLE_DOWN(total, apart));
  return is_wanted ? total : x;
#else
  LOCAL $T* const lanes = passed + THREAD;
  lanes[0] = x;
  BARRIER;
  if (is_wanted && THREAD % 32 == 0) {
#pragma unroll
    for (int apart = 16; apart > 0; apart /= 2) {
#pragma unroll
      for (int k = 0; k < apart; ++k) lanes[k] = $F(lanes[k], lanes[k + apart]);
    }
    x = lanes[0];
  }
  BARRIER;
  return x;
#endif
}
)";

std::string identity_of(Reduction reduction, DType format) {
  const std::string_view type = memory_type(format);
  if (reduction == Reduction::sum || reduction == Reduction::product)
    return fmt::format("({}){}", type, reduction == Reduction::sum ? 0 : 1);
  const bool is_high = reduction == Reduction::min;
  if (is_float(format)) return fmt::format("({})f32_of({})", type, is_high ? "0x7f800000" : "0xff800000");
  return fmt::format("({}){:#x}u", type, is_high ? highest(format) : static_cast<std::uint64_t>(lowest(format)));
}

// Signed integers wrap as unsigned ones.
std::string combination_of(Reduction reduction, Type type) {
  if (reduction == Reduction::min || reduction == Reduction::max)
    return fmt::format("x {} total{} ? x : total", reduction == Reduction::min ? '<' : '>',
                       is_float(type) ? " || x != x" : "");
  return fmt::format("({})total {} x", type_name(is_float(type) ? type : unsigned_type(type)),
                     reduction == Reduction::sum ? '+' : '*');
}

}  // namespace

std::string define_fold(Draft& draft, Reduction reduction, DType format) {
  constexpr auto names = std::to_array<std::string_view>({"sum", "min", "max", "product"});
  std::string fold = fmt::format("{}_{}", names.at(static_cast<std::size_t>(reduction)), memory_type(format));
  draft.define(filled(fold_text, {{'F', fold},
                                  {'T', memory_type(format)},
                                  {'I', identity_of(reduction, format)},
                                  {'C', combination_of(reduction, register_type(format))},
                                  {'L', std::to_string(tree_levels)},
                                  {'S', std::to_string(reduction_steps)}}));
  return fold;
}

}  // namespace fusible::detail::gpu
