#include "ops/shortcuts.h"

#include "backend/cpu/blas.h"
#include "core/counters.h"
#include "core/float_mode.h"
#include "fusible/detail/spare_scalar.h"
#include "graph/op_table.h"
#include "ops/dtype_rules.h"
#include "ops/transform.h"
#include "runtime/devices.h"
#include "runtime/evaluate.h"
#include "runtime/single.h"

namespace fusible::detail {
namespace {

constexpr std::int64_t longest_direct_dot = 8192;

struct Result {
  Element value;
  DType dtype = DType::boolean;
  std::optional<Device> home = {};
};

Array scalar_result(const Result& result) {
  NodeRef node = Node::constant(result.value, result.dtype, {});
  node->home = result.home;
  return Handle::scalar(std::move(node));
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

// The caller holds the engine lock, as for `read`.
bool compute(Op op, std::span<const Operand> operands, Result& result) {
  const Rule rule = info(op).rule;
  if (op == Op::pow || rule == Rule::selection) return false;
  std::array<Single, 3> singles;
  bool has_array = false;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const Array* array = operands[i].array();
    if (array == nullptr) continue;
    if (!is_ordinary(*array) || array->ndim() > 0) return false;
    const Node& node = Handle::node(*array);
    if (!is_at_hand(node) || (rule == Rule::comparison && node.dtype == DType::uint64)) return false;
    singles[i].value = element_at(node, Handle::layout(*array).offset);
    singles[i].dtype = node.dtype;
    if (node.home) result.home = node.home;
    has_array = true;
  }
  if (!has_array) return false;
  const auto [operand, dtype] = signature(op, operands);
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (operands[i].array() != nullptr) continue;
    if (rule == Rule::comparison && range_side(operands[i].scalar(), operand) != 0) return false;
    singles[i].value = encode(operands[i].scalar(), operand, info(op).name);
    singles[i].dtype = operand;
  }
  result.value = compute_single(Formula::map(op, operand), dtype, {singles.data(), operands.size()});
  result.dtype = dtype;
  return true;
}

bool read(const Array& x, std::int64_t position, Result& result) {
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

template <class Fill>
Overwrite overwrite(Array& spare, Fill fill) {
  const EngineLock lock;
  if (!is_ordinary(spare) || !spare.is_scalar() || !Handle::is_sole(spare) ||
      Handle::node(spare).formula.kind != NodeKind::constant)
    return Overwrite::in_use;
  Result result;
  if (!fill(result)) return Overwrite::declined;
  Node& node = Handle::node(spare);
  node.value = result.value;
  node.dtype = result.dtype;
  node.home = result.home;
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

bool set_element(const Array& x, std::span<const Index> index, const Operand& value) {
  return write(x, position_of(x, index), value);
}

Array make_spare_scalar() {
  const EngineLock lock;
  return scalar_result({});
}

Overwrite overwrite_with_op(Array& spare, Op op, std::span<const Operand> operands) {
  if (innermost_transform() != nullptr) return Overwrite::declined;
  return overwrite(spare, [&](Result& result) { return compute(op, operands, result); });
}

Overwrite overwrite_with_element(Array& spare, const Array& x, std::span<const std::int64_t> index) {
  const std::int64_t position = is_ordinary(x) && innermost_transform() == nullptr ? position_of(x, index) : -1;
  if (position < 0) return Overwrite::declined;
  return overwrite(spare, [&](Result& result) { return read(x, position, result); });
}

bool write_element(const Array& x, std::span<const std::int64_t> index, const Operand& value) {
  return is_ordinary(x) && innermost_transform() == nullptr && write(x, position_of(x, index), value);
}

// The choice rests on shapes and dtypes alone, since BLAS sums a dot and a product in different orders.
Array execute_product(const Call& call) {
  const Array& x = call.array(0);
  const Array& y = call.array(1);
  const DType dtype = x.dtype();
  const bool is_short_dot = x.ndim() == 1 && x.shape() == y.shape() && x.shape()[0] > 0 &&
                            x.shape()[0] <= longest_direct_dot && dtype == y.dtype() && dtype > DType::float16;
  if (!is_short_dot || DryRun::is_active() || device_of(Handle::node(x)).gpu() || device_of(Handle::node(y)).gpu())
    return execute_matmul(call);
  evaluate(Handle::node(x));
  evaluate(Handle::node(y));
  const StandardFloatMode mode;
  Element product;
  cpu::dot(dtype, x.shape()[0], cpu::address_of(Handle::data(x)), Handle::layout(x).strides[0],
           cpu::address_of(Handle::data(y)), Handle::layout(y).strides[0], cpu::address_of(product.bytes.data()));
  counters().kernels_launched += 1;
  return scalar_result({product, dtype});
}

}  // namespace fusible::detail
