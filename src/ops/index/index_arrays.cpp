#include "ops/index/index_arrays.h"

#include "backend/cpu/vectorised.h"
#include "dispatch/library.h"
#include "fusible/runtime.h"
#include "graph/ranges.h"
#include "ops/view/along_axis.h"
#include "ops/view/slabs.h"
#include "runtime/devices.h"

namespace fusible::detail {
namespace {

constexpr std::int64_t longest_serial_check = 1 << 17;

// Some index is negative if the sign bit of `negative` is set, and out of range if that of `outside` is.
struct Findings {
  std::atomic<std::uint64_t> negative = 0;
  std::atomic<std::uint64_t> outside = 0;
};

template <class T>
void inspect(const Array& values, std::uint64_t extent, Findings& findings) {
  const std::int64_t count = values.size();
  const auto run = [&](const T* indices, std::int64_t begin, std::int64_t end) {
    const auto [negative, outside] = cpu::vectorised([=] {
      std::uint64_t all = 0;
      std::uint64_t beyond = 0;
#pragma GCC unroll 4
      for (std::int64_t i = begin; i < end; ++i) {
        const auto index = static_cast<std::uint64_t>(std::int64_t{indices[i]});
        all |= index;
        beyond |= (index + extent) | (extent - 1 - index);
      }
      return std::pair(all, beyond);
    });
    findings.negative |= negative;
    findings.outside |= outside;
  };
  if (count <= longest_serial_check) return run(reinterpret_cast<const T*>(Handle::data(values)), 0, count);
  const auto loop = [&](Buffers at) {
    cpu::parallel_for(count,
                      [&](int /*worker*/, std::int64_t begin, std::int64_t end) { run(at.as<T>(0), begin, end); });
  };
  call_library(HostLoop{.cycles = static_cast<double>(count), .run = loop, .is_counted = false}, {&values, 1});
}

// Whether some index is negative. Throws if one is out of range.
bool check_range(std::string_view function, const Array& index, std::int64_t extent) {
  const Range proved = range_of(Handle::node(index));
  if (DryRun::is_active() || (proved.low >= -extent && proved.high < extent)) return proved.low < 0;

  if (is_on_host(Handle::node(index))) {
    const Array values = contiguous(itemsize(index.dtype()) < 4 ? astype(index, DType::int32) : index);
    Findings findings;
    if (values.dtype() == DType::int32) inspect<std::int32_t>(values, extent, findings);
    if (values.dtype() == DType::uint32) inspect<std::uint32_t>(values, extent, findings);
    if (itemsize(values.dtype()) == 8) inspect<std::int64_t>(values, extent, findings);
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
    Array index = pinned(*indices[axis].array());  // what is checked is then what is used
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

Arrays batch_indices(const Batched& batched, const Array* batch) {
  const std::size_t first = batched.call.op.nature.first_index;
  std::size_t rank = 0;
  for (std::size_t i = first; i < batched.operands.size(); ++i) rank = std::max(rank, batched.call.array(i).ndim());
  Arrays indices;
  if (batch != nullptr) indices.push_back(with_rank(positions_along(*batch, 0), rank));
  for (std::size_t i = first; i < batched.operands.size(); ++i)
    indices.push_back(batched.aligned(i, rank).array.value());
  return indices;
}

Layout first_block(const Layout& layout, std::size_t indices) {
  return {Shape(std::span(layout.shape).subspan(indices)), Dims(std::span(layout.strides).subspan(indices)),
          layout.offset};
}

}  // namespace fusible::detail
