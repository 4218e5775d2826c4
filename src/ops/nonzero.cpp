// Where a mask is true. How many such places there are depends on its values, so this runs at once.
#include <numeric>

#include "backend/cpu/masks.h"
#include "backend/cpu/share_out.h"
#include "core/fail.h"
#include "fusible/elementwise.h"
#include "ops/host.h"
#include "ops/index_arrays.h"
#include "ops/transform.h"
#include "runtime/settings.h"

namespace fusible {

using namespace detail;

namespace {

constexpr std::int64_t piece_size = 1 << 15;
constexpr std::int64_t bytes_per_cycle = 16;

Arrays list_positions(const Call& call) {
  const Array mask = contiguous(call.array(0));
  const std::int64_t size = mask.size();
  const std::int64_t pieces = ceil_div(size, piece_size);
  const auto piece = [&](std::int64_t i) {
    return std::span(elements<std::uint8_t>(mask) + i * piece_size, std::min(piece_size, size - i * piece_size));
  };
  const cpu::Isa isa = settings().isa;
  std::vector<std::int64_t> starts(pieces + 1);
  begin_host_work(static_cast<double>(size));
  cpu::share_out(pieces, size / bytes_per_cycle, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t i = begin; i < end; ++i) starts[i + 1] = cpu::count_true(piece(i), isa);
  });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  const Array positions = uninitialized({{starts.back()}, DType::int64});
  auto* first = elements<std::int64_t>(positions);
  cpu::share_out(pieces, size / bytes_per_cycle + starts.back() / 2, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t i = begin; i < end; ++i)
      cpu::list_true(piece(i), i * piece_size, {first + starts[i], first + starts[i + 1]}, isa);
  });
  return {positions};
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
  const TransformScope none(nullptr);
  return through_host({Op::gather, std::array<Operand, 1>{*known}, no_attributes}, list_positions)[0];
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
