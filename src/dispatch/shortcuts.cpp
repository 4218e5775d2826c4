#include "dispatch/shortcuts.h"

#include "backend/cpu/library/blas.h"
#include "backend/cpu/loops/gather.h"
#include "core/counters.h"
#include "core/float_mode.h"
#include "dispatch/dtype_rules.h"
#include "dispatch/library.h"
#include "fusible/detail/spare_scalar.h"
#include "graph/op_table.h"
#include "runtime/profiler.h"
#include "runtime/record.h"
#include "runtime/settings.h"
#include "runtime/single.h"
#include "runtime/write.h"

namespace fusible::detail {
namespace {

constexpr std::int64_t longest_direct_dot = 8192;
constexpr std::int64_t longest_direct_copy = 4096;  // a kernel would gain nothing from threads
constexpr std::int64_t longest_direct_gather = 64;  // these take less time to fetch than the op takes to record

const std::int64_t* coordinate(const std::int64_t& part) { return &part; }
const std::int64_t* coordinate(const Index& part) { return std::get_if<std::int64_t>(&part); }

// The position of an element in the array's node, or -1 unless the index is an integer in range for every axis.
template <class Part>
std::int64_t position_of(const Array& x, std::span<const Part> index) {
  const Layout& layout = Handle::layout(x);
  if (index.size() != layout.shape.size()) return -1;
  std::int64_t position = layout.offset;
  for (std::size_t axis = 0; axis < index.size(); ++axis) {
    const std::int64_t* given = coordinate(index[axis]);
    const std::int64_t extent = layout.shape[axis];
    if (given == nullptr || *given < -extent || *given >= extent) return -1;
    position += (*given < 0 ? *given + extent : *given) * layout.strides[axis];
  }
  return position;
}

// The caller holds the engine lock, as for `read`. Each fills a 0-d constant, unless it declines.
bool compute(Op op, std::span<const Operand> operands, Node& result) {
  const Rule rule = info(op).rule;
  if (op == Op::pow || rule == Rule::selection) return false;
  std::array<Input, 3> inputs;
  bool has_array = false;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const Array* array = inputs[i].array = operands[i].array();
    if (array == nullptr) continue;
    if (!is_ordinary(*array) || array->ndim() > 0 || (rule == Rule::comparison && array->dtype() == DType::uint64))
      return false;
    has_array = true;
  }
  if (!has_array) return false;
  const auto [operand, dtype] = signature(op, operands);
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (inputs[i].array != nullptr) continue;
    if (rule == Rule::comparison && range_side(operands[i].scalar(), operand) != 0) return false;
    inputs[i].value = encode(operands[i].scalar(), operand, info(op).name);
    inputs[i].dtype = operand;
  }
  return fold_at_once(Formula::map(op, operand), dtype, {inputs.data(), operands.size()}, result);
}

bool read(const Array& x, std::int64_t position, Node& result) {
  const Node& node = Handle::node(x);
  if (!is_at_hand(node)) return false;
  result.value = element_at(node, position);
  result.dtype = node.dtype;
  result.home = node.home;
  return true;
}

bool is_ready_for_write(const Array& x) {
  const Node& node = Handle::node(x);
  return Handle::writable(x) && node.is_data() && is_at_hand(node) && node.is_exclusive() &&
         !Claim::is_taken(&Handle::cell(x));
}

bool write(const Array& x, std::int64_t position, const Operand& value) {
  const Array* given = value.array();
  if (given != nullptr && (!is_ordinary(*given) || given->ndim() > 0)) return false;
  const EngineLock lock;
  const DType dtype = x.dtype();
  if (!is_ready_for_write(x) || (given != nullptr && !is_at_hand(Handle::node(*given)))) return false;
  Element element = given != nullptr ? element_at(Handle::node(*given), Handle::layout(*given).offset)
                                     : encode(value.scalar(), dtype, "assign");
  if (given != nullptr && given->dtype() != dtype) {
    check_cast("assign", given->dtype(), dtype);
    element = compute_single(Formula::cast(dtype), dtype, std::array{Single{element, given->dtype()}});
  }
  copy_element(Handle::node(x).buffer.data() + position * itemsize(dtype), element.bytes.data(), dtype);
  return true;
}

