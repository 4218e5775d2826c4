#include "backend/cpu/sweep/sweep.h"

namespace fusible::detail::cpu {

BoxGrid::BoxGrid(const Pass& pass, const Shape& extents, Dims steps)
    : extents_(extents), steps_(std::move(steps)), counts_(steps_), streams_(pass.accesses.size()) {
  for (std::size_t axis = 1; axis < steps_.size(); ++axis) {
    counts_[axis] = ceil_div(extents[axis], steps_[axis]);
    inner_count_ *= counts_[axis];
  }
  for (std::size_t axis = 0; axis < extents.size(); ++axis) {
    for (std::size_t stream = 0; stream < streams_; ++stream) {
      strides_.push_back(pass.accesses[stream].strides[axis] * stride_unit(pass, stream));
    }
  }
}

Dims BoxGrid::locate(std::int64_t box, const Invocation& invocation, Address* origins) const {
  Dims sizes = steps_;
  std::copy_n(invocation.bases, streams_, origins);
  for (std::size_t axis = steps_.size(); axis-- > 0;) {
    const std::int64_t start = (axis == 0 ? box : box % counts_[axis]) * steps_[axis];
    if (axis > 0) box /= counts_[axis];
    sizes[axis] = std::min(steps_[axis], (axis == 0 ? invocation.leading : extents_[axis]) - start);
    for (std::size_t stream = 0; stream < streams_; ++stream) origins[stream] += start * stride(axis, stream);
  }
  return sizes;
}

std::int64_t box_capacity(std::int64_t scratch_bytes_per_element) {
  constexpr std::int64_t budget = 16 << 10;
  const auto elements = static_cast<std::uint64_t>(budget / std::max<std::int64_t>(scratch_bytes_per_element, 1));
  return std::clamp<std::int64_t>(static_cast<std::int64_t>(std::bit_floor(elements)), 512, 8192);
}

std::vector<std::int64_t> box_reuse(const Pass& pass, std::size_t first, std::size_t end) {
  std::vector<std::int64_t> reuse(pass.accesses.size(), 1);
  for (std::size_t stream = 0; stream < reuse.size(); ++stream) {
    for (std::size_t axis = end; axis > first && pass.accesses[stream].strides[axis - 1] == 0; --axis) {
      reuse[stream] *= pass.extents[axis - 1];
    }
  }
  return reuse;
}

}  // namespace fusible::detail::cpu
