#include "ops/index_arrays.h"

#include "backend/cpu/threads.h"
#include "core/fail.h"
#include "fusible/elementwise.h"
#include "fusible/runtime.h"
#include "graph/ranges.h"
#include "ops/along_axis.h"
#include "ops/host.h"
#include "ops/shape_rules.h"
#include "runtime/devices.h"
#include "runtime/evaluate.h"
#include "runtime/settings.h"

namespace fusible::detail {
namespace {

constexpr std::int64_t longest_serial_check = 1 << 17;

// Some index is negative if the sign bit of `negative` is set, and out of range if that of `outside` is.
struct Findings {
  std::atomic<std::uint64_t> negative = 0;
  std::atomic<std::uint64_t> outside = 0;
};

template <class T>
void inspect(const T* indices, std::int64_t count, std::uint64_t extent, Findings& findings) {
  const auto run = [&](int /*worker*/, std::int64_t begin, std::int64_t end) {
    std::uint64_t negative = 0;
    std::uint64_t outside = 0;
    for (std::int64_t i = begin; i < end; ++i) {
      const auto index = static_cast<std::uint64_t>(std::int64_t{indices[i]});
      negative |= index;
      outside |= (index + extent) | (extent - 1 - index);
    }
    findings.negative |= negative;
    findings.outside |= outside;
  };
  if (count <= longest_serial_check) return run(0, 0, count);
  cpu::reserve_workers(settings().threads, 0, 0);
  cpu::parallel_for(count, run);
}

// Whether some index is negative. Throws if one is out of range.
bool check_range(std::string_view function, const Array& index, std::int64_t extent) {
  const Range proved = range_of(Handle::node(index));
  if (DryRun::is_active() || (proved.low >= -extent && proved.high < extent)) return proved.low < 0;

  if (!device_of(Handle::node(index)).gpu()) {
    const Array values = contiguous(itemsize(index.dtype()) < 4 ? astype(index, DType::int32) : index);
    Findings findings;
    if (values.dtype() == DType::int32) inspect(elements<std::int32_t>(values), values.size(), extent, findings);
    if (values.dtype() == DType::uint32) inspect(elements<std::uint32_t>(values), values.size(), extent, findings);
    if (itemsize(values.dtype()) == 8) inspect(elements<std::int64_t>(values), values.size(), extent, findings);
    const bool has_negative = findings.negative >> 63 != 0;
    if (findings.outside >> 63 == 0 && (!has_negative || is_signed(index.dtype()))) return has_negative;
  }
  const Arrays ends{index.min(), index.max()};
  eval(ends);
  for (const Array& end : ends) {
    const Scalar value = end.item();
    const auto* position = std::get_if<std::int64_t>(&value.value());
    if (position == nullptr || *position < -extent || *position >= extent) {
      fail<IndexError>("{}: {} is out of bounds for an axis of extent {}", function, describe(value), extent);
    }
  }
  return std::get<std::int64_t>(ends[0].item().value()) < 0;
}

}  // namespace

Shape selected_shape(std::string_view function, const Shape& shape, std::span<const Operand> indices) {
  if (indices.size() > shape.size())
    fail<IndexError>("{}: {} indices are too many for an array of shape {}", function, indices.size(),
                     describe(shape));
  Shape result;
  for (const Operand& operand : indices) {
    const Array& index = *operand.array();
    if (!is_integer(index.dtype()))
      fail<IndexError>("{}: indices must be integers, not {}", function, name(index.dtype()));
    const std::optional<Shape> wider = try_broadcast(result, index.shape());
    if (!wider) {
      fail<IndexError>("{}: index arrays of shapes {} and {} could not be broadcast together", function,
                       describe(result), describe(index.shape()));
    }
    result = *wider;
  }
  for (const std::int64_t extent : std::span(shape).subspan(indices.size())) result.push_back(extent);
  return result;
}

Array block_offsets(std::string_view function, const Layout& layout, std::span<const Operand> indices,
                    Bounds bounds) {
  std::optional<Array> total;
  for (std::size_t axis = 0; axis < indices.size(); ++axis) {
    const std::int64_t extent = layout.shape[axis];
    if (extent == 0) fail<IndexError>("{}: no index is in bounds for an axis of extent 0", function);
    Array index = *indices[axis].array();
    if (bounds == Bounds::clamp) {
      index = in_dtype(clip(index, 0, extent - 1), DType::int64);
    } else {
      const bool has_negative = check_range(function, index, extent);
      index = in_dtype(index, DType::int64);
      if (has_negative) index = where(index < 0, index + extent, index);
    }
    if (layout.strides[axis] != 1) index = index * layout.strides[axis];
    total = total ? *total + index : index;
  }
  return total.value();
}

Array positions_in(const Layout& layout) {
  return Handle::make(Node::make({.kind = NodeKind::position}, DType::int64, {span_of(layout).last + 1}), layout,
                      false);
}

Layout first_block(const Layout& layout, std::size_t indices) {
  return {Shape(std::span(layout.shape).subspan(indices)), Dims(std::span(layout.strides).subspan(indices)),
          layout.offset};
}

}  // namespace fusible::detail
