#include "core/interrupt.h"

#include <chrono>
#include <ctime>

#include "core/lock.h"
#include "fusible/interrupt.h"

namespace fusible::detail {
namespace {

constexpr std::chrono::milliseconds check_interval{100};

constinit std::atomic<bool (*)()> user_check = nullptr;
constinit thread_local std::chrono::nanoseconds next_check{};
constinit thread_local bool is_watcher = false;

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
bool is_stop_wanted() {
  const auto check = user_check.load(std::memory_order_relaxed);
  const bool is_wanted = check != nullptr && check();
  next_check = coarse_time() + check_interval;
  return is_wanted;
}

}  // namespace

void check_interrupt() {
  if (!is_due()) return;
  {
    const EngineLock lock;
    EngineLock::release_host();
  }
  if (is_stop_wanted()) throw Interrupted();
}

Abandonable::Abandonable() {
  is_watcher = true;
  state = State::watching;
}

Abandonable::~Abandonable() {
  is_watcher = false;
  state = State::absent;
}

bool Abandonable::poll() {
  if (!is_watcher || !is_due() || !is_stop_wanted()) return false;
  state = State::abandoned;
  return true;
}

}  // namespace fusible::detail

void fusible::set_interrupt_check(bool (*check)()) { detail::user_check = check; }
