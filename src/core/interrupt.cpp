#include "core/interrupt.h"

#include <ctime>
#include <thread>

#include "fusible/interrupt.h"

namespace fusible::detail {
namespace {

constexpr std::chrono::milliseconds check_interval{100};

constinit std::atomic<bool (*)()> user_check = nullptr;
constinit thread_local std::chrono::nanoseconds next_check{};
constinit thread_local Abandonable* watched = nullptr;
constinit std::atomic<int> helpers_at_work = 0;  // under any Abandonable, and not parked
constinit std::atomic<bool> is_parking = false;
constinit std::atomic<int> generation = 0;  // how many forks led to this process

void nap() { std::this_thread::sleep_for(std::chrono::microseconds(100)); }

// It is read for every box of a kernel, where the precise clock would cost several percent.
std::chrono::nanoseconds coarse_time() {
  timespec time{};
#ifdef CLOCK_MONOTONIC_COARSE
  clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
#else
  clock_gettime(CLOCK_MONOTONIC, &time);
#endif
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

bool is_due() { return coarse_time() >= next_check; }

// The interval counts from the end of a check, which may itself have waited for the host's lock.
void run_check() {
  const auto check = user_check.load(std::memory_order_relaxed);
  const bool is_wanted = check != nullptr && check();
  next_check = coarse_time() + check_interval;
  if (is_wanted) throw Interrupted();
}

}  // namespace

void check_interrupt() {
  if (!is_due()) return;
  {
    const EngineLock lock;
    EngineLock::release_host();
  }
  run_check();
}

Abandonable::Abandonable(EngineLock::Released& released) : released_(released) {
  watched = this;
  living += 1;
}

Abandonable::~Abandonable() {
  watched = nullptr;
  living -= 1;
}

Abandonable* Abandonable::current() { return watched; }

void Abandonable::help(Abandonable* work) {
  if (work != watched) helpers_at_work += work != nullptr ? 1 : -1;
  watched = work;
}

bool Abandonable::has_finished() const {
  if (stop_) std::rethrow_exception(stop_);
  return !is_abandoned_;
}

bool Abandonable::poll() {
  Abandonable* const work = watched;
  if (work == nullptr) return false;
  if (work->thread_ != __builtin_thread_pointer()) {
    while (is_parking) {
      helpers_at_work -= 1;
      while (is_parking) nap();
      helpers_at_work += 1;
    }
  } else if (!work->is_abandoned_ && is_due()) {
    const int before = generation;
    watched = nullptr;  // the check may run kernels of its own
    work->released_.checking_since = std::chrono::steady_clock::now();
    try {
      run_check();
    } catch (...) {
      work->stop_ = std::current_exception();
    }
    work->released_.checking_since = std::chrono::steady_clock::time_point::max();
    watched = work;
    work->is_abandoned_ = work->stop_ || generation != before;
  }
  return work->is_abandoned_.load(std::memory_order_relaxed);
}

void Abandonable::park_helpers() {
  is_parking = true;
  while (helpers_at_work > 0) nap();
}

void Abandonable::unpark_helpers() { is_parking = false; }

void Abandonable::forget_helpers() {
  is_parking = false;
  helpers_at_work = 0;
  generation += 1;
}

}  // namespace fusible::detail

void fusible::set_interrupt_check(bool (*check)()) { detail::user_check = check; }
