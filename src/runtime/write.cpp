#include "runtime/write.h"

#include <cstring>

#include <numeric>
#include "backend/cuda/gpu.h"
#include "runtime/devices.h"
#include "runtime/evaluate.h"
#include "runtime/record.h"

namespace fusible::detail {
namespace {

constexpr std::int64_t cheap_copy_bytes = 4096;  // copying this much takes less time than finding a plan

// If the layout covers a whole node, in any order of axes, `value` with its axes in that order.
NodeRef as_whole(const Layout& layout, const Node& node, NodeRef& value) {
  if (count(layout.shape) != count(node.shape) || node.is_shared()) return {};
  if (is_contiguous(layout)) return std::move(value);
  const Dims axes = axes_by_stride(layout);
  if (!is_contiguous(permute(layout, axes))) return {};
  const Array turned = Handle::make(std::move(value), permute(dense(layout.shape), axes));
  return record_cast(turned, turned.dtype(), turned.shape());
}

bool same_elements(const Layout& a, const Layout& b) {
  for (std::size_t axis = 0; axis < a.shape.size(); ++axis) {
    if (a.shape[axis] > 1 && a.strides[axis] != b.strides[axis]) return false;
  }
  return a.offset == b.offset;
}

// Two columns of a matrix span the same range, but no sum of their steps leads from one to the other.
bool may_overlap(const Layout& a, const Layout& b) {
  const Span first = span_of(a);
  const Span second = span_of(b);
  if (first.first > second.last || second.first > first.last) return false;
  std::int64_t step = 0;
  for (const Layout* layout : {&a, &b}) {
    for (std::size_t axis = 0; axis < layout->shape.size(); ++axis) {
      if (layout->shape[axis] > 1) step = std::gcd(step, layout->strides[axis]);
    }
  }
  return step == 0 || (a.offset - b.offset) % step == 0;
}

// Whether the value's own op reads the target only where that cannot matter: at the element that it is about to
// write, or at one that is not written.
bool reads_harmlessly(const Node& value, const Node& base, const Layout& written) {
  for (const Edge& edge : value.inputs()) {
    if (edge.input != &base) continue;
    if (!edge.view) return false;
    if (!same_elements(*edge.view, written) && may_overlap(*edge.view, written)) return false;
  }
  return true;
}

void take_buffer(Cell& cell, Device device) {
  Node& node = *cell.node;
  compute_on(node, device);
  if (node.is_exclusive()) return;
  NodeRef copy = Node::data(copied(node.buffer, 0, node.bytes(), node.buffer.memory()), node.dtype, node.shape);
  copy->home = node.home;
  cell.node = std::move(copy);
}

// As `take_buffer`, but pending readers are computed now if that is less work than a copy. `spared` may go on
// reading.
void prepare_for_write(Cell& cell, const Node* spared, Device device) {
  Node& node = *cell.node;
  compute_on(node, device);
  if (node.is_exclusive()) return;
  if (node.handle_count() == 1) {
    const std::vector<Node*> readers = holders(std::array{&node}, spared);
    std::int64_t budget = node.bytes() > cheap_copy_bytes ? node.bytes() : 0;
    for (const Node* reader : readers) budget = std::max<std::int64_t>(budget - reader->bytes(), -1);
    if (budget >= 0) {
      evaluate({.roots = readers, .cause = "an operand was overwritten"});
      return compute_on(node, device);  // a reader on another device may have taken the buffer there
    }
  }
  take_buffer(cell, device);
}

}  // namespace

void take_buffer(Cell& cell) { take_buffer(cell, device_of(*cell.node)); }

void write(const Array& target, NodeRef value) {
  Cell& cell = Handle::cell(target);
  const Layout& layout = Handle::layout(target);
  const std::optional<Device> home = cell.node->home ? cell.node->home : value->home;
  if (NodeRef whole = as_whole(layout, *cell.node, value); whole.get() != nullptr) {
    whole->home = home;
    cell.node = std::move(whole);
    return;
  }
  const Device device = home && !cell.node->is_shared() ? *home : device_of(*cell.node);
  if (home && *home != device) fail_mixed_devices("assign", device, *home);
  prepare_for_write(cell, reads_harmlessly(*value, *cell.node, layout) ? value.get() : nullptr, device);
  cell.node->home = home;
  if (value->is_data()) {
    NodeRef copy = Node::make(Formula::cast(value->dtype), value->dtype, value->shape);
    copy->connect(*value, nullptr);
    value = std::move(copy);
  }
  value->home = device;
  evaluate({.roots = std::array{value.get()}, .target = &layout, .cause = "part of an array was written"},
           Handle::data(target));
}

void write_element(const Array& target, const Element& value) {
  if (device_of(Handle::node(target)).gpu())
    return write(target, Node::constant(value, target.dtype(), target.shape()));
  prepare_for_write(Handle::cell(target), nullptr, Device());
  std::memcpy(Handle::data(target), value.bytes.data(), itemsize(target.dtype()));
}

Element read_element(const Array& array) {
  Node& node = Handle::node(array);
  if (node.formula.kind == NodeKind::constant) return node.value;
  evaluate(node);
  if (node.buffer.memory() == nullptr) return load_element(Handle::data(array), array.dtype());
  Element element;
  cuda::download(node.buffer.device(), element.bytes.data(), Handle::data(array), itemsize(array.dtype()));
  return element;
}

// The array is stored first, so that a loop over its elements does not compute it again for each.
NodeRef element_of(const Array& array) {
  Node& node = Handle::node(array);
  if (node.formula.kind != NodeKind::constant && device_of(node).gpu()) {
    evaluate(node);
    return record_cast(array, array.dtype(), {});
  }
  NodeRef element = Node::constant(read_element(array), array.dtype(), {});
  element->home = node.home;
  return element;
}

}  // namespace fusible::detail
