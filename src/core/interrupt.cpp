#include "core/interrupt.h"

#include <chrono>
#include <ctime>

#include "core/lock.h"
#include "fusible/detail/interlude.h"
#include "fusible/interrupt.h"

namespace fusible::detail {
namespace {

constexpr std::chrono::milliseconds check_interval{100};

constinit std::atomic<bool (*)()> user_check = nullptr;
constinit thread_local std::chrono::nanoseconds next_check{};
constinit thread_local Abandonable* watched = nullptr;  // the work for which this thread does the checking
constinit std::atomic<Abandonable*> being_parked = nullptr;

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

Abandonable::Abandonable(Pausable& work) : work_(work) {
  watched = this;
  state = State::watching;
}

Abandonable::~Abandonable() {
  watched = nullptr;
  state = State::absent;
}

bool Abandonable::has_finished() const {
  if (stop_) std::rethrow_exception(stop_);
  return state != State::abandoned;
}

bool Abandonable::poll() {
  Abandonable* const own = watched;
  if (own == nullptr) {
    if (state != State::parking) return false;
    Abandonable& watch = *being_parked;
    const int before = watch.resumptions_;
    watch.parked_ += 1;
    watch.resumptions_.wait(before);
    return state == State::abandoned;
  }
  if (!is_due()) return false;
  try {
    run_check();
  } catch (...) {
    own->stop_ = std::current_exception();
    state = State::abandoned;
  }
  return state == State::abandoned;
}

// Most interludes never use the engine, and the helpers then work on through them.
void Abandonable::pause_for(const std::function<void()>& body) {
  bool is_aside = false;
  const auto make_way = [this, &is_aside] {
    being_parked = this;
    state = State::parking;
    work_.set_aside(parked_);
    state = State::absent;
    is_aside = true;
  };
  std::exception_ptr error;
  watched = nullptr;
  try {
    EngineLock::lend(body, make_way);
  } catch (...) {
    error = std::current_exception();
  }
  watched = this;
  if (is_aside) {
    state = work_.take_up() ? State::watching : State::abandoned;
    parked_ = 0;
    resumptions_ += 1;
    resumptions_.notify_all();
  }
  if (error) std::rethrow_exception(error);
}

void run_interlude(const std::function<void()>& body) { watched != nullptr ? watched->pause_for(body) : body(); }

}  // namespace fusible::detail

void fusible::set_interrupt_check(bool (*check)()) { detail::user_check = check; }
