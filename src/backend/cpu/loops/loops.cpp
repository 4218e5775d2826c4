// Highway compiles the first part of this file once for each instruction set.
#include "backend/cpu/loops/loops.h"

#include "backend/cpu/loops/booleans.h"

#define HWY_COMPILE_ALL_ATTAINABLE
#define HWY_DISABLED_TARGETS (~(HWY_AVX3 | HWY_AVX2 | HWY_NEON | HWY_EMU128 | HWY_SCALAR))
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/loops/loops.cpp"
// clang-format off
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#undef FUSIBLE_WIDE_VECTORS
#define FUSIBLE_WIDE_VECTORS (HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2)
#undef FUSIBLE_GENERATES_CODE
#define FUSIBLE_GENERATES_CODE (FUSIBLE_WIDE_VECTORS || HWY_TARGET == HWY_NEON)
#if HWY_TARGET == HWY_AVX3
HWY_PUSH_ATTRIBUTES(HWY_TARGET_STR ",avx512cd")
#else
HWY_BEFORE_NAMESPACE();
#endif
#include "backend/cpu/loops/simd.h"
#include "backend/cpu/loops/folds.h"
#include "backend/cpu/loops/extremes.h"
#include "backend/cpu/loops/cuts.h"
#include "backend/cpu/loops/butterflies.h"
#include "backend/cpu/loops/fourier.h"
#include "backend/cpu/loops/sliding.h"
#include "backend/cpu/loops/masks.h"
#include "backend/cpu/loops/products.h"
#if FUSIBLE_GENERATES_CODE
#include "backend/cpu/loops/copies.h"
#include "backend/cpu/loops/routines.h"
#endif
// clang-format on

namespace fusible::detail::cpu::HWY_NAMESPACE {

constexpr Loops loops{
    .fold = fold_of,
    .narrow_fold = narrow_fold_of,
    .extreme_finder = finder_of,
    .cuts = cuts_of,
    .small_products = {small_products<float>, small_products<double>},
    .few_rows_product = {FewRowsProduct<float>::run, FewRowsProduct<double>::run},
    .fourier = {FourierTask<float>::loop, FourierTask<double>::loop},
    .sliding_sums = {sliding_sums<float>, sliding_sums<double>},
    .count_true = MaskLoops::count,
    .list_true = MaskLoops::list,
#if FUSIBLE_GENERATES_CODE
    .copy = copy_with,
    .split = split_with,
    .unary_real = {Routines<float>::real<1>, Routines<double>::real<1>},
    .binary_real = {Routines<float>::real<2>, Routines<double>::real<2>},
    .gcd = {Routines<std::uint32_t>::gcd, Routines<std::uint64_t>::gcd},
    .integer_pow = {Routines<std::uint32_t>::integer_pow, Routines<std::uint64_t>::integer_pow},
#endif
};

}  // namespace fusible::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace fusible::detail::cpu {
namespace {

template <std::int64_t Size>
void copy_each(Grid to, Grid from, std::int64_t rows, std::int64_t columns) {
  if (columns < 8 && rows > columns) return copy_each<Size>(to.transposed(), from.transposed(), columns, rows);
  for (std::int64_t row = 0; row < rows; ++row) {
    Address target = to.from(row, 0).address;
    Address source = from.from(row, 0).address;
    if (to.column_stride == Size && from.column_stride == Size && columns > 1) {
      std::memcpy(pointer_to(target), pointer_to(source), columns * Size);
      continue;
    }
#pragma GCC unroll 4
    for (std::int64_t column = 0; column < columns;
         ++column, target += to.column_stride, source += from.column_stride) {
      std::memcpy(pointer_to(target), pointer_to(source), Size);
    }
  }
}

}  // namespace

const Loops& loops_for(Isa isa) {
  constexpr std::array<const Loops*, 4> all{HWY_CHOOSE_FALLBACK(loops), HWY_CHOOSE_AVX2(loops),
                                            HWY_CHOOSE_AVX3(loops), HWY_CHOOSE_NEON(loops)};
  return *all[static_cast<std::size_t>(isa)];
}

Fold find_fold(Reduction reduction, DType format, Isa isa) { return loops_for(isa).fold(reduction, format); }

Fold find_narrow_fold(Reduction reduction, DType format, Isa isa) {
  return loops_for(isa).narrow_fold(reduction, format);
}

std::int64_t count_true(std::span<const std::uint8_t> mask, Isa isa) { return loops_for(isa).count_true(mask); }

void list_true(std::span<const std::uint8_t> mask, std::int64_t first, std::span<std::int64_t> positions, Isa isa) {
  loops_for(isa).list_true(mask, first, positions);
}

void copy_elements(Grid to, Grid from, std::int64_t rows, std::int64_t columns, std::int64_t size) {
  switch (size) {
    case 1: return copy_each<1>(to, from, rows, columns);
    case 2: return copy_each<2>(to, from, rows, columns);
    case 4: return copy_each<4>(to, from, rows, columns);
    default: return copy_each<8>(to, from, rows, columns);
  }
}

void split_channels(const Channels& to, Address from, std::int64_t period, std::int64_t count, std::int64_t size,
                    Isa isa) {
  loops_for(isa).split(to, from, period, count, size);
}

void copy_grid(Grid to, Grid from, std::int64_t rows, std::int64_t columns, std::int64_t size, Isa isa) {
  if (to.row_stride == columns * to.column_stride && from.row_stride == columns * from.column_stride)
    columns *= std::exchange(rows, 1);
  loops_for(isa).copy(to, from, rows, columns, size);
}

}  // namespace fusible::detail::cpu
#endif
