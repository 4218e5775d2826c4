#pragma once

#include "ops/apply.h"

namespace fusible::detail {

/// Runs a `scan` op on ordinary arrays, with no transform about.
Arrays scan_directly(const Attributes& attributes, const Arrays& operands, std::int64_t length);

}  // namespace fusible::detail
