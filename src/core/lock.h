#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>

namespace fusible::detail {

/// Holds the one lock that guards the graph, the caches, the allocator and the settings. It nests.
///
/// Lock order: nobody waits for this one while holding the host's lock (Python's GIL). A thread that must wait
/// here lets go of the host's lock first, and takes it back only when its outermost EngineLock has ended. In
/// between, only the check for an interrupt borrows the host's lock, and it may `lend` this one.
/// `fork` takes the lock too, so a child never sees work half done.
class EngineLock {
 public:
  EngineLock() {
    if (holder.load(std::memory_order_relaxed) != __builtin_thread_pointer()) acquire();
    depth += 1;
  }
  ~EngineLock() {
    if (--depth == 0) release();
  }
  EngineLock(const EngineLock&) = delete;
  EngineLock& operator=(const EngineLock&) = delete;

  /// Lets other host threads run until the outermost EngineLock ends. Call it, with the lock, before long work.
  static void release_host();

  /// From now on, asks `locate` where a thread's code is each time that it takes the lock. Null stops that.
  static void watch_callers(std::string (*locate)());

  /// What `locate` said about the thread that holds the lock.
  static const std::string& caller();

  /// Drops `owner` once the lock is free, since a foreign destructor may call back into Fusible.
  static void drop_later(std::shared_ptr<void> owner);

  /// Runs `body` as if this thread, which holds the lock, did not. `make_way` is called, with the lock, if someone
  /// takes it meanwhile, and before they do anything. It must not throw.
  /// Other threads are kept out for a second, and then let in, since `body` may be waiting for one of them.
  /// Only one thread of the process may ever lend the lock.
  static void lend(const std::function<void()>& body, const std::function<void()>& make_way);

  /// Whether the holder has the lock on loan, so that other work is half done.
  static bool is_on_loan();

  /// How many loans have been taken up. If this changes over a call, so may any array have.
  static std::uint64_t loans_taken();

 private:
  static void acquire();
  static void release();

  // In a shared library, each use of a thread-local variable is a call. So the lock knows its holder instead.
  static inline constinit std::atomic<const void*> holder = nullptr;
  static inline constinit int depth = 0;
};

}  // namespace fusible::detail
