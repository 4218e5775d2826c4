#include "ops/shortcuts.h"

#include "backend/cpu/blas.h"
#include "backend/cpu/gather.h"
#include "core/counters.h"
#include "core/float_mode.h"
#include "fusible/detail/spare_scalar.h"
#include "graph/op_table.h"
#include "ops/dtype_rules.h"
#include "ops/host.h"
#include "ops/shape_rules.h"
#include "ops/transform.h"
#include "runtime/devices.h"
#include "runtime/evaluate.h"
#include "runtime/profiler.h"
#include "runtime/settings.h"
#include "runtime/single.h"

namespace fusible::detail {
namespace {

constexpr std::int64_t longest_direct_dot = 8192;
constexpr std::int64_t longest_direct_copy = 4096;  // a kernel would gain nothing from threads
constexpr std::int64_t longest_direct_gather = 64;  // these take less time to fetch than the op takes to record

struct Result {
  Element value;
  DType dtype = DType::boolean;
  std::optional<Device> home = {};
};

Array scalar_result(const Result& result) {
  NodeRef node = Node::constant(result.value, result.dtype, {});
  node->home = result.home;
  return Handle::make_result(std::move(node));
}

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

// The caller holds the engine lock, as for `read`. Each fills a Result or a Node, unless it declines.
template <class Target>
bool compute(Op op, std::span<const Operand> operands, Target& result) {
  const Rule rule = info(op).rule;
  if (op == Op::pow || rule == Rule::selection) return false;
  std::array<Single, 3> singles;
  const Node* placed = nullptr;  // an operand that has a home, or else any that is an array
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const Array* array = operands[i].array();
    if (array == nullptr) continue;
    if (!is_ordinary(*array) || array->ndim() > 0) return false;
    const Node& node = Handle::node(*array);
    if (!is_at_hand(node) || (rule == Rule::comparison && node.dtype == DType::uint64)) return false;
    singles[i].value = element_at(node, Handle::layout(*array).offset);
    singles[i].dtype = node.dtype;
    if (placed == nullptr || node.home) placed = &node;
  }
  if (placed == nullptr) return false;
  const auto [operand, dtype] = signature(op, operands);
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (operands[i].array() != nullptr) continue;
    if (rule == Rule::comparison && range_side(operands[i].scalar(), operand) != 0) return false;
    singles[i].value = encode(operands[i].scalar(), operand, info(op).name);
    singles[i].dtype = operand;
  }
  result.value = compute_single(Formula::map(op, operand), dtype, {singles.data(), operands.size()});
  result.dtype = dtype;
  result.home = placed->home;
  return true;
}

template <class Target>
bool read(const Array& x, std::int64_t position, Target& result) {
  const Node& node = Handle::node(x);
  if (!is_at_hand(node)) return false;
  result.value = element_at(node, position);
  result.dtype = node.dtype;
  result.home = node.home;
  return true;
}

bool write(const Array& x, std::int64_t position, const Operand& value) {
  const Array* given = value.array();
  if (position < 0 || !Handle::writable(x)) return false;
  if (given != nullptr && (!is_ordinary(*given) || given->ndim() > 0 || given->dtype() != x.dtype())) return false;
  const EngineLock lock;
  const Node& node = Handle::node(x);
  if (!node.is_data() || !is_at_hand(node) || !node.is_exclusive()) return false;
  if (given != nullptr && !is_at_hand(Handle::node(*given))) return false;
  const Element element = given != nullptr ? element_at(Handle::node(*given), Handle::layout(*given).offset)
                                           : encode(value.scalar(), node.dtype, "assign");
  copy_element(node.buffer.data() + position * itemsize(node.dtype), element.bytes.data(), node.dtype);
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
  if (!target.is_data() || !source.is_data() || !is_at_hand(target) || !is_at_hand(source) ||
      !target.is_exclusive() || size >= count(target.shape) || (source.home && !target.home) ||
      DryRun::is_active() || may_share_memory(target, part, source, Handle::layout(value)))
    return false;
  cpu::copy_grid(grid_of(target, part), grid_of(source, Handle::layout(value)), size / part.shape.back(),
                 part.shape.back(), itemsize(x.dtype()), settings().isa);
  counters().kernels_launched += 1;
  return true;
}

