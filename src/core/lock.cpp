#include "core/lock.h"

#include <pthread.h>

#include <mutex>
#include <optional>
#include <utility>
#include <vector>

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

std::vector<std::shared_ptr<void>>& owners_to_drop() {
  static auto* owners = new std::vector<std::shared_ptr<void>>;  // never destroyed: it is used during exit
  return *owners;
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
  if (this_thread.depth++ > 0 || engine_mutex.try_lock()) return;
  release_host();
  engine_mutex.lock();
}

EngineLock::~EngineLock() {
  ThreadState& state = this_thread;
  if (--state.depth > 0) return;
  std::vector<std::shared_ptr<void>> owners;
  owners.swap(owners_to_drop());
  engine_mutex.unlock();
  reacquire_host(state);
}

void EngineLock::release_host() {
  if (host.release != nullptr && !this_thread.host_state) this_thread.host_state = host.release();
}

void EngineLock::drop_later(std::shared_ptr<void> owner) { owners_to_drop().push_back(std::move(owner)); }

}  // namespace fusible::detail

void fusible::set_host_lock(HostLock lock) { detail::host = lock; }
