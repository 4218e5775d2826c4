#include "backend/cpu/threads.h"

#include <pthread.h>

#include <cstdlib>
#include <utility>

#include "backend/cpu/pool.h"
#include "core/block_cache.h"
#include "core/fail.h"
#include "core/float_mode.h"
#include "core/layout.h"

namespace fusible::detail::cpu {
namespace {

constexpr std::int64_t page = 4096;

constinit Workers workers;

// A child has none of the parent's threads, so its pool is abandoned and a new one is started when needed.
[[maybe_unused]] const int fork_handler = pthread_atfork(nullptr, nullptr, [] { workers.pool = nullptr; });

}  // namespace

std::byte* reserve_workers(int threads, std::int64_t scratch_bytes, std::int64_t shared_bytes) {
  const std::int64_t each = round_up(scratch_bytes, page);
  const std::int64_t total = each * threads + round_up(shared_bytes, page);
  if (total > workers.scratch_total) {
    void* memory = std::aligned_alloc(page, total);
    if (memory == nullptr) {
      block_cache().clear();
      memory = std::aligned_alloc(page, total);
    }
    if (memory == nullptr) fail<MemoryError>("cannot allocate {} bytes of scratch memory", total);
    std::free(std::exchange(workers.scratch, static_cast<std::byte*>(memory)));
    workers.scratch_total = total;
  }
  workers.scratch_each = each;
  if (threads != workers.count) delete std::exchange(workers.pool, nullptr);
  workers.count = threads;
  return worker_scratch(threads);
}

int worker_count() { return workers.count; }

std::byte* worker_scratch(int worker) { return workers.scratch + worker * workers.scratch_each; }

void run_in_parallel(std::int64_t count, RangeTask task, const void* context, int most_workers) {
  const StandardFloatMode mode;
  if (workers.count == 1 || count == 1) return task(context, 0, 0, count);
  if (workers.pool == nullptr) workers.pool = new Pool(workers.count);
  workers.pool->run(count, task, context, most_workers);
}

WorkersAside::WorkersAside(const std::atomic<int>& parked) noexcept {
  if (workers.pool != nullptr) workers.pool->hold(parked);
  std::swap(workers, kept_);
}

WorkersAside::~WorkersAside() {
  delete workers.pool;
  std::free(workers.scratch);
  workers = kept_;
  if (workers.pool != nullptr) workers.pool->let_go();
}

}  // namespace fusible::detail::cpu
