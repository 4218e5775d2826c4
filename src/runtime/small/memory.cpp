// Moves the elements of small arrays.
#include <numeric>

#include "backend/cpu/loops/gather.h"
#include "runtime/settings.h"
#include "runtime/small/work.h"

namespace fusible::detail {
namespace {

constexpr std::int64_t widest_word = 8;  // of what `copy_grid` moves

void copy_from_axis(std::size_t axis, cpu::Address to, const Layout& to_layout, cpu::Address from,
                    const Layout& from_layout, std::int64_t size) {
  const Shape& shape = to_layout.shape;
  if (axis + 2 < shape.size()) {
    for (std::int64_t i = 0; i < shape[axis]; ++i) {
      copy_from_axis(axis + 1, to + i * to_layout.strides[axis] * size, to_layout,
                     from + i * from_layout.strides[axis] * size, from_layout, size);
    }
    return;
  }
  const bool has_rows = shape.size() > 1;
  const auto grid = [&](cpu::Address address, const Layout& layout) {
    return cpu::Grid{address, has_rows ? layout.strides[axis] * size : 0, layout.strides.back() * size};
  };
  for (std::int64_t part = 0; part < size; part += widest_word) {
    cpu::copy_grid(grid(to + part, to_layout), grid(from + part, from_layout), has_rows ? shape[axis] : 1,
                   shape.back(), std::min(size, widest_word), settings().isa);
  }
}

// Addresses are compared, since two nodes may borrow the same memory.
bool may_share_memory(const Node& a, const Layout& in_a, const Node& b, const Layout& in_b) {
  const auto range = [](const Node& node, const Layout& layout) {
    const Span span = span_of(layout);
    const cpu::Address start = cpu::address_of(node.buffer.data());
    return Span{start + span.first * itemsize(node.dtype), start + (span.last + 1) * itemsize(node.dtype) - 1};
  };
  if (!b.is_data() || (&a != &b && !a.buffer.borrowed() && !b.buffer.borrowed())) return false;
  const Span first = range(a, in_a);
  const Span second = range(b, in_b);
  return first.first <= second.last && second.first <= first.last;
}

void cast_aside(const Node& target, const Layout& part, const Input& value) {
  map_into(bench(Bench::values), Formula::cast(target.dtype), target.dtype, part.shape, {&value, 1});
  copy_strided(address_in(target, part), part, bench(Bench::values), dense(part.shape), itemsize(target.dtype));
}

}  // namespace

cpu::Address bench(Bench which) {
  struct alignas(64) Room {
    std::array<Element, most_small_elements> elements;
  };
  static constinit std::array<Room, static_cast<std::size_t>(Bench::partials) + 1> rooms{};
  return cpu::address_of(&rooms[static_cast<std::size_t>(which)]);
}

void copy_strided(cpu::Address to, const Layout& to_layout, cpu::Address from, const Layout& from_layout,
                  std::int64_t size) {
  if (!is_contiguous(to_layout) || !is_contiguous(from_layout))
    return copy_from_axis(0, to, to_layout, from, from_layout, size);
  std::memcpy(cpu::pointer_to(to), cpu::pointer_to(from), count(to_layout.shape) * size);
}

cpu::Address in_one_row(const Array& x, DType dtype) {
  const Node& node = Handle::node(x);
  if (node.is_data() && node.dtype == dtype && is_contiguous(Handle::layout(x)))
    return address_in(node, Handle::layout(x));
  map_into(bench(Bench::values), Formula::cast(dtype), dtype, x.shape(), std::array{Input{&x}});
  return bench(Bench::values);
}

// Another library's booleans may be any byte, which a kernel reads as 0 or 1.
void cast_into(const Node& target, const Layout& part, const Input& value) {
  const cpu::Address to = address_in(target, part);
  const DType dtype = target.dtype;
  const Node* source = value.array != nullptr ? &Handle::node(*value.array) : nullptr;
  if (source != nullptr && source->is_data() && source->dtype == dtype && dtype != DType::boolean &&
      value.array->shape() == part.shape) {
    const Layout& layout = Handle::layout(*value.array);
    return copy_strided(to, part, address_in(*source, layout), layout, itemsize(dtype));
  }
  if (!is_contiguous(part)) return cast_aside(target, part, value);
  map_into(to, Formula::cast(dtype), dtype, part.shape, {&value, 1});
}

bool store_small(Node& node) {
  if (node.is_data()) return is_at_hand(node);
  const std::int64_t size = count(node.shape);
  if (!node.formula.is_generated() || !is_small(size) || !is_on_host(node) || Claim::is_taken(&node)) return false;
  // A range that is left pending can still be made on another device, with no copy.
  if (node.formula.kind == NodeKind::position && Backend::has_other_devices) return false;
  Buffer buffer = Buffer::allocate(node.bytes());
  const auto number = [&]<class T>(T zero) {
    T* positions = reinterpret_cast<T*>(buffer.data());
    std::iota(positions, positions + size, zero);
  };
  if (node.formula.kind == NodeKind::position) {
    node.dtype == DType::int32 ? number(std::int32_t{0}) : number(std::int64_t{0});
  } else if (std::bit_cast<__uint128_t>(node.value) == 0) {
    std::memset(buffer.data(), 0, node.bytes());
  } else if (size > 0) {
    map_into(cpu::address_of(buffer.data()), Formula::cast(node.dtype), node.dtype, node.shape,
             std::array{Input{.value = node.value, .dtype = node.dtype}});
  }
  node.adopt(std::move(buffer));
  return true;
}

bool write_small(Node& target, const Layout& part, const Input& value) {
  const std::int64_t size = count(part.shape);
  const Array* given = value.array;
  if (size == 0 || !is_small(size) || (given != nullptr && !can_read(*given)) || !store_small(target)) return false;
  const bool overlaps =
      given != nullptr && may_share_memory(target, part, Handle::node(*given), Handle::layout(*given));
  launch_small(Formula::cast(target.dtype), size * itemsize(target.dtype),
               [&] { (overlaps ? cast_aside : cast_into)(target, part, value); });
  if (given != nullptr && !target.home) target.home = Handle::node(*given).home;
  return true;
}

}  // namespace fusible::detail
