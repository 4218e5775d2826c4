#include "runtime/record.h"

#include "runtime/backlog.h"
#include "runtime/evaluate.h"

namespace fusible::detail {
namespace {

// Outside code may write to shared memory at any time, so a node that reads it cannot be left pending.
NodeRef settle(NodeRef node) {
  bool reads_shared = false;
  for (const Edge& edge : node->inputs()) reads_shared |= edge.input->is_shared();
  if (reads_shared) {
    evaluate(*node);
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

NodeRef record_elementwise(const Formula& formula, DType dtype, const Shape& shape, std::span<const Input> inputs) {
  const std::int64_t size = count(shape);
  if (size == 0) return Node::constant({}, dtype, shape);
  NodeRef node = Node::make(formula, dtype, shape);
  for (const auto& [array, value, value_dtype] : inputs) {
    if (array == nullptr) {
      node->connect(*Node::constant(value, value_dtype, {}), nullptr);
    } else if (Handle::node(*array).is_shared() && 2 * array->size() <= size) {
      // Copying a small shared operand is cheaper than storing the large result, and lets that fuse.
      connect(*node, Handle::make(record_cast(*array, array->dtype(), array->shape())));
    } else {
      connect(*node, *array);
    }
  }
  return settle(std::move(node));
}

NodeRef record_cast(const Array& x, DType dtype, const Shape& shape) {
  return record_elementwise(Formula::cast(dtype), dtype, shape, std::array{Input{&x}});
}

NodeRef record_whole(const Formula& formula, DType dtype, const Shape& shape, std::span<const Array> inputs) {
  NodeRef node = Node::make(formula, dtype, shape);
  for (const Array& input : inputs)
    node->connect(Handle::node(input), std::make_unique<Layout>(Handle::layout(input)));
  return settle(std::move(node));
}

}  // namespace fusible::detail
