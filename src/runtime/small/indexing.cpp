// Reads and writes a vector of any length at a few indices, or where a short mask is true.
#include "backend/cpu/loops/booleans.h"
#include "runtime/settings.h"
#include "runtime/small/work.h"

namespace fusible::detail {
namespace {

using Positions = std::span<std::int64_t>;

// Each index is read once, since other code may be changing shared memory. One that is out of range gives nothing.
std::optional<Positions> positions_of(const Array& index, std::int64_t extent) {
  const std::int64_t length = count(index.shape());
  if (length == 0) return is_integer(index.dtype()) ? std::optional(Positions()) : std::nullopt;
  if (!is_small(length) || !can_read(index)) return std::nullopt;
  Positions positions(cpu::pointer_to<std::int64_t>(bench(Bench::partials)), length);
  if (index.dtype() == DType::boolean) {
    if (index.ndim() != 1 || length != extent) return std::nullopt;
    const std::span mask(cpu::pointer_to<const std::uint8_t>(in_one_row(index, DType::boolean)), length);
    positions = positions.first(cpu::count_true(mask, settings().isa));
    std::ranges::fill(positions, 0);
    cpu::list_true(mask, 0, positions, settings().isa);
    return positions;
  }
  if (!is_integer(index.dtype())) return std::nullopt;
  const auto* given = cpu::pointer_to<const std::uint64_t>(in_one_row(index, DType::int64));
  const auto end = static_cast<std::uint64_t>(extent);
  const std::uint64_t wrap = is_signed(index.dtype()) ? end : 0;
  std::uint64_t outside = 0;
  for (std::int64_t i = 0; i < length; ++i) {
    const std::uint64_t one = given[i];
    const std::uint64_t position = one + (wrap & (0 - (one >> 63)));
    outside |= position | (end - 1 - position);
    positions[i] = static_cast<std::int64_t>(position);
  }
  return outside >> 63 == 0 ? std::optional(positions) : std::nullopt;
}

// Between the elements of a vector at some positions, and a row.
template <bool writes, std::int64_t size>
void move_each(std::byte* vector, std::int64_t stride, Positions positions, std::byte* row) {
  for (const std::int64_t position : positions) {
    std::byte* element = vector + position * stride * size;
    std::memcpy(writes ? element : row, writes ? row : element, size);
    row += size;
  }
}

template <bool writes>
void move_elements(const Array& x, Positions positions, std::byte* row) {
  static constexpr std::array movers{move_each<writes, 1>, move_each<writes, 2>, move_each<writes, 4>,
                                     move_each<writes, 8>, move_each<writes, 16>};
  const auto size = static_cast<std::uint64_t>(itemsize(x.dtype()));
  movers[std::countr_zero(size)](Handle::data(x), Handle::layout(x).strides[0], positions, row);
}

}  // namespace

NodeRef take_small(const Array& x, const Array& index) {
  if (!is_small(count(index.shape())) || !store_small(Handle::node(x))) return {};
  const std::optional<Positions> positions = positions_of(index, x.shape()[0]);
  if (!positions) return {};
  const Shape shape = index.dtype() == DType::boolean ? Shape{std::ssize(*positions)} : index.shape();
  NodeRef result = positions->empty() ? Node::constant({}, x.dtype(), shape) : allocated(x.dtype(), shape);
  result->home = Handle::node(Handle::node(x).home ? x : index).home;
  launch_small({.kind = NodeKind::gather}, result->bytes(),
               [&] { move_elements<false>(x, *positions, result->buffer.data()); });
  return result;
}

NodeRef positions_small(const Array& mask) {
  const std::optional<Positions> positions = mask.ndim() == 1 ? positions_of(mask, mask.shape()[0]) : std::nullopt;
  if (!positions || positions->empty()) return {};
  NodeRef result = allocated(DType::int64, {std::ssize(*positions)});
  result->home = Handle::node(mask).home;
  launch_small({.kind = NodeKind::position}, result->bytes(),
               [&] { std::memcpy(result->buffer.data(), positions->data(), positions->size_bytes()); });
  return result;
}

// The values are copied first, since they may lie in `x`.
bool put_small(const Array& x, const Array& index, const Input& value) {
  const Array* given = value.array;
  if (!is_small(count(index.shape())) || (given != nullptr && !can_read(*given)) || !store_small(Handle::node(x)))
    return false;
  const std::optional<Positions> positions = positions_of(index, x.shape()[0]);
  if (!positions || positions->empty()) return false;
  const Shape shape{std::ssize(*positions)};
  if (given != nullptr && given->ndim() > 0 && given->shape() != shape) return false;
  const Formula formula = Formula::cast(x.dtype());
  launch_small(formula, shape[0] * itemsize(x.dtype()), [&] {
    map_into(bench(Bench::values), formula, x.dtype(), shape, {&value, 1});
    move_elements<true>(x, *positions, cpu::pointer_to(bench(Bench::values)));
  });
  return true;
}

}  // namespace fusible::detail
