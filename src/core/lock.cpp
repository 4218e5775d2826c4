#include "core/lock.h"

#include <pthread.h>

#include <condition_variable>
#include <mutex>
#include <thread>

#include "core/claim.h"
#include "core/interrupt.h"
#include "fusible/runtime.h"

namespace fusible::detail {
namespace {

using HostState = std::optional<void*>;

constinit std::mutex engine_mutex;
constinit std::condition_variable* changed = nullptr;  // made by the first wait, and again in a forked child
constinit int forks_waiting = 0;
constinit HostLock host;
constinit std::atomic<std::string (*)()> locator = nullptr;
constinit bool has_more_to_release = false;

HostState let_host_go() { return host.release != nullptr ? HostState(host.release()) : std::nullopt; }

// Locks the mutex at a time when the condition holds. Only a fork makes anyone wait here for long.
void lock_when(bool (*holds)()) {
  for (engine_mutex.lock(); !holds(); engine_mutex.lock()) {
    engine_mutex.unlock();
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
}

}  // namespace

EngineLock::Holding& EngineLock::holding() {
  static auto* state = new Holding;  // never destroyed: it is used during exit
  return *state;
}

// A fork would starve among threads that keep starting runs, so only those that are in one may go on.
bool EngineLock::may_enter() {
  for (const Released* one = away; one != nullptr; one = one->next_) {
    if (one->thread_ == __builtin_thread_pointer()) return true;
  }
  return forks_waiting == 0;
}

void EngineLock::acquire() {
  const auto locate = locator.load(std::memory_order_relaxed);
  std::optional<std::string> place;
  if (locate != nullptr) [[unlikely]]
    place = locate();
  const bool is_locked = engine_mutex.try_lock();
  if (!is_locked || forks_waiting > 0) [[unlikely]] {
    if (is_locked) engine_mutex.unlock();
    const HostState state = let_host_go();
    lock_when(may_enter);
    holding().host_state = state;
    has_more_to_release = true;
  }
  if (place) holding().caller = *std::move(place);
  holder.store(__builtin_thread_pointer(), std::memory_order_relaxed);
}

void EngineLock::release() {
  holder.store(nullptr, std::memory_order_relaxed);
  if (!has_more_to_release) [[likely]]
    return engine_mutex.unlock();
  const Holding own = std::exchange(holding(), {});
  has_more_to_release = false;
  engine_mutex.unlock();
  if (own.host_state) host.reacquire(*own.host_state);
}

EngineLock::Released::Released()
    : next_(std::exchange(away, this)), depth_(std::exchange(depth, 0)), holding_(std::exchange(holding(), {})) {
  holder = nullptr;
  engine_mutex.unlock();
}

EngineLock::Released::~Released() {
  if (!engine_mutex.try_lock()) {
    if (!holding_.host_state) holding_.host_state = let_host_go();
    engine_mutex.lock();
  }
  Released** link = &away;
  while (*link != this) link = &(*link)->next_;
  *link = next_;
  holder = thread_;
  depth = depth_;
  holding() = std::move(holding_);
  has_more_to_release = true;
}

// Time alone can make a thread stuck, which nobody announces.
void EngineLock::wait() {
  release_host();
  if (changed == nullptr) changed = new std::condition_variable;
  const int own_depth = std::exchange(depth, 0);
  Holding own = std::exchange(holding(), {});
  const void* thread = holder.exchange(nullptr);
  std::unique_lock lock(engine_mutex, std::adopt_lock);
  changed->wait_for(lock, std::chrono::milliseconds(50));
  std::ignore = lock.release();
  holder = thread;
  depth = own_depth;
  holding() = std::move(own);
  has_more_to_release = true;
}

void EngineLock::notify() {
  if (changed != nullptr) changed->notify_all();
}

bool EngineLock::is_stuck(const void* thread) {
  for (const Released* one = away; one != nullptr; one = one->next_) {
    if (one->thread_ == thread &&
        one->checking_since.load() < std::chrono::steady_clock::now() - std::chrono::seconds(1))
      return true;
  }
  return false;
}

bool EngineLock::may_fork() {
  for (const Released* one = away; one != nullptr; one = one->next_) {
    if (one->thread_ != __builtin_thread_pointer() && !is_stuck(one->thread_)) return false;
  }
  return true;
}

// The forking thread must come out holding both locks, yet may wait for neither while it holds the other.
void EngineLock::lock_for_fork() {
  bool is_counted = false;
  for (bool is_locked = engine_mutex.try_lock(); !is_locked || !may_fork(); is_locked = engine_mutex.try_lock()) {
    if (is_locked) engine_mutex.unlock();
    const HostState state = let_host_go();
    engine_mutex.lock();
    forks_waiting += std::exchange(is_counted, true) ? 0 : 1;
    engine_mutex.unlock();
    lock_when(may_fork);
    if (!state) break;
    engine_mutex.unlock();
    host.reacquire(*state);
  }
  forks_waiting -= is_counted ? 1 : 0;
  Abandonable::park_helpers();
}

void EngineLock::unlock_in_child() {
  for (Released** link = &away; *link != nullptr;) {
    if ((*link)->thread_ == __builtin_thread_pointer()) {
      link = &(*link)->next_;
    } else {
      *link = (*link)->next_;
    }
  }
  changed = nullptr;
  forks_waiting = 0;
  Claim::forget_other_threads();
  Abandonable::forget_helpers();
  engine_mutex.unlock();
}

const int EngineLock::fork_handlers = pthread_atfork(
    lock_for_fork,
    [] {
      Abandonable::unpark_helpers();
      engine_mutex.unlock();
    },
    unlock_in_child);

void EngineLock::watch_callers(std::string (*locate)()) {
  locator = locate;
  holding().caller.clear();
}

const std::string& EngineLock::caller() { return holding().caller; }

void EngineLock::release_host() {
  if (!holding().host_state) holding().host_state = let_host_go();
  has_more_to_release = true;
}

void EngineLock::drop_later(std::shared_ptr<void> owner) {
  holding().owners_to_drop.push_back(std::move(owner));
  has_more_to_release = true;
}

}  // namespace fusible::detail

void fusible::set_host_lock(HostLock lock) { detail::host = lock; }
