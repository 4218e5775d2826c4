// Writing through arrays of indices. Writes land in order, so the last wins and a sum has one rounding.
#include "backend/cpu/library/scatter.h"

#include "core/claim.h"
#include "dispatch/aliasing.h"
#include "dispatch/dtype_rules.h"
#include "dispatch/library.h"
#include "dispatch/placement.h"
#include "ops/index/assign.h"
#include "ops/index/index_arrays.h"
#include "ops/sort/on_device.h"
#include "runtime/write.h"

namespace fusible {

using namespace detail;

namespace {

std::string_view function_of(Landing landing) { return landing == Landing::adds ? "add_at" : "assign"; }

// The elements of `x` in C order, where writing to `target` cannot change them.
Array apart_from(const Array& target, const Array& x, DType dtype, Device device) {
  const bool may_overlap = &Handle::node(x) == &Handle::node(target) ||
                           (Handle::node(x).is_shared() && Handle::node(target).is_shared());
  return may_overlap || x.dtype() != dtype ? writable_copy(x, dtype, device) : contiguous(x, device);
}

// Everything that can fail comes before the first write.
void write_blocks(const Array& target, const Call& call, Landing landing, Bounds bounds, Device device) {
  const std::span<const Operand> indices = call.operands.subspan(2);
  const Layout& layout = Handle::layout(target);
  const Shape selected = selected_shape(function_of(landing), target.shape(), indices);
  Layout block = first_block(layout, indices.size());
  const std::size_t index_rank = selected.size() - block.shape.size();
  if (count(Shape(std::span(selected).first(index_rank))) == 0) return;
  const Array starts =
      apart_from(target, block_offsets(function_of(landing), layout, indices, bounds), DType::int64, device);
  if (count(selected) == 0) return;

  // The inner loop takes the shorter steps. Either order keeps that of the writes to any one element.
  const bool is_run = is_contiguous(block);
  const bool blocks_first =
      is_run || !is_host(device) || std::abs(block.strides.back()) <= std::abs(layout.strides[indices.size() - 1]);
  const Array within = is_run ? starts : contiguous(positions_in(block), device);
  Array value = call.array(1);
  const bool repeats = value.size() == 1;
  if (!repeats) value = broadcast_to(value, selected);
  if (!repeats && !blocks_first)
    value = permute_dims(value, rotation(selected.size(), 0, index_rank, selected.size()));
  value = apart_from(target, value, target.dtype(), device);
  const Array order = is_host(device) ? starts : order_on_device(reshape(starts, {-1}), false, device);
  prepare_for_write(Handle::cell(target), device);

  const auto origin = [&] { return is_run ? target : Handle::view(target, Layout{}); };
  if (!is_host(device)) {
    const Scattering job{target.dtype(), landing == Landing::adds, starts.size(), count(block.shape), is_run,
                         repeats};
    return call_library(job, std::array{origin(), starts, order, within, value}, device, &target);
  }

  const Array& outer = blocks_first ? starts : within;
  const Array& inner = blocks_first ? within : starts;
  const auto loop = [&](Buffers at) {
    cpu::run({.dtype = target.dtype(),
              .adds = landing == Landing::adds,
              .target = at[0],
              .outer = {at.as<std::int64_t>(1), static_cast<std::size_t>(outer.size())},
              .inner = is_run ? nullptr : at.as<std::int64_t>(2),
              .inner_count = is_run ? count(block.shape) : inner.size(),
              .values = at[3],
              .repeats_value = repeats});
  };
  call_library(HostLoop{2 * static_cast<double>(count(selected)), loop}, std::array{origin(), outer, inner, value},
               Device(), &target);
}

// Its operands are an array, a value and the indices.
template <Landing landing>
struct Scatter {
  static constexpr std::string_view name = landing == Landing::adds ? "scatter_add" : "scatter";
  static constexpr Nature nature{
      .fewest = 3, .most = max_rank + 2, .first_index = 2, .only_moves = true, .keeps_order = true};
  bool clamp = false;

  Fields fields() { return {{"clamp", &clamp}}; }
  bool may_fail() const { return !clamp; }

  static Specs infer(const Call& call) {
    const Array& x = call.array(0);
    const Array& value = call.array(1);
    const Shape selected = selected_shape(function_of(landing), x.shape(), call.operands.subspan(2));
    check_spec(function_of(landing), {selected, x.dtype()});
    check_broadcasts_to(function_of(landing), value.shape(), selected);
    check_cast(function_of(landing), value.dtype(), x.dtype());
    return {{x.shape(), x.dtype()}};
  }

  // The array may be a view that puts the indexed axes first. A write must leave the order of its memory as it is.
  Arrays compute(const Call& call, const Specs& /*results*/, Device device = {}) const {
    const Array& x = call.array(0);
    if (Handle::cell(x).is_spent && is_own_whole(x)) {
      write_blocks(x, call, landing, bounds_of(clamp), device);
      return {x};
    }
    const Dims order = axes_by_stride(Handle::layout(x));
    const bool is_turned = !is_contiguous(Handle::layout(x)) && is_contiguous(permute(Handle::layout(x), order));
    const Array result =
        is_turned ? permute_dims(writable_copy(permute_dims(x, order), x.dtype(), device), inverse(order))
                  : writable_copy(x, x.dtype(), device);
    write_blocks(result, call, landing, bounds_of(clamp), device);
    return {result};
  }

