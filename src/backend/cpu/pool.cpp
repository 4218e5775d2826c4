#include "backend/cpu/pool.h"

#include <bit>
#include <system_error>

#include "backend/cpu/cores.h"
#include "core/float_mode.h"
#include "core/layout.h"

namespace fusible::detail::cpu {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::microseconds spin_time{400};
constexpr std::chrono::microseconds glance_time{20};
constexpr std::chrono::microseconds turn_time{500};  // under the least time that Linux lets a thread run
constexpr std::int64_t first_claim_share = 16;
constexpr std::chrono::milliseconds poll_time{50};

void relax() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");  // `yield` is only a hint, which a core with one thread may ignore
#endif
}

// Waking takes longer than a small job, so a thread spins for a while before it sleeps. Returns whether it holds.
template <class Condition>
bool spin_until(Condition holds, Clock::duration longest) {
  const auto deadline = Clock::now() + longest;
  do {
    for (int spin = 0; spin < 64; ++spin, relax()) {
      if (holds()) return true;
    }
  } while (Clock::now() < deadline);
  return false;
}

}  // namespace

template <class Condition>
bool Pool::Waiters::sleep_until(Condition holds, std::optional<std::chrono::milliseconds> longest) {
  std::unique_lock lock(mutex);
  asleep += 1;
  if (longest) {
    changed.wait_for(lock, *longest, holds);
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
  job.core = current_core();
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
  if (job.state.fetch_sub(open) != open) await_helpers(job);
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
    // Yielding between spins gives the core to a thread that has work.
    const auto has_news = [&] { return stopping_ || news_ != seen; };
    const auto deadline = Clock::now() + spin_time;
    while (!spin_until(has_news, spin_time / 4)) {
      std::this_thread::yield();
      if (Clock::now() > deadline) helpers_.sleep_until(has_news);
    }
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

// A helper on its caller's core would only take turns with it.
void Pool::help(Job& job, int worker) {
  for (bool has_moved = false, is_more = true; is_more;) {
    std::uint32_t state = job.state;
    while ((state & open) != 0 && !job.state.compare_exchange_weak(state, state + 1)) relax();
    if ((state & open) == 0) return;
    is_more = worker < job.sharers;
    const bool moves = is_more && job.core == current_core() && !std::exchange(has_moved, true);
    if (is_more && !moves) {
      job.shares[worker].is_worker_in.store(true, std::memory_order_relaxed);
      Workers::current = job.workers;
      Abandonable::help(job.watch);
      is_more = work(job, worker);
      Abandonable::help(nullptr);
      job.shares[worker].is_worker_in.store(false, std::memory_order_relaxed);
    }
    if (--job.state == 0) callers_.wake();
    if (moves) leave_core();
    if (is_more && !moves) std::this_thread::yield();
  }
}

// Each claim takes a part of what is left, so ranges are long at first and the workers finish together. A helper
// starts with a short one, to learn how much it can do in a turn. Returns whether it left because that was over.
bool Pool::work(Job& job, int worker) {
  const Clock::time_point start = worker > 0 ? Clock::now() : Clock::time_point();
  std::int64_t most = worker > 0 ? ceil_div(job.shares[0].end, first_claim_share) : job.shares[0].end;
  std::int64_t done = 0;
  for (int i = 0; i < job.sharers; ++i) {
    Share& share = job.shares[(worker + i) % job.sharers];
    std::int64_t begin = share.next.load(std::memory_order_relaxed);
    while (begin < share.end) {
      const std::int64_t end = begin + std::min(ceil_div(share.end - begin, 3), most);
      if (!share.next.compare_exchange_weak(begin, end, std::memory_order_relaxed)) continue;
      job.task(job.context, worker, begin, end);
      done += end - begin;
      begin = end;
      if (worker == 0) continue;
      const Clock::duration spent = Clock::now() - start + Clock::duration(1);
      if (spent >= turn_time) return true;
      most = done * (turn_time - spent) / spent + 1;
    }
  }
  return false;
}

// Only the caller can notice an interrupt, which the helpers then hear of.
void Pool::await_helpers(Job& job) {
  const auto is_over = [&] { return job.state == 0 || stopping_; };
  bool is_stalled = false;
  for (auto spun = glance_time; !is_stalled && spun < spin_time; spun += glance_time) {
    if (spin_until(is_over, glance_time)) return;
    for (int worker = 1; worker < job.sharers && !is_stalled; ++worker) {
      if (!job.shares[worker].is_worker_in.load(std::memory_order_relaxed)) continue;
      const pthread_t helper = threads_[worker - 1].native_handle();
      const auto before = time_on_core(helper);
      if (spin_until(is_over, glance_time / 4)) return;
      is_stalled = time_on_core(helper) == before;
      if (is_stalled) bring_to_this_core(helper);
    }
  }
  while (!stopping_ && !callers_.sleep_until(is_over, poll_time)) Abandonable::is_abandoned();
}

}  // namespace fusible::detail::cpu
