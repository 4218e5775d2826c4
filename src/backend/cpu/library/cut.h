#pragma once

#include <array>

#include "backend/cpu/library/sort.h"

namespace fusible::detail::cpu {

/// How many elements are lesser, in the middle, and greater.
using PartSizes = std::array<std::int64_t, 3>;

/// A row, and the keys (order.h) that bound its middle part once they are flipped.
struct CutBounds {
  const void* row;
  std::int64_t flip;
  std::int64_t least;
  std::int64_t greatest;
};

struct CutLoops {
  PartSizes (*measure)(const CutBounds& bounds, std::int64_t begin, std::int64_t end);
  /// Appends some elements, or their positions, to the parts that start at these places of `to`.
  void (*place)(const CutBounds& bounds, std::int64_t begin, std::int64_t end, void* to, PartSizes places,
                bool gives_positions);
};

/// Writes a long row of real numbers, or its positions, as three parts: lesser, middle and greater. Each keeps the
/// row's order, so the result depends on the values alone. The middle has the wanted ranks. With `is_shared`, all
/// threads take part.
PartSizes cut_around(const Rows& wanted, const void* row, bool descending, void* to, bool gives_positions,
                     bool is_shared);

}  // namespace fusible::detail::cpu
