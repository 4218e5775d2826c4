#include "loops/run/views.h"

#include <algorithm>
#include <cstring>

#include "backend/cpu/loops/gather.h"

namespace fusible::detail::loops {
namespace {

using cpu::pointer_to;
using cpu::scalar::Saved;

// In the log, the elements come first, then the shape and the strides, and then this.
struct SavedView {
  Address address;
  std::int32_t size;
  std::int32_t rank;
  Saved mark;  // the bytes of the whole record, and no place
};

template <std::size_t Size>
void copy_strided(Address to, std::int64_t to_stride, Address from, std::int64_t from_stride, std::int64_t count) {
#pragma GCC unroll 4
  for (std::int64_t i = 0; i < count; ++i)
    std::memcpy(pointer_to(to + i * to_stride), pointer_to(from + i * from_stride), Size);
}

}  // namespace

void copy_row(Address to, std::int64_t to_stride, Address from, std::int64_t from_stride, std::int64_t count,
              std::int64_t size) {
  if (to_stride == size && from_stride == size && count > 4) {
    std::memcpy(pointer_to(to), pointer_to(from), count * size);
    return;
  }
  if (to_stride == size && from_stride == -size && count > 32 && size <= 8) {
    static const cpu::Isa isa = cpu::default_isa();
    return cpu::copy_grid({to, 0, size}, {from, 0, -size}, 1, count, size, isa);
  }
  switch (size) {
    case 8: return copy_strided<8>(to, to_stride, from, from_stride, count);
    case 4: return copy_strided<4>(to, to_stride, from, from_stride, count);
    case 2: return copy_strided<2>(to, to_stride, from, from_stride, count);
    case 1: return copy_strided<1>(to, to_stride, from, from_stride, count);
    default: return copy_strided<16>(to, to_stride, from, from_stride, count);
  }
}

void copy_view(Extents shape, const View& to, const View& from) {
  if (shape.size() == 1)
    return copy_row(to.address, to.strides[0], from.address, from.strides[0], shape[0], to.size);
  const auto is_one_row = [&](const View& x) { return x.strides[0] == x.strides[1] * shape[1]; };
  if (shape.size() == 2 && is_one_row(to) && is_one_row(from))
    return copy_row(to.address, to.strides[1], from.address, from.strides[1], shape[0] * shape[1], to.size);
  for (std::int64_t i = 0; i < shape[0]; ++i) {
    copy_view(shape.subspan(1), {to.address + i * to.strides[0], to.strides + 1, to.size},
              {from.address + i * from.strides[0], from.strides + 1, from.size});
  }
}

bool Saver::save_other(Frame& frame, Extents shape, const View& view) {
  const std::size_t rank = shape.size();
  bool is_same = std::exchange(batch_, frame.batch) == frame.batch;
  is_same &= std::exchange(address_, view.address) == view.address;
  for (std::size_t axis = 0; axis < rank; ++axis) {
    is_same &= std::exchange(layout_[axis], shape[axis]) == shape[axis];
    is_same &= std::exchange(layout_[rank + axis], view.strides[axis]) == view.strides[axis];
  }
  return is_same || append(frame, shape, view);
}

bool Saver::append(Frame& frame, Extents shape, const View& view) {
  const std::size_t rank = shape.size();
  const std::int64_t data_bytes = (count_of(shape) * view.size + 15) / 16 * 16;
  const std::int64_t bytes = data_bytes + 16 * rank + sizeof(SavedView);
  if (!frame.spend(bytes)) return false;
  // The batch goes on for longer after a large record, since later turns may well need no other.
  if (bytes > 4096) frame.reserve = std::max(frame.reserve - 16 * bytes, full_tank / 2);
  copy_view(shape, {frame.log, dense_strides(shape, view.size).data(), view.size}, view);
  auto* layout = pointer_to<std::int64_t>(frame.log + data_bytes);
  for (std::size_t axis = 0; axis < rank; ++axis) {
    layout[axis] = shape[axis];
    layout[rank + axis] = view.strides[axis];
  }
  frame.log += bytes;
  pointer_to<SavedView>(frame.log)[-1] = {view.address,
                                          static_cast<std::int32_t>(view.size),
                                          static_cast<std::int32_t>(rank),
                                          {static_cast<std::uint64_t>(bytes), 0}};
  return true;
}

void undo(Frame& frame, Address first) {
  while (frame.log > first) {
    const Saved last = pointer_to<Saved>(frame.log)[-1];
    if (last.place != 0) {
      std::memcpy(pointer_to(static_cast<Address>(last.place << 8 >> 8)), &last.bits, last.place >> 56);
      frame.log -= sizeof(Saved);
      continue;
    }
    const SavedView view = pointer_to<SavedView>(frame.log)[-1];
    const Extents shape(pointer_to<std::int64_t>(frame.log - sizeof(SavedView)) - 2 * view.rank, view.rank);
    frame.log -= last.bits;
    copy_view(shape, {view.address, shape.data() + view.rank, view.size},
              {frame.log, dense_strides(shape, view.size).data(), view.size});
  }
}

std::span<const std::int64_t> shape_of_made(std::int64_t origin) {
  const std::int64_t* rank = pointer_to<std::int64_t>(origin - 1) - 1;
  return {rank - *rank, rank};
}

}  // namespace fusible::detail::loops
