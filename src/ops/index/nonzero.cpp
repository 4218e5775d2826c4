// Where a mask is true, and the elements there. How many such places there are depends on its values, so this runs
// at once.
#include <numeric>

#include "backend/cpu/loops/booleans.h"
#include "backend/cpu/share_out.h"
#include "dispatch/library.h"
#include "dispatch/placement.h"
#include "dispatch/transform.h"
#include "ops/index/index_arrays.h"
#include "runtime/settings.h"
#include "runtime/small/small.h"

namespace fusible {

using namespace detail;

namespace {

using Flags = std::span<const std::uint8_t>;

constexpr std::int64_t piece_size = 1 << 15;
constexpr std::int64_t bytes_per_cycle = 16;

// A vector with an element for each true boolean. `fill` gets each piece of the mask with its place in the mask,
// the address of `source`, and the address and number of its elements.
template <class Fill>
Array for_each_true(const Array& given, const Array* source, DType dtype, Fill fill) {
  const Array mask = contiguous(given);
  const std::int64_t size = mask.size();
  const std::int64_t pieces = ceil_div(size, piece_size);
  const auto piece = [&](Buffers at, std::int64_t i) {
    return Flags(at.as<std::uint8_t>(0) + i * piece_size, std::min(piece_size, size - i * piece_size));
  };
  const cpu::Isa isa = settings().isa;
  std::vector<std::int64_t> starts(pieces + 1);
  const auto count_each = [&](Buffers at) {
    cpu::share_out(pieces, size / bytes_per_cycle, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t i = begin; i < end; ++i) starts[i + 1] = cpu::count_true(piece(at, i), isa);
    });
  };
  const HostLoop loop{
      .cycles = static_cast<double>(size) / bytes_per_cycle, .run = std::cref(count_each), .is_counted = false};
  pieces > 1 ? call_library(loop, {&mask, 1}) : count_each(std::array{Handle::data(mask)});
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  Array result = uninitialized({{starts.back()}, dtype});
  run_on_host({mask, result, source != nullptr ? *source : mask}, static_cast<double>(size), [&](Buffers at) {
    cpu::share_out(pieces, size / bytes_per_cycle + starts.back(), [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t i = begin; i < end; ++i)
        fill(piece(at, i), i * piece_size, at[2], at[1] + starts[i] * itemsize(dtype), starts[i + 1] - starts[i],
             isa);
    });
  });
  return result;
}

Arrays list_positions(const Call& call) {
  const auto list = [](Flags mask, std::int64_t first, const std::byte* /*source*/, std::byte* to,
                       std::int64_t count, cpu::Isa isa) {
    cpu::list_true(mask, first, {reinterpret_cast<std::int64_t*>(to), static_cast<std::size_t>(count)}, isa);
  };
  return {for_each_true(call.array(0), nullptr, DType::int64, list)};
}

// Only their number comes to the host.
Array list_on_device(const Array& given, Device device) {
  const Array mask = contiguous(given, device);
  const Array ends = uninitialized({{ceil_div(mask.size(), TrueCounts::piece_size)}, DType::int64}, device);
  call_library(TrueCounts{mask.size()}, std::array{mask, ends}, device);
  const auto count = std::get<std::int64_t>(ends[-1].item().value());
  Array positions = uninitialized({{count}, DType::int64}, device);
  if (count > 0) call_library(TruePositions{mask.size(), count}, std::array{mask, ends, positions}, device);
  return positions;
}

// The positions stay in the nearest cache. `room` bounds the writes even if outside code changes a shared mask.
template <std::int64_t Size>
void copy_true(Flags mask, const std::byte* from, std::byte* to, std::int64_t room, cpu::Isa isa) {
  std::array<std::int64_t, 512> positions;
  std::fill_n(positions.begin(), std::min(room, std::ssize(positions)), 0);
  for (std::size_t done = 0; done < mask.size() && room > 0;) {
    const bool is_last = room <= std::ssize(positions);
    const Flags part =
        is_last ? mask.subspan(done) : mask.subspan(done, std::min(positions.size() / 2, mask.size() - done));
    const std::int64_t count = is_last ? room : cpu::count_true(part, isa);
    if (count == std::ssize(part)) {
      std::memcpy(to, from + done * Size, count * Size);
    } else if (count > 0) {
      cpu::list_true(part, static_cast<std::int64_t>(done), is_last ? std::span(positions).first(count) : positions,
                     isa);
      for (std::int64_t i = 0; i < count; ++i) std::memcpy(to + i * Size, from + positions[i] * Size, Size);
    }
    to += count * Size;
    room -= count;
    done += part.size();
  }
}

Arrays pick_elements(const Call& call) {
  static constexpr std::array copiers{copy_true<1>, copy_true<2>, copy_true<4>, copy_true<8>, copy_true<16>};
  const Array x = contiguous(call.array(0));
  const std::int64_t size = itemsize(x.dtype());
  const auto copier = copiers[std::countr_zero(static_cast<std::uint64_t>(size))];
  const auto copy = [&](Flags mask, std::int64_t first, const std::byte* source, std::byte* to, std::int64_t count,
                        cpu::Isa isa) { copier(mask, source + first * size, to, count, isa); };
  return {for_each_true(call.array(1), &x, x.dtype(), copy)};
}

}  // namespace

Array detail::true_positions(std::string_view function, const Array& mask) {
  const std::optional<Array> known = known_value(mask);
  if (!known) {
    fail<TypeError>(
        "{}: the shape of the result depends on the values of a traced {}, which has none under trace, compile "
        "or vmap; use where to keep the shape",
        function, to_string(mask.spec()));
  }
  const EngineLock lock;
  if (NodeRef few = positions_small(*known); few.get() != nullptr) return Handle::make(std::move(few));
  const TransformScope none(nullptr);
  if (const Node& node = Handle::node(*known); !is_on_host(node) && known->size() > 0) {
    const std::optional<Device> home = node.home;
    return with_home(list_on_device(*known, device_of(node)), home);
  }
  return through_host({Described(Gather{}), std::array<Operand, 1>{*known}}, list_positions)[0];
}

std::optional<Array> detail::true_elements(const Array& x, const Array& mask) {
  if (mask.dtype() != DType::boolean || x.ndim() == 0 || x.size() == 0 || x.shape() != mask.shape() ||
      !is_contiguous(Handle::layout(x)))
    return std::nullopt;
  const EngineLock lock;
  if (!is_on_host(Handle::node(x)) || !is_on_host(Handle::node(mask))) return std::nullopt;
  return through_host({Described(Gather{}), std::array<Operand, 2>{x, mask}}, pick_elements)[0];
}

Arrays detail::unraveled(const Array& positions, const Shape& shape) {
  Arrays result(shape.size(), positions);
  for (std::size_t axis = shape.size() - 1; axis > 0; --axis) {
    result[axis - 1] = floor_divide(result[axis], shape[axis]);
    result[axis] = result[axis] - result[axis - 1] * shape[axis];
  }
  return result;
}

std::vector<Array> nonzero(const Array& x) {
  if (x.ndim() == 0) fail<ValueError>("nonzero: the array has no axes; give it one with reshape");
  return unraveled(true_positions("nonzero", x.dtype() == DType::boolean ? x : x != 0), x.shape());
}

}  // namespace fusible