  Arrays on_device(const DeviceCall& call) const { return compute(call, call.results, call.device); }

  Array batch(const Batched& batched) const {
    const Call& call = batched.call;
    const Array x = batched.batch(0);
    const std::size_t rank = selected_shape(name, call.array(0).shape(), call.operands.subspan(2)).size();
    return scatter(landing, x, batched.aligned(1, rank).array.value(), batch_indices(batched, &x),
                   bounds_of(clamp));
  }

  static Sparse push(const Step& step, const Sparse& tangents) { return push_linear(step, tangents, 2); }

  Sparse pull(const Step& step, const Active& active, const Sparse& cotangents) const {
    const Array& given = cotangents[0].value();
    const Arrays indices = part(step.arrays(), 2);
    const Bounds bounds = bounds_of(clamp);
    if (landing == Landing::adds) return active[1] ? Sparse{given, gather(given, indices, bounds)} : Sparse{given};
    const Array nothing = zeros({}, given.dtype());
    Sparse gradients(2);
    if (active[1]) gradients[1] = of_last_writes(gather(given, indices, bounds), given, indices);
    if (active[0]) gradients[0] = scatter(landing, given, nothing, indices, bounds);
    return gradients;
  }

  // Of the values that were written to one element, only the last counts. Writing their coordinates shows which it
  // was.
  Array of_last_writes(Array written, const Array& given, const Arrays& indices) const {
    const auto is_single = [](const Array& index) { return is_fixed(index.shape()) && index.size() == 1; };
    if (std::ranges::all_of(indices, is_single)) return written;
    const Bounds bounds = bounds_of(clamp);
    const Array nothing = zeros({}, given.dtype());
    Shape blocks = given.shape();
    std::fill(blocks.begin() + indices.size(), blocks.end(), 1);
    const Array blank = is_fixed(blocks) ? zeros(blocks, DType::int64) : full_like(given, 0, DType::int64);
    for (std::int64_t axis = 0;
         axis < std::ssize(written.shape()) + std::ssize(indices) - std::ssize(given.shape()); ++axis) {
      const Array own = coordinates(written, axis);
      const Array last = gather(scatter(landing, blank, own, indices, bounds), indices, bounds);
      written = where(last == own, written, nothing);
    }
    return written;
  }
};

AnyOp scatter_op(Landing landing, Bounds bounds) {
  const bool clamp = bounds == Bounds::clamp;
  return landing == Landing::adds ? any_op(Scatter<Landing::adds>{clamp})
                                  : any_op(Scatter<Landing::replaces>{clamp});
}

}  // namespace

Array detail::scatter(Landing landing, const Array& x, const Array& value, const Arrays& indices, Bounds bounds) {
  return apply_all({*scatter_op(landing, bounds), operands_of(joined({x, value}, indices))})[0];
}

void detail::scatter_in_place(Landing landing, const Array& x, const Array& value, const Arrays& indices,
                              Bounds bounds) {
  scatter_in_place({*scatter_op(landing, bounds), operands_of(joined({x, value}, indices))});
}

std::optional<Landing> detail::landing_of(const Operation& op) {
  if (op.as<Scatter<Landing::adds>>() != nullptr) return Landing::adds;
  return op.as<Scatter<Landing::replaces>>() != nullptr ? std::optional(Landing::replaces) : std::nullopt;
}

void detail::scatter_in_place(const Call& call) {
  if (write_to_argument(call)) return;
  const Array& x = call.array(0);
  const EngineLock lock;
  const Claim claim(&Handle::cell(x));
  if (x.is_traced()) {
    check_writable("assign", x);
    return replace_with(x, [&] { return apply_all(call)[0]; });
  }
  const Device device = device_of(Handle::node(x));
  const auto is_plain = [&](const Operand& y) {
    if (y.array()->is_traced()) return false;
    const Node& node = Handle::node(*y.array());
    return is_host(device) ? is_on_host(node) : node.home.value_or(device) == device;
  };
  // Threads would race for an element that a view holds twice.
  const auto may_repeat = [&] {
    Layout forwards = Handle::layout(x);
    for (std::int64_t& stride : forwards.strides) stride = std::abs(stride);
    return !is_rising(permute(forwards, axes_by_stride(forwards)));
  };
  if (!std::ranges::all_of(call.operands, is_plain) ||
      (!is_host(device) && (!Handle::node(x).home || may_repeat())))
    return x.set({}, apply_all(call)[0]);
  const TransformScope none(nullptr);
  call.op.infer(call);
  write_blocks(x, call, landing_of(call.op).value(), bounds_of(!call.op.may_fail()), device);
}

}  // namespace fusible
