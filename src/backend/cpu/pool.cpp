#include "backend/cpu/pool.h"

#include <algorithm>
#include <chrono>
#include <system_error>

#include "core/float_mode.h"
#include "core/interrupt.h"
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

Pool::Pool(int workers) : shares_(workers) {
  threads_.reserve(workers);
  try {
    for (int worker = 1; worker < workers; ++worker) threads_.emplace_back(&Pool::serve, this, worker);
  } catch (const std::system_error&) {
    return;
  }
}

Pool::~Pool() {
  stopping_ = true;
  helpers_.wake();
  for (std::thread& thread : threads_) thread.join();
}

void Pool::run(std::int64_t count, RangeTask task, const void* context, int most_workers) {
  task_ = task;
  context_ = context;
  sharers_ = std::min(most_workers, static_cast<int>(shares_.size()));
  const std::int64_t each = ceil_div(count, sharers_);
  for (std::int64_t worker = 0; worker < sharers_; ++worker) {
    shares_[worker].next.store(worker * each, std::memory_order_relaxed);
    shares_[worker].end = std::min((worker + 1) * each, count);
  }
  state_ += one_job + open;
  helpers_.wake();
  work(0);
  const std::uint64_t helping = (state_ -= open) % open;
  if (helping == 0) return;
  // Only the caller can notice an interrupt, which the helpers then hear of.
  while (!caller_.wait_until([&] { return state_ % open == 0; }, poll_time)) Abandonable::is_abandoned();
}

void Pool::hold(const std::atomic<int>& parked) {
  was_open_ = (state_.fetch_and(~open) & open) != 0;
  while (static_cast<int>(state_ % open) != parked) std::this_thread::sleep_for(spin_time / 8);
}

void Pool::let_go() {
  if (was_open_) state_ += open;
}

void Pool::serve(int worker) {
  const StandardFloatMode mode;
  for (std::uint64_t last_job = 0;;) {
    helpers_.wait_until([&] { return stopping_ || state_ / one_job != last_job; });
    if (stopping_) return;
    std::uint64_t state = state_;
    while ((state & open) != 0 && !state_.compare_exchange_weak(state, state + 1)) relax();
    last_job = state / one_job;
    if ((state & open) == 0) continue;
    if (worker < sharers_) work(worker);
    if (--state_ % one_job == 0) caller_.wake();
  }
}

// Each claim takes a part of what is left, so ranges are long at first and the workers finish together.
void Pool::work(int worker) {
  for (int i = 0; i < sharers_; ++i) {
    Share& share = shares_[(worker + i) % sharers_];
    std::int64_t begin = share.next.load(std::memory_order_relaxed);
    while (begin < share.end) {
      const std::int64_t end = begin + ceil_div(share.end - begin, 3);
      if (!share.next.compare_exchange_weak(begin, end, std::memory_order_relaxed)) continue;
      task_(context_, worker, begin, end);
      begin = end;
    }
  }
}

}  // namespace fusible::detail::cpu
