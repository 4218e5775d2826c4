#pragma once

#include "fusible/runtime.h"

namespace fusible::detail {

/// The numbers that `stats` reports. The engine lock guards them.
inline Stats& counters() {
  static constinit Stats totals;
  return totals;
}

}  // namespace fusible::detail
