#pragma once

#include "kernel/body.h"

namespace fusible::detail::cpu {

/// Rewrites calls of `sin` and `cos` as primitives, with a rare call for huge arguments. Every CPU back end runs
/// the result. They stay calls in a kernel, since other devices have no cheap way to skip one.
Body expand_circular(const Body& body);

}  // namespace fusible::detail::cpu
