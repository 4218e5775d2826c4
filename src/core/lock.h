#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>
#include "fusible/detail/immovable.h"

namespace fusible::detail {

/// Holds the one lock that guards the graph, the caches, the allocator and the settings. It nests. Whatever may
/// evaluate may also let go of it for a while, so the graph must be whole at each such call; see core/claim.h.
///
/// Lock order: nobody waits for this one while holding the host's lock (Python's GIL). A thread that must wait
/// here lets go of the host's lock first, and takes it back only when its outermost EngineLock has ended.
/// `fork` takes the lock too, and waits for the work that runs without it.
class EngineLock : Immovable {
  // What belongs to the thread that holds the lock.
  struct Holding {
    std::optional<void*> host_state;  // set while the host's lock is let go
    std::vector<std::shared_ptr<void>> owners_to_drop;
    std::string caller;
  };

 public:
  EngineLock() {
    if (holder.load(std::memory_order_relaxed) != __builtin_thread_pointer()) acquire();
    depth += 1;
  }
  ~EngineLock() {
    if (--depth == 0) release();
  }

  /// While one lives, this thread does not hold the lock, however deeply it did.
  class Released : Immovable {
   public:
    Released();
    ~Released();

    /// When this thread began to run the user's check for an interrupt, or `max` if it is not in that.
    std::atomic<std::chrono::steady_clock::time_point> checking_since =
        std::chrono::steady_clock::time_point::max();

   private:
    friend class EngineLock;

    const void* thread_ = __builtin_thread_pointer();
    Released* next_;
    int depth_;
    Holding holding_;
  };

  /// Lets go of the lock until another thread calls `notify`, or a short time has passed.
  static void wait();
  static void notify();

  /// Whether a thread has been in a signal handler for a second, in the middle of a run. The handler may be waiting
  /// for another thread, so nobody waits for this one any longer.
  static bool is_stuck(const void* thread);

  /// Lets other host threads run until the outermost EngineLock ends. Call it, with the lock, before long work.
  static void release_host();

  /// From now on, asks `locate` where a thread's code is each time that it takes the lock. Null stops that.
  static void watch_callers(std::string (*locate)());

  /// What `locate` said about the thread that holds the lock.
  static const std::string& caller();

  /// Drops `owner` once the lock is free, since a foreign destructor may call back into Fusible.
  static void drop_later(std::shared_ptr<void> owner);

 private:
  static Holding& holding();
  static bool may_enter();
  static bool may_fork();
  static void acquire();
  static void release();
  static void lock_for_fork();
  static void unlock_in_child();

  // In a shared library, each use of a thread-local variable is a call. So the lock knows its holder instead.
  static inline constinit std::atomic<const void*> holder = nullptr;
  static inline constinit int depth = 0;
  static inline constinit Released* away = nullptr;
  static const int fork_handlers;
};

}  // namespace fusible::detail
