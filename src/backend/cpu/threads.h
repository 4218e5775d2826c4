#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <limits>
#include <memory>

// The thread pool, and scratch memory for each worker of a run.
namespace fusible::detail::cpu {

/// Estimated cycles of work below which waking other threads costs more than it saves.
inline constexpr std::int64_t parallel_threshold = 30'000;

class Pool;

/// What one run has: a share in the pool, and scratch memory, which it keeps for the next. Both calls need the
/// engine lock. Between them, the functions below use these workers, and need no lock.
class Workers {
 public:
  /// Gives each worker this much scratch, so that running cannot fail. Returns `shared_bytes` more, which belong to
  /// no worker. Throws MemoryError.
  std::byte* reserve(int threads, std::int64_t scratch_bytes, std::int64_t shared_bytes);
  void release() noexcept;

  static inline constinit thread_local const Workers* current = nullptr;

  Pool* pool = nullptr;
  std::unique_ptr<std::byte, void (*)(void*)> scratch{nullptr, std::free};
  std::int64_t scratch_each = 0;

 private:
  std::int64_t scratch_total_ = 0;
  const Workers* outer_ = nullptr;  // those of the run that a signal handler has interrupted
};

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

/// `memcpy`, on several threads if that repays it.
void copy_bytes(std::byte* to, const std::byte* from, std::int64_t bytes);

}  // namespace fusible::detail::cpu
