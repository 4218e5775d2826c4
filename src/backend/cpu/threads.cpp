#include "backend/cpu/threads.h"

#include <pthread.h>

#include <cstring>

#include "backend/cpu/pool.h"
#include "core/block_cache.h"
#include "core/fail.h"
#include "core/float_mode.h"
#include "core/layout.h"

namespace fusible::detail::cpu {
namespace {

constexpr std::int64_t page = 4096;

constinit Pool* newest_pool = nullptr;  // it counts as a user, and is left running at exit

// A child has none of the parent's threads, so its pool is abandoned and a new one is started when needed.
[[maybe_unused]] const int fork_handler = pthread_atfork(nullptr, nullptr, [] {
  if (newest_pool != nullptr) std::exchange(newest_pool, nullptr)->orphan();
});

void leave(Pool* pool) {
  if (pool != nullptr && --pool->users == 0) delete pool;
}

}  // namespace

std::byte* Workers::reserve(int threads, std::int64_t scratch_bytes, std::int64_t shared_bytes) {
  scratch_each = round_up(scratch_bytes, page);
  const std::int64_t total = scratch_each * threads + round_up(shared_bytes, page);
  if (total > scratch_total_) {
    void* memory = std::aligned_alloc(page, total);
    if (memory == nullptr) {
      block_cache().clear();
      memory = std::aligned_alloc(page, total);
    }
    if (memory == nullptr) fail<MemoryError>("cannot allocate {} bytes of scratch memory", total);
    scratch.reset(static_cast<std::byte*>(memory));
    scratch_total_ = total;
  }
  if (newest_pool == nullptr || newest_pool->size != threads) leave(std::exchange(newest_pool, new Pool(threads)));
  pool = newest_pool;
  pool->users += 1;
  outer_ = std::exchange(current, this);
  return scratch.get() + threads * scratch_each;
}

void Workers::release() noexcept {
  if (pool != nullptr) current = outer_;
  leave(std::exchange(pool, nullptr));
}

int worker_count() { return Workers::current->pool->size; }

std::byte* worker_scratch(int worker) {
  const Workers& workers = *Workers::current;
  return workers.scratch.get() + worker * workers.scratch_each;
}

void run_in_parallel(std::int64_t count, RangeTask task, const void* context, int most_workers) {
  const StandardFloatMode mode;
  const Workers& workers = *Workers::current;
  if (workers.pool->size == 1 || count == 1) return task(context, 0, 0, count);
  workers.pool->run(count, task, context, workers, most_workers);
}

void copy_bytes(std::byte* to, const std::byte* from, std::int64_t bytes) {
  constexpr std::int64_t piece = 1 << 18;
  const auto copy = [&](int /*worker*/, std::int64_t begin, std::int64_t end) {
    std::memcpy(to + begin * piece, from + begin * piece, std::min(end * piece, bytes) - begin * piece);
  };
  bytes <= 4 * piece ? copy(0, 0, 4) : parallel_for(ceil_div(bytes, piece), copy);
}

}  // namespace fusible::detail::cpu
