#pragma once

#include "backend/cpu/program.h"
#include "backend/cpu/sweep/wavefront.h"

// What a kernel moves through the memory system, and how to move it quickly.
namespace fusible::detail::cpu {

/// The least cycles that one thread needs to move a pass's data.
double moving_cycles(const Pass& pass);

/// How much of the caches a wave may fill on each of this many threads.
CacheShare cache_share(int threads);

/// The traffic for one pass of a kernel whose rows go through the passes `block` at a time.
Traffic choose_traffic(const Kernel& kernel, std::size_t index, std::int64_t block);

}  // namespace fusible::detail::cpu
