#include "backend/cpu/pool.h"

#include <bit>
#include <system_error>

#include "core/float_mode.h"
#include "core/layout.h"

namespace fusible::detail::cpu {
namespace {

constexpr std::chrono::microseconds spin_time{400};
constexpr std::chrono::milliseconds poll_time{50};

void relax() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#endif
}

}  // namespace

// Yielding between spins gives the core to a thread that has work, which may be the one that is awaited.
template <class Condition>
bool Pool::Waiters::wait_until(Condition holds, std::optional<std::chrono::milliseconds> longest_sleep) {
  const auto deadline = std::chrono::steady_clock::now() + spin_time;
  do {
    for (int spin = 0; spin < 256; ++spin, relax()) {
      if (holds()) return true;
    }
    std::this_thread::yield();
  } while (std::chrono::steady_clock::now() < deadline);
  std::unique_lock lock(mutex);
  asleep += 1;
  if (longest_sleep) {
    changed.wait_for(lock, *longest_sleep, holds);
  } else {
    changed.wait(lock, holds);
  }
  asleep -= 1;
  return holds();
}

// Taking the mutex waits out a thread that has tested its condition and is not yet asleep.
void Pool::Waiters::wake() {
  if (asleep == 0) return;
  mutex.lock();
  mutex.unlock();
  changed.notify_all();
}

void Pool::start() {
  threads_.reserve(size);
  try {
    for (int worker = 1; worker < size; ++worker) threads_.emplace_back(&Pool::serve, this, worker);
  } catch (const std::system_error&) {
    return;
  }
}

Pool::~Pool() {
  stopping_ = true;
  helpers_.wake();
  for (std::thread& thread : threads_) thread.join();
}

void Pool::run(std::int64_t count, RangeTask task, const void* context, const Workers& workers, int most_workers) {
  std::call_once(is_started_, &Pool::start, this);
  std::uint64_t taken = taken_.load(std::memory_order_relaxed);
  while (~taken != 0 && !taken_.compare_exchange_weak(taken, taken | (taken + 1))) relax();
  if (~taken == 0) return task(context, 0, 0, count);
  const std::uint64_t bit = ~taken & (taken + 1);

  Job& job = jobs_[std::countr_zero(bit)];
  if (job.shares.empty()) job.shares = std::vector<Share>(size);
  job.sharers = std::min(most_workers, size);
  job.task = task;
  job.context = context;
  job.workers = &workers;
  job.watch = Abandonable::current();
  const std::int64_t each = ceil_div(count, job.sharers);
  for (std::int64_t worker = 0; worker < job.sharers; ++worker) {
    job.shares[worker].next.store(worker * each, std::memory_order_relaxed);
    job.shares[worker].end = std::min((worker + 1) * each, count);
  }
  job.state.store(open, std::memory_order_release);
  announce(taken | bit);
  work(job, 0);
  // Only the caller can notice an interrupt, which the helpers then hear of.
  const auto is_over = [&] { return job.state == 0 || stopping_; };
  if (job.state.fetch_sub(open) != open) {
    while (!stopping_ && !callers_.wait_until(is_over, poll_time)) Abandonable::is_abandoned();
  }
  announce(taken_ &= ~bit);
}

void Pool::announce(std::uint64_t taken) {
  if (taken == 0 || std::popcount(taken) >= size || stopping_) return;
  news_ += 1;
  helpers_.wake();
}

void Pool::serve(int worker) {
  const StandardFloatMode mode;
  for (std::uint64_t seen = 0;;) {
    helpers_.wait_until([&] { return stopping_ || news_ != seen; });
    if (stopping_) return;
    seen = news_;
    std::uint64_t taken = taken_;
    const int callers = std::popcount(taken);
    if (callers == 0 || worker + callers > size) continue;
    // Helpers begin with different jobs.
    std::uint64_t later = taken;
    for (int skipped = worker % callers; skipped > 0; --skipped) later &= later - 1;
    for (std::uint64_t rest : {later, taken ^ later}) {
      for (; rest != 0; rest &= rest - 1) help(jobs_[std::countr_zero(rest)], worker);
    }
  }
}

void Pool::help(Job& job, int worker) {
  std::uint32_t state = job.state;
  while ((state & open) != 0 && !job.state.compare_exchange_weak(state, state + 1)) relax();
  if ((state & open) == 0) return;
  if (worker < job.sharers) {
    Workers::current = job.workers;
    Abandonable::help(job.watch);
    work(job, worker);
    Abandonable::help(nullptr);
  }
  if (--job.state == 0) callers_.wake();
}

// Each claim takes a part of what is left, so ranges are long at first and the workers finish together.
void Pool::work(Job& job, int worker) {
  for (int i = 0; i < job.sharers; ++i) {
    Share& share = job.shares[(worker + i) % job.sharers];
    std::int64_t begin = share.next.load(std::memory_order_relaxed);
    while (begin < share.end) {
      const std::int64_t end = begin + ceil_div(share.end - begin, 3);
      if (!share.next.compare_exchange_weak(begin, end, std::memory_order_relaxed)) continue;
      job.task(job.context, worker, begin, end);
      begin = end;
    }
  }
}

}  // namespace fusible::detail::cpu
