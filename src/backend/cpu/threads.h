#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <limits>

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
void run_in_parallel(std::int64_t count, RangeTask task, const void* context, int most_workers);

/// Calls `task(worker, begin, end)` on ranges that together cover [0, count). It must not throw or nest.
/// Only the first `most_workers` take part.
template <class Task>
void parallel_for(std::int64_t count, const Task& task, int most_workers = std::numeric_limits<int>::max()) {
  const RangeTask call = [](const void* context, int worker, std::int64_t begin, std::int64_t end) {
    (*static_cast<const Task*>(context))(worker, begin, end);
  };
  run_in_parallel(count, call, &task, most_workers);
}

class Pool;

/// The threads and their scratch memory.
struct Workers {
  Pool* pool = nullptr;  ///< started by the first work that is large enough, and left running at exit
  int count = 1;
  std::byte* scratch = nullptr;
  std::int64_t scratch_each = 0;
  std::int64_t scratch_total = 0;
};

/// While one lives, the workers keep their place in a kernel, and other work gets workers of its own.
class WorkersAside {
 public:
  /// Waits until `parked` counts every helper that is at work.
  explicit WorkersAside(const std::atomic<int>& parked) noexcept;
  WorkersAside(const WorkersAside&) = delete;
  WorkersAside& operator=(const WorkersAside&) = delete;
  ~WorkersAside();

 private:
  Workers kept_;
};

}  // namespace fusible::detail::cpu