std::int64_t step_of(const Array& vector) { return Handle::layout(vector).strides[0]; }

// The choice rests on shapes and dtypes alone, since BLAS sums a dot and a product in different orders.
std::optional<Element> short_dot(const Array& x, const Array& y) {
  const DType dtype = x.dtype();
  const bool is_short = x.ndim() == 1 && x.shape() == y.shape() && x.shape()[0] > 0 &&
                        x.shape()[0] <= longest_direct_dot && dtype == y.dtype() && dtype > DType::float16;
  if (!is_short || DryRun::is_active() || device_of(Handle::node(x)).gpu() || device_of(Handle::node(y)).gpu())
    return std::nullopt;
  const auto is_too_far = [&](const Array& v) { return !cpu::fits_dot(dtype, v.shape()[0], step_of(v)); };
  if (is_too_far(x)) return short_dot(writable_copy(x, dtype), y);
  if (is_too_far(y)) return short_dot(x, writable_copy(y, dtype));
  evaluate(Handle::node(x));
  evaluate(Handle::node(y));
  const StandardFloatMode mode;
  Element product;
  cpu::dot(dtype, x.shape()[0], cpu::address_of(Handle::data(x)), step_of(x), cpu::address_of(Handle::data(y)),
           step_of(y), cpu::address_of(product.bytes.data()));
  counters().kernels_launched += 1;
  return product;
}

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

std::optional<Array> scalar_op(Op op, std::span<const Operand> operands) {
  const EngineLock lock;
  Result result;
  return compute(op, operands, result) ? std::optional(scalar_result(result)) : std::nullopt;
}

std::optional<Array> get_element(const Array& x, std::span<const Index> index) {
  const std::int64_t position = position_of(x, index);
  if (position < 0) return std::nullopt;
  const EngineLock lock;
  Result result;
  return read(x, position, result) ? std::optional(scalar_result(result)) : std::nullopt;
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

bool set_directly(const Array& x, std::span<const Index> index, const Operand& value) {
  const Array* given = value.array();
  if (given == nullptr || given->ndim() == 0) return write(x, position_of(x, index), value);
  if (!Handle::writable(x)) return false;
  const Layout part = indexed(Handle::layout(x), index);
  // Python ends `x[i] += y` by assigning x[i] to itself.
  if (&Handle::cell(*given) == &Handle::cell(x) && Handle::layout(*given) == part) return true;
  return copy_part(x, part, *given);
}

Array make_spare_scalar() {
  const EngineLock lock;
  return scalar_result({});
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
  if (!is_at_hand(node)) return false;
  copy_element(static_cast<std::byte*>(value), element_at(node, position).bytes.data(), node.dtype);
  return true;
}

bool write_element(const Array& x, std::span<const std::int64_t> index, const Operand& value) {
  return is_ordinary(x) && innermost_transform() == nullptr && write(x, position_of(x, index), value);
}

bool read_dot(const Array& x, const Array& y, void* value) {
  if (x.ndim() != 1 || !is_ordinary(x) || !is_ordinary(y) || innermost_transform() != nullptr) return false;
  const EngineLock lock;
  const std::optional<Element> product = short_dot(x, y);
  if (product) copy_element(static_cast<std::byte*>(value), product->bytes.data(), x.dtype());
  return product.has_value();
}

Array execute_product(const Call& call) {
  const std::optional<Element> product = short_dot(call.array(0), call.array(1));
  return product ? scalar_result({*product, call.array(0).dtype()}) : execute_matmul(call);
}

}  // namespace fusible::detail