// The last two axes of a layout of a computed node.
cpu::Grid grid_of(const Node& node, const Layout& layout) {
  const std::int64_t size = itemsize(node.dtype);
  const std::size_t rank = layout.shape.size();
  return {cpu::address_of(node.buffer.data()) + layout.offset * size, rank > 1 ? layout.strides[0] * size : 0,
          layout.strides.back() * size};
}

// Addresses are compared, since two nodes may borrow the same memory.
bool may_share_memory(const Node& a, const Layout& in_a, const Node& b, const Layout& in_b) {
  const std::int64_t size = itemsize(a.dtype);
  const std::int64_t shift = cpu::address_of(b.buffer.data()) - cpu::address_of(a.buffer.data());
  const Span first = span_of(in_a);
  const Span second = span_of(in_b);
  return first.first * size < shift + (second.last + 1) * size &&
         shift + second.first * size < (first.last + 1) * size;
}

// A write of the whole is left to the graph, where it copies nothing.
bool copy_part(const Array& x, const Layout& part, const Array& value) {
  const std::int64_t size = count(part.shape);
  if (size < 2 || size > longest_direct_copy || part.shape.size() > 2 || part.shape != value.shape() ||
      x.dtype() != value.dtype() || itemsize(x.dtype()) > 8 || is_profiling)
    return false;
  const EngineLock lock;
  const Node& target = Handle::node(x);
  const Node& source = Handle::node(value);
  if (!is_ready_for_write(x) || !source.is_data() || !is_at_hand(source) || size >= count(target.shape) ||
      (source.home && !target.home) || DryRun::is_active() ||
      may_share_memory(target, part, source, Handle::layout(value)))
    return false;
  cpu::copy_grid(grid_of(target, part), grid_of(source, Handle::layout(value)), size / part.shape.back(),
                 part.shape.back(), itemsize(x.dtype()), settings().isa);
  counters().kernels_launched += 1;
  return true;
}

std::int64_t step_of(const Array& vector) { return Handle::layout(vector).strides[0]; }

template <class Fill>
Overwrite overwrite(Array& spare, Fill fill) {
  const EngineLock lock;
  if (!is_ordinary(spare) || !spare.is_scalar() || !Handle::is_sole(spare) ||
      Handle::node(spare).formula.kind != NodeKind::constant)
    return Overwrite::in_use;
  if (!fill(Handle::node(spare))) return Overwrite::declined;
  Handle::retype(spare);
  return Overwrite::done;
}

}  // namespace

// The choice rests on shapes and dtypes alone, since BLAS sums a dot and a product in different orders.
std::optional<Element> short_dot(const Array& x, const Array& y) {
  const DType dtype = x.dtype();
  const bool is_short = x.ndim() == 1 && x.shape() == y.shape() && x.shape()[0] > 0 &&
                        x.shape()[0] <= longest_direct_dot && dtype == y.dtype() && is_inexact(dtype) &&
                        dtype != DType::float16;
  if (!is_short || DryRun::is_active() || !is_on_host(Handle::node(x)) || !is_on_host(Handle::node(y)))
    return std::nullopt;
  const auto is_too_far = [&](const Array& v) { return !cpu::fits_dot(dtype, v.shape()[0], step_of(v)); };
  if (is_too_far(x)) return short_dot(writable_copy(x, dtype), y);
  if (is_too_far(y)) return short_dot(x, writable_copy(y, dtype));
  const auto is_ready = [](const Array& v) { return Handle::node(v).is_data() && is_at_hand(Handle::node(v)); };
  while (!is_ready(x) || !is_ready(y)) {
    if (!is_on_host(Handle::node(is_ready(x) ? y : x))) return std::nullopt;  // another thread has moved it
    evaluate(Handle::node(is_ready(x) ? y : x));
  }
  const StandardFloatMode mode;
  Element product;
  cpu::dot(dtype, x.shape()[0], cpu::address_of(Handle::data(x)), step_of(x), cpu::address_of(Handle::data(y)),
           step_of(y), cpu::address_of(product.bytes.data()));
  counters().kernels_launched += 1;
  return product;
}

std::optional<Array> get_element(const Array& x, std::span<const Index> index) {
  const std::int64_t position = position_of(x, index);
  if (position < 0) return std::nullopt;
  const EngineLock lock;
  NodeRef result = Node::constant({}, x.dtype(), {});
  return read(x, position, *result) ? std::optional(Handle::make_result(std::move(result))) : std::nullopt;
}

