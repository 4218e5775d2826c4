#include "runtime/write.h"

#include "core/claim.h"
#include "runtime/backlog.h"
#include "runtime/devices.h"
#include "runtime/evaluate.h"
#include "runtime/small/small.h"
#include "runtime/update.h"

namespace fusible::detail {
namespace {

constexpr std::int64_t cheap_copy_bytes = 4096;  // copying this much takes less time than finding a plan
constexpr std::int64_t smallest_filled_bytes = 2 << 20;
constexpr std::int64_t usual_readers = 16;
constexpr std::int64_t planning_bytes = 64 << 10;  // as much is copied in the time that one more reader is planned

// If the layout covers a whole node, in any order of axes, `value` with its axes in that order.
NodeRef as_whole(const Layout& layout, const Node& node, NodeRef& value) {
  if (count(layout.shape) != count(node.shape) || node.is_shared()) return {};
  if (is_contiguous(layout)) return std::move(value);
  const Dims axes = axes_by_stride(layout);
  if (!is_contiguous(permute(layout, axes))) return {};
  const Array turned = Handle::make(std::move(value), permute(dense(layout.shape), axes));
  return record_cast(turned, turned.dtype(), turned.shape());
}

void copy_buffer(Cell& cell) {
  const Array whole = Handle::make(NodeRef(cell.node.get()));
  const Node& node = Handle::node(whole);
  NodeRef copy =
      is_host(node.buffer.device()) && node.bytes() > cheap_copy_bytes
          ? copy_on_host(whole)
          : Node::data(copied(node.buffer, 0, node.bytes(), node.buffer.device()), node.dtype, node.shape);
  copy->home = node.home;
  cell.node = std::move(copy);
}

// Computes the cell's node, and returns whether that leaves it exclusive. Others that hold a constant need no
// buffer, so they keep it as it is.
bool compute_alone(Cell& cell, Device device) {
  do {  // a signal handler may give the cell another node
    if (const Node& node = *cell.node; node.formula.kind == NodeKind::constant && !node.is_exclusive()) {
      NodeRef own = Node::constant(node.value, node.dtype, node.shape);
      own->home = node.home;
      cell.node = std::move(own);
    }
    compute_on(*cell.node, device);
  } while (!cell.node->is_data());
  cell.node->packings = nullptr;
  return cell.node->is_exclusive();
}

// The cell holds the only handle on its node. A reader on another device may take the buffer there, and other
// threads may add readers meanwhile.
void compute_readers(Cell& cell, const Node* spared, Device device) {
  evaluate({.roots = holders(std::array{cell.node.get()}, spared), .cause = "an operand was overwritten"});
  if (compute_alone(cell, device)) return;
  if (cell.node->handle_count() > 1 || !holders(std::array{cell.node.get()}, spared).empty()) copy_buffer(cell);
}

bool are_readers_less_work(Node& node, const Node* spared) {
  if (node.handle_count() > 1) return false;
  const std::vector<Node*> readers = holders(std::array{&node}, spared);
  std::int64_t budget = node.bytes() > cheap_copy_bytes ? node.bytes() : 0;
  budget -= std::max<std::int64_t>(std::ssize(readers) - usual_readers, 0) * planning_bytes;
  for (const Node* reader : readers) budget = std::max<std::int64_t>(budget - reader->bytes(), -1);
  return budget >= 0;
}

// A copy and computing the readers both part a cell from its readers. If one does not fit in memory, the other may.
void copy_or_compute_readers(Cell& cell, const Node* spared, Device device) {
  try {
    return copy_buffer(cell);
  } catch (const MemoryError&) {
    if (cell.node->handle_count() > 1) throw;
  }
  compute_readers(cell, spared, device);
}

// Zeros would get fresh pages. If most of them are about to be written, filling a cached buffer is faster than
// faulting those in, and a copy of a constant is computed in that way.
void prefer_filling(Cell& cell, const Layout& written) {
  Node& node = *cell.node;
  if (node.formula.kind != NodeKind::constant || node.bytes() < smallest_filled_bytes ||
      2 * count(written.shape) < count(node.shape))
    return;
  NodeRef copy = Node::make(Formula::cast(node.dtype), node.dtype, node.shape);
  copy->connect(node, nullptr);
  cell.node = std::move(copy);
}

Element load_computed(Node& node, std::int64_t position) {
  const NodeRef held(&node);
  evaluate(node);
  const std::int64_t size = itemsize(node.dtype);
  const Device device = node.buffer.device();
  Element element;
  Backend::of(device).copy(Device(), element.bytes.data(), device, node.buffer.data() + position * size, size);
  return element;
}

}  // namespace

void prepare_for_write(Cell& cell, Device device, const Node* spared) {
  if (compute_alone(cell, device)) return;
  if (!are_readers_less_work(*cell.node, spared)) return copy_or_compute_readers(cell, spared, device);
  try {
    compute_readers(cell, spared, device);
  } catch (const MemoryError&) {
    if (!compute_alone(cell, device)) copy_buffer(cell);
  }
}

void take_buffer(Cell& cell) {
  const Claim claim(&cell);
  const Device device = device_of(*cell.node);
  if (!compute_alone(cell, device)) copy_or_compute_readers(cell, nullptr, device);
}

void write(const Array& target, NodeRef value) {
  Cell& cell = Handle::cell(target);
  const Layout& layout = Handle::layout(target);
  const std::optional<Device> home = cell.node->home ? cell.node->home : value->home;
  if (NodeRef whole = as_whole(layout, *cell.node, value); whole.get() != nullptr) {
    whole->home = home;
    cell.node = std::move(whole);
    return;
  }
  if (postpone_write(target, *value)) {
    value = {};
    return limit_backlog(*NodeRef(cell.node.get()));
  }
  const Device device = home && !cell.node->is_shared() ? *home : device_of(*cell.node);
  if (home && *home != device) fail_mixed_devices("assign", device, *home);
  prefer_filling(cell, layout);
  // A value that was computed beside the target is copied in by another turn.
  Request request{.roots = {}, .target = &layout, .cause = "part of an array was written"};
  for (bool is_first = true;; is_first = false) {
    prepare_for_write(cell, device, reads_harmlessly(*value, *cell.node, layout) ? value.get() : nullptr);
    cell.node->home = home;
    if (is_small(count(layout.shape)) && is_at_hand(*value)) {
      const Array values = Handle::make(NodeRef(value.get()), dense(layout.shape));
      if (write_small(*cell.node, layout, {&values})) return;
    }
    if (value->is_data()) {
      NodeRef copy = Node::make(Formula::cast(value->dtype), value->dtype, value->shape);
      copy->connect(*value, nullptr);
      value = std::move(copy);
      request.spare_inputs = !is_first;
    }
    value->home = device;
    Node* const root = value.get();
    request.roots = {&root, 1};
    try {
      if (evaluate_into(request, target)) return;
    } catch (
        const MemoryError&) {  // on the host that changes nothing, so it is tried with all that can be done without
      if (std::exchange(request.frugal, true) || !is_host(device)) throw;
      compute_small_holders();
    }
  }
}

Element read_element(const Array& array) {
  Node& node = Handle::node(array);
  if (node.formula.kind == NodeKind::constant) return node.value;
  try {
    return load_computed(node, Handle::layout(array).offset);
  } catch (const MemoryError&) {  // the one element may fit where the whole does not
    return load_computed(*record_cast(array, array.dtype(), array.shape()), 0);
  }
}

// The array is stored first, so that a loop over its elements does not compute it again for each.
NodeRef element_of(const Array& array) {
  const NodeRef node(&Handle::node(array));
  NodeRef element;
  if (node->formula.kind == NodeKind::constant || is_on_host(*node)) {
    element = Node::constant(read_element(array), array.dtype(), {});
  } else {
    evaluate(*node);
    if (DryRun::is_active()) return record_cast(array, array.dtype(), {});
    const std::int64_t size = itemsize(array.dtype());  // a copy does not keep the whole array alive
    element = Node::data(copied(node->buffer, Handle::layout(array).offset * size, size, node->buffer.device()),
                         array.dtype(), {});
  }
  element->home = node->home;
  return element;
}

}  // namespace fusible::detail
