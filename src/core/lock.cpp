#include "core/lock.h"

#include <pthread.h>

#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include <atomic>
#include "fusible/runtime.h"

namespace fusible::detail {
namespace {

struct ThreadState {
  int depth = 0;
  std::optional<void*> host_state;  // set while the host's lock is let go
};

constinit std::mutex engine_mutex;
constinit HostLock host;
constinit thread_local ThreadState this_thread;
constinit std::atomic<std::string (*)()> locator = nullptr;
constinit bool has_owners_to_drop = false;

std::vector<std::shared_ptr<void>>& owners_to_drop() {
  static auto* owners = new std::vector<std::shared_ptr<void>>;  // never destroyed: it is used during exit
  return *owners;
}

std::string& last_caller() {
  static auto* place = new std::string;  // likewise
  return *place;
}

void acquire(ThreadState& state) {
  state.depth = 1;
  if (engine_mutex.try_lock()) return;
  EngineLock::release_host();
  engine_mutex.lock();
}

void reacquire_host(ThreadState& state) {
  if (const auto saved = std::exchange(state.host_state, std::nullopt)) host.reacquire(*saved);
}

// The forking thread must come out holding both locks, yet may wait for neither while it holds the other.
void lock_for_fork() {
  while (!engine_mutex.try_lock()) {
    EngineLock::release_host();
    engine_mutex.lock();
    if (!this_thread.host_state) return;
    engine_mutex.unlock();
    reacquire_host(this_thread);
  }
}

void unlock_after_fork() { engine_mutex.unlock(); }

[[maybe_unused]] const int fork_handlers = pthread_atfork(lock_for_fork, unlock_after_fork, unlock_after_fork);

}  // namespace

EngineLock::EngineLock() {
  ThreadState& state = this_thread;
  if (state.depth > 0) {
    state.depth += 1;
  } else if (const auto locate = locator.load(std::memory_order_relaxed); locate == nullptr) [[likely]] {
    acquire(state);
  } else {
    std::string place = locate();
    acquire(state);
    last_caller() = std::move(place);
  }
}

EngineLock::~EngineLock() {
  ThreadState& state = this_thread;
  if (--state.depth > 0) return;
  std::vector<std::shared_ptr<void>> owners;
  if (std::exchange(has_owners_to_drop, false)) owners.swap(owners_to_drop());
  engine_mutex.unlock();
  reacquire_host(state);
}

void EngineLock::watch_callers(std::string (*locate)()) {
  locator = locate;
  last_caller().clear();
}

const std::string& EngineLock::caller() { return last_caller(); }

void EngineLock::release_host() {
  if (host.release != nullptr && !this_thread.host_state) this_thread.host_state = host.release();
}

void EngineLock::drop_later(std::shared_ptr<void> owner) {
  owners_to_drop().push_back(std::move(owner));
  has_owners_to_drop = true;
}

}  // namespace fusible::detail

void fusible::set_host_lock(HostLock lock) { detail::host = lock; }
