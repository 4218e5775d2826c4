#pragma once

#include "runtime/cell.h"

// Changes what a cell holds, without changing any result that is pending. The caller holds the engine lock,
// and to write, a claim on the cell.
namespace fusible::detail {

/// Writes `value`, which is not a pending reduction or product, through `target`.
/// It has the shape and dtype of the target, and nothing else can reach it.
void write(const Array& target, NodeRef value);

/// Computes the cell's node on `device`, and parts it from its readers by whichever way is less work.
void prepare_for_write(Cell& cell, Device device, const Node* spared = nullptr);

/// The one element of `array`, with no plan if it is computed.
Element read_element(const Array& array);

/// A new 0-d node with the one element of `array`. It does not wait for a GPU.
NodeRef element_of(const Array& array);

/// Computes the cell's node, and gives the cell a buffer that may be changed. Pending readers keep the old one.
void take_buffer(Cell& cell);

}  // namespace fusible::detail
