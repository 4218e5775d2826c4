#pragma once

#include <cstddef>
#include <cstdint>

// The thread pool, and scratch memory for each of its workers. The engine lock guards both.
namespace fusible::detail::cpu {

/// Estimated cycles of work below which waking other threads costs more than it saves.
inline constexpr std::int64_t parallel_threshold = 30'000;

/// Makes the pool this large and gives each worker this much scratch, so that running cannot fail.
/// Returns `shared_bytes` more, which belong to no worker. Throws MemoryError.
std::byte* reserve_workers(int threads, std::int64_t scratch_bytes, std::int64_t shared_bytes);

int worker_count();

/// A worker's scratch memory, aligned to a cache line. Outside `parallel_for`, the calling thread may use worker
/// 0's.
std::byte* worker_scratch(int worker);

using RangeTask = void (*)(const void* context, int worker, std::int64_t begin, std::int64_t end);
void run_in_parallel(std::int64_t count, RangeTask task, const void* context);

/// Calls `task(worker, begin, end)` on ranges that together cover [0, count). It must not throw or nest.
template <class Task>
void parallel_for(std::int64_t count, const Task& task) {
  const RangeTask call = [](const void* context, int worker, std::int64_t begin, std::int64_t end) {
    (*static_cast<const Task*>(context))(worker, begin, end);
  };
  run_in_parallel(count, call, &task);
}

}  // namespace fusible::detail::cpu
