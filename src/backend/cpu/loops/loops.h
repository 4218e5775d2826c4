#pragma once

// Everything that the loops use is included here, before loops.cpp turns on an instruction set.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <numbers>
#include <span>
#include <tuple>
#include <utility>

#include "backend/cpu/library/blas.h"
#include "backend/cpu/library/cut.h"
#include "backend/cpu/library/extremes.h"
#include "backend/cpu/library/fourier.h"
#include "backend/cpu/library/order.h"
#include "backend/cpu/library/sliding.h"
#include "backend/cpu/loops/fold.h"
#include "backend/cpu/loops/gather.h"
#include "backend/cpu/math/routines.h"
#include "core/fail.h"
#include "core/layout.h"

// The vector loops that the C++ compiler builds. One source is compiled for each back end, so the order of
// operations is the same in all.
namespace fusible::detail::cpu {

/// A batch of real matrix products that are so small that calling BLAS would take longer than computing them.
struct SmallProducts {
  static constexpr std::int64_t longest = 12;  ///< of any extent but the left factor's rows

  std::int64_t items;
  Matrix left;  ///< the first item's
  Matrix right;
  std::int64_t left_step;  ///< the elements from one item to the next
  std::int64_t right_step;
  Address result;  ///< in C order
};

/// For each byte, the numbers of its set bits, and then zeros.
alignas(64) inline constexpr auto set_bits = [] {
  std::array<std::array<std::int64_t, 8>, 256> table{};
  for (unsigned byte = 0; byte < table.size(); ++byte) {
    for (unsigned rest = byte, found = 0; rest != 0; rest &= rest - 1)
      table[byte][found++] = std::countr_zero(rest);
  }
  return table;
}();

struct Loops {
  using Run = decltype(Routine::run);

  Fold (*fold)(Reduction reduction, DType format);
  Fold (*narrow_fold)(Reduction reduction, DType format);
  FindExtreme (*extreme_finder)(Reduction reduction, DType format);
  CutLoops (*cuts)(DType dtype);
  std::array<void (*)(const SmallProducts&), 2> small_products;  ///< for float32 and float64
  /// A product with few rows, likewise. The right factor and the result have contiguous rows.
  std::array<void (*)(const Matrix& left, const Matrix& right, const Matrix& result), 2> few_rows_product;
  std::array<FourierLoop, 2> fourier;
  std::array<void (*)(const SlidingSums& job, std::int64_t begin, std::int64_t end), 2> sliding_sums;
  std::int64_t (*count_true)(std::span<const std::uint8_t> mask);
  void (*list_true)(std::span<const std::uint8_t> mask, std::int64_t first, std::span<std::int64_t> positions);
  void (*copy)(Grid to, Grid from, std::int64_t rows, std::int64_t columns, std::int64_t size) = copy_elements;

  // The portable back end lacks the rest.
  void (*split)(const Channels& to, Address from, std::int64_t period, std::int64_t count,
                std::int64_t size) = nullptr;

  // Routines on whole vectors. Each is for 32 and then 64 bits.
  std::array<Run, 2> unary_real{};
  std::array<Run, 2> binary_real{};
  std::array<Run, 2> gcd{};
  std::array<Run, 2> integer_pow{};
};

const Loops& loops_for(Isa isa);

}  // namespace fusible::detail::cpu
