#include "runtime/record.h"

#include "runtime/backlog.h"
#include "runtime/evaluate.h"
#include "runtime/profiler.h"
#include "runtime/small/small.h"

namespace fusible::detail {
namespace {

constexpr std::int64_t smallest_large_constant = 1 << 17;  // elements

// Outside code may write to shared memory at any time, so a node that reads it cannot be left pending.
NodeRef settle(NodeRef node) {
  if (is_profiling) node->source = current_source();
  bool reads_shared = false;
  for (const Edge& edge : node->inputs()) reads_shared |= edge.input->is_shared();
  if (reads_shared) {
    evaluate({.roots = std::array{node.get()}, .cause = "an operand is shared memory"});
  } else {
    limit_backlog(*node);
  }
  return node;
}

void connect(Node& node, const Array& array) {
  Node& input = Handle::node(array);
  const Layout& layout = Handle::layout(array);
  const bool is_whole = layout.shape == node.shape && input.shape == node.shape && is_contiguous(layout);
  const bool needs_view = !is_whole && input.formula.kind != NodeKind::constant;
  node.connect(input, needs_view ? std::make_unique<Layout>(broadcast(layout, node.shape)) : nullptr);
}

}  // namespace

bool is_worth_copying(const Array& operand, std::int64_t result_size) {
  return Handle::node(operand).is_shared() && 2 * operand.size() <= result_size;
}

NodeRef record_elementwise(const Formula& formula, DType dtype, const Shape& shape, std::span<const Input> inputs) {
  const std::int64_t size = count(shape);
  if (size == 0) return Node::constant({}, dtype, shape);
  if (NodeRef computed = map_small(formula, dtype, shape, inputs); computed.get() != nullptr) return computed;
  // A copy may let other threads in, who must not find a node that lacks some inputs.
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Array* array = inputs[i].array;
    if (array == nullptr || !is_worth_copying(*array, size)) continue;
    const Array copy = Handle::make(record_cast(*array, array->dtype(), array->shape()));
    std::array<Input, 3> others;
    std::ranges::copy(inputs, others.begin());
    others[i].array = &copy;
    return record_elementwise(formula, dtype, shape, {others.data(), inputs.size()});
  }
  NodeRef node = Node::make(formula, dtype, shape);
  for (const auto& [array, value, value_dtype] : inputs) {
    if (array == nullptr) {
      node->connect(*Node::constant(value, value_dtype, {}), nullptr);
    } else {
      connect(*node, *array);
    }
  }
  return settle(std::move(node));
}

// A copy of a constant is one too, so that large zeros take no memory in whichever order they are laid out.
NodeRef record_cast(const Array& x, DType dtype, const Shape& shape) {
  const Node& source = Handle::node(x);
  if (source.formula.kind == NodeKind::constant && source.dtype == dtype &&
      count(shape) >= smallest_large_constant) {
    NodeRef copy = Node::constant(source.value, dtype, shape);
    copy->home = source.home;
    return copy;
  }
  return record_elementwise(Formula::cast(dtype), dtype, shape, std::array{Input{&x}});
}

NodeRef record_whole(const Formula& formula, DType dtype, const Shape& shape, std::span<const Array> inputs) {
  if (NodeRef computed = whole_small(formula, dtype, shape, inputs); computed.get() != nullptr) return computed;
  NodeRef node = Node::make(formula, dtype, shape);
  for (const Array& input : inputs)
    node->connect(Handle::node(input), std::make_unique<Layout>(Handle::layout(input)));
  return settle(std::move(node));
}

}  // namespace fusible::detail
