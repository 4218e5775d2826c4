#include "core/lock.h"

#include <pthread.h>

#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "fusible/runtime.h"

namespace fusible::detail {
namespace {

using HostState = std::optional<void*>;  // set while the host's lock is let go

constinit std::mutex engine_mutex;
constinit HostLock host;
constinit HostState holder_host_state;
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

HostState let_host_go() { return host.release != nullptr ? HostState(host.release()) : std::nullopt; }

void lock_engine() {
  if (engine_mutex.try_lock()) return;
  const HostState state = let_host_go();
  engine_mutex.lock();
  holder_host_state = state;
}

// The forking thread must come out holding both locks, yet may wait for neither while it holds the other.
void lock_for_fork() {
  while (!engine_mutex.try_lock()) {
    const HostState state = let_host_go();
    engine_mutex.lock();
    if (!state) return;
    engine_mutex.unlock();
    host.reacquire(*state);
  }
}

void unlock_after_fork() { engine_mutex.unlock(); }

[[maybe_unused]] const int fork_handlers = pthread_atfork(lock_for_fork, unlock_after_fork, unlock_after_fork);

}  // namespace

void EngineLock::acquire() {
  if (const auto locate = locator.load(std::memory_order_relaxed); locate == nullptr) [[likely]] {
    lock_engine();
  } else {
    std::string place = locate();
    lock_engine();
    last_caller() = std::move(place);
  }
  holder.store(__builtin_thread_pointer(), std::memory_order_relaxed);
}

void EngineLock::release() {
  holder.store(nullptr, std::memory_order_relaxed);
  if (!has_owners_to_drop && !holder_host_state) [[likely]]
    return engine_mutex.unlock();
  const std::vector<std::shared_ptr<void>> owners = std::exchange(owners_to_drop(), {});
  has_owners_to_drop = false;
  const HostState state = std::exchange(holder_host_state, std::nullopt);
  engine_mutex.unlock();
  if (state) host.reacquire(*state);
}

void EngineLock::watch_callers(std::string (*locate)()) {
  locator = locate;
  last_caller().clear();
}

const std::string& EngineLock::caller() { return last_caller(); }

void EngineLock::release_host() {
  if (!holder_host_state) holder_host_state = let_host_go();
}

void EngineLock::drop_later(std::shared_ptr<void> owner) {
  owners_to_drop().push_back(std::move(owner));
  has_owners_to_drop = true;
}

}  // namespace fusible::detail

void fusible::set_host_lock(HostLock lock) { detail::host = lock; }
