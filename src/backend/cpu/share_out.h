#pragma once

#include "backend/cpu/threads.h"
#include "core/float_mode.h"

namespace fusible::detail::cpu {

/// Calls `task(begin, end)` on ranges that cover [0, count), on several threads if that many cycles repay it.
template <class Task>
void share_out(std::int64_t count, std::int64_t cycles, const Task& task) {
  const StandardFloatMode mode;
  if (cycles < parallel_threshold) return task(std::int64_t{0}, count);
  parallel_for(count, [&](int /*worker*/, std::int64_t begin, std::int64_t end) { task(begin, end); });
}

}  // namespace fusible::detail::cpu
