#pragma once

#include "runtime/cell.h"

// Work on single elements whose values are at hand, which takes no plan. The caller holds the engine lock.
namespace fusible::detail {

struct Single {
  Element value;
  DType dtype;
};

/// Whether a node is on the CPU, and is a constant or computed.
bool is_at_hand(const Node& node);

/// The element at this position of such a node.
inline Element element_at(const Node& node, std::int64_t position) {
  if (!node.is_data()) return node.value;
  Element element;
  const std::byte* address = node.buffer.data() + position * itemsize(node.dtype);
  copy_element(element.bytes.data(), address, node.dtype);
  return element;
}

/// One element of an elementwise node. It runs the code that a kernel would, so it has the same bits.
Element compute_single(const Formula& formula, DType dtype, std::span<const Single> inputs);

}  // namespace fusible::detail
