#pragma once

#include "fusible/op.h"
#include "kernel/kernel.h"

namespace fusible::detail {

enum class NodeKind : std::uint8_t {
  data,          ///< computed, and held in a buffer
  constant,      ///< one value everywhere
  position,      ///< 0, 1, 2, ...
  cast,          ///< its input; with an unchanged dtype, a copy
  map,           ///< a row of the op table
  power,         ///< its input to a small whole power, by multiplying
  half_power,    ///< its input ** 0.5
  make_complex,  ///< its two inputs as real and imaginary parts
  gather,        ///< the elements of its second input, a table, at the positions in its first
  concat,        ///< its inputs, one after another along an axis
  reduce,
  matmul,
  update,  ///< its first input, with its second in place of the part that the first edge's view names
};

/// The code of an update: how its inputs may be computed.
enum class Updating : std::uint8_t {
  most,       ///< it replaces most elements, so the others may be computed where they are needed
  part,       ///< its first input is stored, and then overwritten if it can be
  from_copy,  ///< likewise, and the new values are stored first, since they read what they overwrite
};

/// What a node computes from its inputs. It is one word, which goes into a plan's key as it is.
struct Formula {
  NodeKind kind = NodeKind::data;
  std::uint8_t code = 0;  ///< the Op, the Reduction, the exponent, the axis, the Updating, or 1 for `x @ x.T`
  DType operand = DType::boolean;  ///< the inputs are cast to this first, apart from a condition
  bool laned = false;              ///< whether a reduction has lanes
  std::uint32_t axes = 0;          ///< a bit for each reduced axis

  static Formula cast(DType to) { return packed(NodeKind::cast, 0, to); }
  static Formula map(Op op, DType operand) { return packed(NodeKind::map, static_cast<std::uint8_t>(op), operand); }

  /// It is written as one word, since reading one that was written in pieces stalls.
  static Formula packed(NodeKind kind, std::uint64_t code, DType operand) {
    return std::bit_cast<Formula>(static_cast<std::uint64_t>(kind) | code << 8 |
                                  static_cast<std::uint64_t>(operand) << 16);
  }

  Op op() const { return static_cast<Op>(code); }
  Reduction reduction() const { return static_cast<Reduction>(code); }
  Updating updating() const { return static_cast<Updating>(code); }
  bool reduces(std::size_t axis) const { return (axes >> axis & 1U) != 0; }

  /// Whether each element comes from the same element of each input.
  bool is_elementwise() const { return kind >= NodeKind::cast && kind <= NodeKind::make_complex; }

  /// Whether a pass that reads it can compute it on the way.
  bool is_fusible() const { return kind >= NodeKind::cast && kind <= NodeKind::concat; }
  bool is_update() const { return kind == NodeKind::update; }
  /// Whether it is a reduction, a matrix product or an update, which is always stored.
  bool is_whole() const { return kind == NodeKind::reduce || kind == NodeKind::matmul || is_update(); }

  /// Whether this input must be in memory.
  bool needs_stored(std::size_t input) const {
    if (is_update()) return updating() == Updating::from_copy || (updating() == Updating::part && input == 0);
    return kind == NodeKind::matmul || (kind == NodeKind::gather && input == 1);
  }
  /// Whether the elements can be had from nothing, in any order.
  bool is_generated() const { return kind == NodeKind::constant || kind == NodeKind::position; }

  friend bool operator==(const Formula&, const Formula&) = default;
};

static_assert(sizeof(Formula) == sizeof(std::int64_t));

/// What `explain` calls it.
std::string_view name(const Formula& formula);

/// The rough time of one element, in additions.
int cost(const Formula& formula);

}  // namespace fusible::detail