std::optional<Array> get_few(const Array& x, const Array& indices) {
  if (x.ndim() != 1 || indices.ndim() != 1 || !is_integer(indices.dtype())) return std::nullopt;
  const std::int64_t length = indices.shape()[0];
  const EngineLock lock;
  const Node& table = Handle::node(x);
  const Node& list = Handle::node(indices);
  if (length > longest_direct_gather || !table.is_data() || !is_at_hand(table) || !is_at_hand(list) ||
      DryRun::is_active() || is_profiling)
    return std::nullopt;
  const std::int64_t size = itemsize(x.dtype());
  Buffer found = Buffer::allocate(length * size);
  for (std::int64_t i = 0; i < length; ++i) {
    const Element index = element_at(list, position_of(indices, std::span<const std::int64_t>(&i, 1)));
    const Scalar number = decode(index.bytes.data(), list.dtype);
    const auto* small = std::get_if<std::int64_t>(&number.value());
    const std::int64_t position = small != nullptr ? position_of(x, std::span(small, 1)) : -1;
    if (position < 0) return std::nullopt;
    copy_element(found.data() + i * size, table.buffer.data() + position * size, x.dtype());
  }
  NodeRef node = Node::data(std::move(found), x.dtype(), indices.shape());
  node->home = table.home ? table.home : list.home;
  return Handle::make(std::move(node));
}

bool write_directly(const Array& x, const Layout& part, const Operand& value) {
  const Array* given = value.array();
  if (given == nullptr || given->ndim() == 0) return count(part.shape) == 1 && write(x, part.offset, value);
  // Python ends `x[i] += y` by assigning x[i] to itself.
  if (&Handle::cell(*given) == &Handle::cell(x) && Handle::layout(*given) == part) return Handle::writable(x);
  return copy_part(x, part, *given);
}

Array make_spare_scalar() {
  const EngineLock lock;
  return Handle::make_result(Node::constant({}, DType::boolean, {}));
}

Overwrite overwrite_with_op(Array& spare, Op op, std::span<const Operand> operands) {
  if (innermost_transform() != nullptr) return Overwrite::declined;
  return overwrite(spare, [&](Node& result) { return compute(op, operands, result); });
}

Overwrite overwrite_with_value(Array& spare, const void* value, DType dtype) {
  if (innermost_transform() != nullptr) return Overwrite::declined;
  return overwrite(spare, [&](Node& result) {
    result.value = load_element(static_cast<const std::byte*>(value), dtype);
    result.dtype = dtype;
    result.home.reset();
    return true;
  });
}

Overwrite overwrite_with_element(Array& spare, const Array& x, std::span<const std::int64_t> index) {
  const std::int64_t position = is_ordinary(x) && innermost_transform() == nullptr ? position_of(x, index) : -1;
  if (position < 0) return Overwrite::declined;
  return overwrite(spare, [&](Node& result) { return read(x, position, result); });
}

bool read_element(const Array& x, std::span<const std::int64_t> index, void* value) {
  const std::int64_t position = is_ordinary(x) && innermost_transform() == nullptr ? position_of(x, index) : -1;
  if (position < 0) return false;
  const EngineLock lock;
  const Node& node = Handle::node(x);
  const bool is_ready = is_at_hand(node);
  if (!is_ready && (!is_on_host(node) || DryRun::is_active())) return false;
  const Element element = is_ready ? element_at(node, position) : read_element(Handle::view(x, {{}, {}, position}));
  copy_element(static_cast<std::byte*>(value), element.bytes.data(), x.dtype());
  return true;
}

bool write_element(const Array& x, std::span<const std::int64_t> index, const Operand& value) {
  const std::int64_t position = is_ordinary(x) && innermost_transform() == nullptr ? position_of(x, index) : -1;
  return position >= 0 && write(x, position, value);
}

bool read_dot(const Array& x, const Array& y, void* value) {
  if (x.ndim() != 1 || !is_ordinary(x) || !is_ordinary(y) || innermost_transform() != nullptr) return false;
  const EngineLock lock;
  const std::optional<Element> product = short_dot(x, y);
  if (product) copy_element(static_cast<std::byte*>(value), product->bytes.data(), x.dtype());
  return product.has_value();
}

}  // namespace fusible::detail
