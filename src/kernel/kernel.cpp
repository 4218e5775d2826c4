#include "kernel/kernel.h"

#include <cstdlib>
#include <limits>

namespace fusible::detail {

std::int64_t fewest_rows(const Pass& pass, std::int64_t rows) {
  constexpr std::int64_t shortest_run = 256;
  std::int64_t fewest = 1;
  for (const Access& access : pass.accesses) {
    const std::int64_t step = std::abs(access.strides[0]);
    const auto is_longer = [&](std::int64_t stride) { return std::abs(stride) > step; };
    if (step != 0 && std::ranges::any_of(access.strides, is_longer)) {
      fewest = std::max(fewest, ceil_div(shortest_run, step * (pass.extents[0] / rows)));
    }
  }
  return std::min(fewest, rows);
}

std::vector<Place*> TiledProduct::places() {
  std::vector all{&left.place, &right.place, &result};
  if (scales) all.push_back(&scales->place);
  return all;
}

std::optional<RowAxis> row_axis(const Shape& extents, std::size_t kept, std::int64_t rows) {
  for (std::size_t axis = 0; axis < kept; rows /= extents[axis++]) {
    if (extents[axis] % rows == 0) return RowAxis{axis, rows};
    if (rows % extents[axis] != 0) break;
  }
  return std::nullopt;
}

bool fits_blas(const Layout& layout) {
  const std::size_t rank = layout.shape.size();
  const auto runs_along = [&](std::size_t inner, std::size_t outer) {
    const std::int64_t leading = layout.strides[outer];
    return (layout.shape[inner] == 1 || layout.strides[inner] == 1) &&
           (layout.shape[outer] == 1 ||
            (leading >= layout.shape[inner] && leading <= std::numeric_limits<int>::max()));
  };
  return runs_along(rank - 1, rank - 2) || runs_along(rank - 2, rank - 1);
}

}  // namespace fusible::detail
