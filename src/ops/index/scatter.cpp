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
#include "ops/view/along_axis.h"
#include "runtime/write.h"

namespace fusible {

using namespace detail;

namespace {

// For each landing, its op and the function that makes that.
constexpr auto scatter_names = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"scatter", "assign"},
    {"scatter_add", "add_at"},
    {"scatter_multiply", "multiply.at"},
    {"scatter_max", "maximum.at"},
    {"scatter_min", "minimum.at"},
    {"scatter_fmax", "fmax.at"},
    {"scatter_fmin", "fmin.at"},
    {"scatter_and", "bitwise_and.at"},
    {"scatter_or", "bitwise_or.at"},
    {"scatter_xor", "bitwise_xor.at"},
});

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
    const Scattering job{target.dtype(), landing, starts.size(), count(block.shape), is_run, repeats};
    return call_library(job, std::array{origin(), starts, order, within, value}, device, &target);
  }

  const Array& outer = blocks_first ? starts : within;
  const Array& inner = blocks_first ? within : starts;
  const auto loop = [&](Buffers at) {
    cpu::run({.dtype = target.dtype(),
              .landing = landing,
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
struct AnyScatter {
  Landing landing;
  bool clamp = false;

  std::string_view name() const { return scatter_names[static_cast<std::size_t>(landing)].first; }

  Fields fields() { return {{"clamp", &clamp}}; }
  bool may_fail() const { return !clamp; }

  Specs infer(const Call& call) const {
    const Array& x = call.array(0);
    const Array& value = call.array(1);
    const Shape selected = selected_shape(function_of(landing), x.shape(), call.operands.subspan(2));
    check_spec(function_of(landing), {selected, x.dtype()});
    check_broadcasts_to(function_of(landing), value.shape(), selected);
    check_cast(function_of(landing), value.dtype(), x.dtype());
    if ((landing > Landing::adds && is_complex(x.dtype())) || (landing >= Landing::bit_and && is_float(x.dtype())))
      fail<TypeError>("{}: it does not take {}", function_of(landing), fusible::name(x.dtype()));
    return {{x.shape(), x.dtype()}};
  }

  // The array may be a view that puts the indexed axes first. A write must leave the order of its memory as it is.
  Arrays compute(const Call& call, const Specs& /*results*/, Device device = {}) const {
    const Array& x = call.array(0);
    const bool is_linear = landing <= Landing::adds;  // the derivatives of the others need the old values
    if (is_linear && Handle::cell(x).is_spent && is_own_whole(x)) {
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
    const std::size_t rank = selected_shape(name(), call.array(0).shape(), call.operands.subspan(2)).size();
    return scatter(landing, x, batched.aligned(1, rank).array.value(), batch_indices(batched, &x),
                   bounds_of(clamp));
  }
};

// One that replaces or adds.
struct LinearScatter : AnyScatter {
  static constexpr Nature nature{
      .fewest = 3, .most = max_rank + 2, .first_index = 2, .only_moves = true, .keeps_order = true};

  static std::array<LinearScatter, 2> variants() { return {{{{Landing::replaces}}, {{Landing::adds}}}}; }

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

struct OtherScatter : AnyScatter {
  static constexpr Nature nature{.fewest = 3, .most = max_rank + 2, .first_index = 2, .keeps_order = true};

  static std::vector<OtherScatter> variants() {
    std::vector<OtherScatter> all;
    for (std::size_t row = 2; row < scatter_names.size(); ++row) all.push_back({{static_cast<Landing>(row)}});
    return all;
  }

  // Equal extremes share the derivative, as those of a reduction do. That of a product is NaN at a zero.
  Sparse push(const Step& step, const Sparse& tangents) const {
    const Arrays indices = part(step.arrays(), 2);
    const Array& result = step.results[0];
    const Array& x = step.array(0);
    const Array value = in_dtype(step.array(1), x.dtype());
    const Arrays given = filled(tangents, {x, value});
    const auto total = [&](const Array& own, const Array& landed) {
      return scatter(Landing::adds, own, landed, indices, bounds_of(clamp));
    };
    if (landing == Landing::multiplies)
      return {result * total(tangents[0] ? given[0] / x : given[0], tangents[1] ? given[1] / value : given[1])};
    const Array stays = x == result;
    const Array wins = value == gather(result, indices, bounds_of(clamp));
    const DType counting = promote_types(x.dtype(), DType::float32);
    return {total(where(stays, given[0], 0), where(wins, given[1], 0)) /
            total(astype(stays, counting), astype(wins, counting))};
  }
};

AnyOp scatter_op(Landing landing, Bounds bounds) {
  const bool clamp = bounds == Bounds::clamp;
  return landing <= Landing::adds ? any_op(LinearScatter{{landing, clamp}})
                                  : any_op(OtherScatter{{landing, clamp}});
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
  const AnyScatter* found = op.as<LinearScatter>();
  if (found == nullptr) found = op.as<OtherScatter>();
  return found != nullptr ? std::optional(found->landing) : std::nullopt;
}

std::string_view detail::function_of(Landing landing) {
  return scatter_names.at(static_cast<std::size_t>(landing)).second;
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
