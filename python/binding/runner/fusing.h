#pragma once

#include "choice.h"

// A tree of deferred ops, computed through `fusible.numpy` on the memory of NumPy's arrays.
namespace fusible::python::runner {

/// The value, as NumPy's own array or scalar. It is null if Fusible refuses the tree.
nb::object fused(const Deferred& tree);

/// Computes the tree straight into an array of NumPy's, if that gives what NumPy would write there.
bool fuse_into(nb::handle target, const Deferred& tree, Casting casting);

}  // namespace fusible::python::runner
