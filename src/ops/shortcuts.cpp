#include "ops/shortcuts.h"

#include "backend/cpu/blas.h"
#include "core/counters.h"
#include "core/float_mode.h"
#include "graph/op_table.h"
#include "ops/dtype_rules.h"
#include "runtime/devices.h"
#include "runtime/evaluate.h"
#include "runtime/single.h"

namespace fusible::detail {
namespace {

constexpr std::int64_t longest_direct_dot = 8192;

Array scalar_result(const Element& value, DType dtype, std::optional<Device> home) {
  NodeRef node = Node::constant(value, dtype, {});
  node->home = home;
  return Handle::scalar(std::move(node));
}

std::optional<std::int64_t> position_of(const Layout& layout, std::span<const Index> index) {
  if (index.size() != layout.shape.size()) return std::nullopt;
  std::int64_t position = layout.offset;
  for (std::size_t axis = 0; axis < index.size(); ++axis) {
    const auto* given = std::get_if<std::int64_t>(&index[axis]);
    const std::int64_t extent = layout.shape[axis];
    if (given == nullptr || *given < -extent || *given >= extent) return std::nullopt;
    position += (*given < 0 ? *given + extent : *given) * layout.strides[axis];
  }
  return position;
}

}  // namespace

std::optional<Array> scalar_op(Op op, std::span<const Operand> operands) {
  const Rule rule = info(op).rule;
  if (op == Op::pow || rule == Rule::selection) return std::nullopt;
  const EngineLock lock;
  std::array<Single, 3> singles;
  std::optional<Device> home;
  bool has_array = false;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const Array* array = operands[i].array();
    if (array == nullptr) continue;
    const Node& node = Handle::node(*array);
    if (!is_at_hand(node) || (rule == Rule::comparison && node.dtype == DType::uint64)) return std::nullopt;
    singles[i] = {element_at(node, Handle::layout(*array).offset), node.dtype};
    if (node.home) home = node.home;
    has_array = true;
  }
  if (!has_array) return std::nullopt;
  const auto [operand, result] = signature(op, operands);
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (operands[i].array() != nullptr) continue;
    if (rule == Rule::comparison && range_side(operands[i].scalar(), operand) != 0) return std::nullopt;
    singles[i] = {encode(operands[i].scalar(), operand, info(op).name), operand};
  }
  return scalar_result(compute_single(Formula::map(op, operand), result, {singles.data(), operands.size()}), result,
                       home);
}

std::optional<Array> get_element(const Array& x, std::span<const Index> index) {
  const std::optional<std::int64_t> position = position_of(Handle::layout(x), index);
  if (!position) return std::nullopt;
  const EngineLock lock;
  const Node& node = Handle::node(x);
  if (!is_at_hand(node)) return std::nullopt;
  return scalar_result(element_at(node, *position), node.dtype, node.home);
}

bool set_element(const Array& x, std::span<const Index> index, const Operand& value) {
  const std::optional<std::int64_t> position = position_of(Handle::layout(x), index);
  const Array* given = value.array();
  if (!position || !Handle::writable(x) || (given != nullptr && (given->ndim() > 0 || given->dtype() != x.dtype())))
    return false;
  const EngineLock lock;
  const Node& node = Handle::node(x);
  if (!node.is_data() || !is_at_hand(node) || !node.is_exclusive() ||
      (given != nullptr && !is_at_hand(Handle::node(*given))))
    return false;
  const Element element = given != nullptr ? element_at(Handle::node(*given), Handle::layout(*given).offset)
                                           : encode(value.scalar(), node.dtype, "assign");
  copy_element(node.buffer.data() + *position * itemsize(node.dtype), element.bytes.data(), node.dtype);
  return true;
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
  return scalar_result(product, dtype, std::nullopt);
}

}  // namespace fusible::detail
