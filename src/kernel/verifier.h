#pragma once

#include "kernel/kernel.h"

namespace fusible::detail {

/// Checks the IR's rules, so that a fault in lowering or scheduling is an InternalError and not a wrong number.
void verify(const Body& body);
void verify(const Kernel& kernel);

}  // namespace fusible::detail
