#include "core/lock.h"

#include <pthread.h>

#include <chrono>
#include <exception>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "fusible/runtime.h"

namespace fusible::detail {
namespace {

using HostState = std::optional<void*>;  // set while the host's lock is let go

struct Loan {
  const void* lender;
  std::chrono::steady_clock::time_point open_to_all;
  const std::function<void()>* make_way;  // null once it has been called
};

constinit std::mutex engine_mutex;
constinit Loan* loan = nullptr;
constinit std::uint64_t loan_count = 0;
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

// For a thread that has just locked the mutex during a loan. If it may not go on, the mutex is unlocked again.
[[gnu::noinline]] bool take_loan() {
  if (loan->lender != __builtin_thread_pointer() && std::chrono::steady_clock::now() < loan->open_to_all) {
    engine_mutex.unlock();
    return false;
  }
  if (const auto* make_way = std::exchange(loan->make_way, nullptr)) {
    loan_count += 1;
    (*make_way)();
  }
  return true;
}

bool try_to_enter() { return engine_mutex.try_lock() && (loan == nullptr || take_loan()); }

void wait_to_enter() {
  for (engine_mutex.lock(); loan != nullptr && !take_loan(); engine_mutex.lock())
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

void lock_engine() {
  if (try_to_enter()) return;
  const HostState state = let_host_go();
  wait_to_enter();
  holder_host_state = state;
}

// The forking thread must come out holding both locks, yet may wait for neither while it holds the other.
void lock_for_fork() {
  while (!try_to_enter()) {
    const HostState state = let_host_go();
    wait_to_enter();
    if (!state) return;
    engine_mutex.unlock();
    host.reacquire(*state);
  }
}

// Ends a loan. The lender keeps the host's lock, except while it waits.
void take_back() {
  if (engine_mutex.try_lock()) return;
  const HostState state = let_host_go();
  engine_mutex.lock();
  if (state) host.reacquire(*state);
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

void EngineLock::lend(const std::function<void()>& body, const std::function<void()>& make_way) {
  Loan own{holder.exchange(nullptr), std::chrono::steady_clock::now() + std::chrono::seconds(1), &make_way};
  Loan* const outer = std::exchange(loan, &own);
  const int own_depth = std::exchange(depth, 0);
  const HostState own_host_state = std::exchange(holder_host_state, std::nullopt);
  std::vector<std::shared_ptr<void>> own_owners = std::exchange(owners_to_drop(), {});
  std::string own_place = std::exchange(last_caller(), {});
  engine_mutex.unlock();
  std::exception_ptr error;
  try {
    body();
  } catch (...) {
    error = std::current_exception();
  }
  take_back();
  last_caller() = std::move(own_place);
  owners_to_drop() = std::move(own_owners);
  has_owners_to_drop = !owners_to_drop().empty();
  holder_host_state = own_host_state;
  depth = own_depth;
  loan = outer;
  holder = own.lender;
  if (error) std::rethrow_exception(error);
}

bool EngineLock::is_on_loan() { return loan != nullptr; }

std::uint64_t EngineLock::loans_taken() { return loan_count; }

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
