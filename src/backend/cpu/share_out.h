#pragma once

#include "backend/cpu/threads.h"
#include "core/float_mode.h"

namespace fusible::detail::cpu {

/// Calls `task(worker, begin, end)` on ranges that cover [0, count), on several threads if that many cycles repay
/// it.
template <class Task>
void share_among_workers(std::int64_t count, double cycles, const Task& task) {
  const StandardFloatMode mode;
  cycles < parallel_threshold ? task(0, 0, count) : parallel_for(count, task);
}

/// Likewise `task(begin, end)`.
template <class Task>
void share_out(std::int64_t count, std::int64_t cycles, const Task& task) {
  share_among_workers(count, static_cast<double>(cycles),
                      [&](int /*worker*/, std::int64_t begin, std::int64_t end) { task(begin, end); });
}

/// Likewise `task(worker, i)` for each i.
template <class Task>
void share_each(std::int64_t count, double cycles, const Task& task) {
  share_among_workers(count, cycles, [&](int worker, std::int64_t begin, std::int64_t end) {
    for (std::int64_t i = begin; i < end; ++i) task(worker, i);
  });
}

}  // namespace fusible::detail::cpu
