#pragma once

#include "core/claim.h"
#include "runtime/cell.h"
#include "runtime/devices.h"

// Work on single elements whose values are at hand, which takes no plan. The caller holds the engine lock.
namespace fusible::detail {

struct Single {
  Element value;
  DType dtype;
};

/// Whether a node is on the CPU, and is a constant, or is computed and not being written.
inline bool is_at_hand(const Node& node) {
  const bool is_known = node.is_data() ? node.buffer.data() != nullptr && node.buffer.memory() == nullptr
                                       : node.formula.kind == NodeKind::constant;
  return is_known && is_on_host(node) && !Claim::is_taken(&node);
}

/// The element at this position of such a node.
inline Element element_at(const Node& node, std::int64_t position) {
  if (!node.is_data()) return node.value;
  return load_element(node.buffer.data() + position * itemsize(node.dtype), node.dtype);
}

/// One element of an elementwise node. It runs the code that a kernel would, so it has the same bits.
Element compute_single(const Formula& formula, DType dtype, std::span<const Single> inputs);

}  // namespace fusible::detail
