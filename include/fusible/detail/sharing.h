#pragma once

#include <memory>

#include "fusible/memory.h"

// For Fusible's own Python binding, and no part of the API.
namespace fusible::detail {

/// Whether code outside Fusible can write to the elements.
bool is_shared(const Array& x);

/// As `share`, for as long as the elements live. It is for code that keeps only their address.
void share_for_life(const Array& x);

/// The owner that `borrow` was given, while other code can reach that memory.
std::shared_ptr<void> lender_of(const Array& x);

/// `x`, with shared memory taken as unchanging, so that ops on it fuse. They must be computed while `x` lives, and
/// before anything can write to it.
Array lent(const Array& x);

/// A read-only array over `memory`, which is taken as unchanging in the same way.
Array lend(const Memory& memory);

bool are_views_of_one_array(const Array& a, const Array& b);

/// Changes this handle alone. Nothing checks that the memory may be written.
void set_writable(Array& x, bool writable);

}  // namespace fusible::detail
