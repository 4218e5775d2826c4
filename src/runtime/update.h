#pragma once

#include "runtime/cell.h"

// A write to part of an array that is left pending, as an update node. The caller holds the engine lock, and a
// claim on the cell.
namespace fusible::detail {

/// Whether `value` reads `base` only where a write cannot matter: at the element that it is about to write, or at
/// one that is not written. That goes for all the pending work behind it, up to the nodes that have handles.
bool reads_harmlessly(const Node& value, const Node& base, const Layout& written);

/// Whether a write to this part of a node would be that of a boundary condition, between two sweeps.
bool follows_sweep(const Node& node, const Layout& part);

/// Whether a write to this part of a node may be left pending. In a dry run it then is.
bool may_postpone(const Node& node, const Layout& part);

/// Records a write, as `write` takes it, if it gains from waiting. If not, nothing has changed.
bool postpone_write(const Array& target, Node& value);

}  // namespace fusible::detail
