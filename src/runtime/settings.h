#pragma once

#include "backend/backend.h"

namespace fusible::detail {

/// The settings, first read from the environment. The engine lock guards them. Throws ValueError for a bad
/// variable.
Settings& settings();

}  // namespace fusible::detail
