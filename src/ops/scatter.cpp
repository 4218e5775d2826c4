// Writing through arrays of indices. Writes land in order, so the last wins and a sum has one rounding.
#include "backend/cpu/scatter.h"

#include "core/fail.h"
#include "fusible/creation.h"
#include "fusible/elementwise.h"
#include "ops/aliasing.h"
#include "ops/definition.h"
#include "ops/dtype_rules.h"
#include "ops/host.h"
#include "ops/index_arrays.h"
#include "ops/shape_rules.h"
#include "ops/transform.h"
#include "runtime/write.h"

namespace fusible {

using namespace detail;

namespace {

std::string_view function_of(const Call& call) { return call.op == Op::scatter ? "assign" : "add_at"; }

Specs infer_scatter(const Call& call) {
  const Array& x = call.array(0);
  const Array& value = call.array(1);
  const Shape selected = selected_shape(function_of(call), x.shape(), call.operands.subspan(2));
  check_spec(function_of(call), {selected, x.dtype()});
  check_broadcasts_to(function_of(call), value.shape(), selected);
  check_cast(function_of(call), value.dtype(), x.dtype());
  return {{x.shape(), x.dtype()}};
}

// The elements of `x` in C order, where writing to `target` cannot change them.
Array apart_from(const Array& target, const Array& x, DType dtype) {
  const bool may_overlap = &Handle::node(x) == &Handle::node(target) ||
                           (Handle::node(x).is_shared() && Handle::node(target).is_shared());
  return may_overlap || x.dtype() != dtype ? writable_copy(x, dtype) : contiguous(x);
}

// Everything that can fail comes before the first write.
void write_blocks(const Array& target, const Call& call) {
  const std::span<const Operand> indices = call.operands.subspan(2);
  const Layout& layout = Handle::layout(target);
  const Shape selected = selected_shape(function_of(call), target.shape(), indices);
  Layout block = first_block(layout, indices.size());
  const std::size_t index_rank = selected.size() - block.shape.size();
  if (count(Shape(std::span(selected).first(index_rank))) == 0) return;
  const Array starts =
      apart_from(target, block_offsets(function_of(call), layout, indices, bounds_of(call)), DType::int64);
  if (count(selected) == 0) return;

  // The inner loop takes the shorter steps. Either order keeps that of the writes to any one element.
  const bool is_run = is_contiguous(block);
  const bool blocks_first =
      is_run || std::abs(block.strides.back()) <= std::abs(layout.strides[indices.size() - 1]);
  const Array within = is_run ? starts : contiguous(positions_in(block));
  Array value = call.array(1);
  const bool repeats = value.size() == 1;
  if (!repeats) value = broadcast_to(value, selected);
  if (!repeats && !blocks_first)
    value = permute_dims(value, rotation(selected.size(), 0, index_rank, selected.size()));
  value = apart_from(target, value, target.dtype());
  take_buffer(Handle::cell(target));

  const Array& outer = blocks_first ? starts : within;
  const Array& inner = blocks_first ? within : starts;
  begin_host_work(2 * static_cast<double>(count(selected)));
  cpu::run({.dtype = target.dtype(),
            .adds = call.op == Op::scatter_add,
            .target = is_run ? elements(target) : Handle::node(target).buffer.data(),
            .outer = {elements<std::int64_t>(outer), static_cast<std::size_t>(outer.size())},
            .inner = is_run ? nullptr : elements<std::int64_t>(inner),
            .inner_count = is_run ? count(block.shape) : inner.size(),
            .values = elements(value),
            .repeats_value = repeats});
}

// The array may be a view that puts the indexed axes first. A write must leave the order of its memory as it is.
Arrays execute_scatter(const Call& call, const Specs& /*results*/) {
  const Array& x = call.array(0);
  const Dims order = axes_by_stride(Handle::layout(x));
  const bool is_turned = !is_contiguous(Handle::layout(x)) && is_contiguous(permute(Handle::layout(x), order));
  const Array result = is_turned ? permute_dims(writable_copy(permute_dims(x, order), x.dtype()), inverse(order))
                                 : writable_copy(x, x.dtype());
  write_blocks(result, call);
  return {result};
}

constexpr Definition scatter_definition(Op op, std::string_view name) {
  return {op, name,         Definition::Runs::on_host, infer_scatter, execute_scatter,
          3,  max_rank + 2, {{{"clamp", true}}}};
}

constexpr std::array definitions{scatter_definition(Op::scatter, "scatter"),
                                 scatter_definition(Op::scatter_add, "scatter_add")};

Arrays operands_of(const Array& x, const Array& value, const Arrays& indices) {
  Arrays operands{x, value};
  operands.insert(operands.end(), indices.begin(), indices.end());
  return operands;
}

}  // namespace

std::span<const Definition> detail::scatter_definitions() { return definitions; }

Array detail::scatter(Op op, const Array& x, const Array& value, const Arrays& indices, Bounds bounds) {
  return apply_all(op, operands_of(x, value, indices), {bounds == Bounds::clamp ? 1 : 0})[0];
}

void detail::scatter_in_place(Op op, const Array& x, const Array& value, const Arrays& indices, Bounds bounds) {
  const Arrays arrays = operands_of(x, value, indices);
  const std::vector<Operand> operands(arrays.begin(), arrays.end());
  const Attributes attributes{.options = {bounds == Bounds::clamp ? 1 : 0}};
  const Call call{op, operands, attributes};
  if (write_to_argument(call)) return;
  const auto is_plain = [](const Array& array) { return !array.is_traced() && array.device() == Device("cpu"); };
  if (!std::ranges::all_of(arrays, is_plain)) return x.set({}, scatter(op, x, value, indices, bounds));

  const EngineLock lock;
  const TransformScope none(nullptr);
  infer_scatter(call);
  write_blocks(x, call);
}

}  // namespace fusible
