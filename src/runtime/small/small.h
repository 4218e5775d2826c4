#pragma once

#include <atomic>

#include "core/claim.h"
#include "fusible/detail/elements.h"
#include "runtime/devices.h"
#include "runtime/record.h"

// The small tier. An op on a few elements that are at hand runs at once, since recording and planning it would take
// longer than fusion could save. It runs the code that a plan would, so it gives the same bits.
//
// Each function declines what it cannot take, and the op is then recorded. None lets go of the engine lock, which
// the caller holds.
namespace fusible::detail {

/// Arithmetic has a lower bound. Beyond it, a chain of ops gains more from fusion than a lone op loses to its plan.
inline constexpr std::int64_t most_mapped_elements = 1280;

/// While one lives, only single elements are small. It needs no lock.
class NothingSmall : Immovable {
 public:
  NothingSmall() { alive += 1; }
  ~NothingSmall() { alive -= 1; }

  static inline constinit std::atomic<int> alive = 0;
};

inline bool is_small(std::int64_t elements) {
  return elements <= most_small_elements && NothingSmall::alive.load(std::memory_order_relaxed) == 0;
}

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

/// Whether a node is at hand and has a buffer. A small one that is generated gets that here.
bool store_small(Node& node);

/// The value of an elementwise node whose inputs are at hand, and each have one value.
Element compute_single(const Formula& formula, DType dtype, std::span<const Input> inputs);

/// Makes `result`, a constant, that value, if the inputs are at hand.
bool map_single(const Formula& formula, DType dtype, std::span<const Input> inputs, Node& result);

/// What `record_elementwise` and `record_whole` give, computed, or null.
NodeRef map_small(const Formula& formula, DType dtype, const Shape& shape, std::span<const Input> inputs);
NodeRef whole_small(const Formula& formula, DType dtype, const Shape& shape, std::span<const Array> inputs);

/// `x[index]` of a vector, for integers or a mask, or null. An index that is out of range is declined.
NodeRef take_small(const Array& x, const Array& index);

/// Where a mask of one axis is true, or null.
NodeRef positions_small(const Array& mask);

/// `x[index] = value` likewise, for an index of one axis, and a vector that nothing else reads.
bool put_small(const Array& x, const Array& index, const Input& value);

/// Writes to some elements of a node that nothing else reads. The value broadcasts to them, and may overlap them.
bool write_small(Node& target, const Layout& part, const Input& value);

}  // namespace fusible::detail
