#pragma once

#include <exception>

#include "core/lock.h"

// Stopping long work when the user's check asks for it; see fusible/interrupt.h.
namespace fusible::detail {

/// For the turns of a loop that may be long. Now and then, it lets the host's other threads run, and throws
/// if the check asks for that.
void check_interrupt();

/// While one lives, this thread's kernels may be abandoned half way, so they must write nothing that is needed if
/// they are. The thread does the checking, and its helpers work on meanwhile.
class Abandonable : Immovable {
 public:
  explicit Abandonable(EngineLock::Released& released);
  ~Abandonable();

  /// The one that this thread works under, or null.
  static Abandonable* current();

  /// Makes a helper work under another thread's, or with null under none again.
  static void help(Abandonable* work);

  /// Whether the work in hand should be dropped. Every worker asks between pieces, and the answer stays true.
  static bool is_abandoned() { return living.load(std::memory_order_relaxed) > 0 && poll(); }

  /// Once the kernels have returned, whether they did all their work. Throws if the check stopped them.
  bool has_finished() const;

  /// A signal handler may fork. The helpers then wait between pieces, where they hold no library's lock, and the
  /// child, which has none of them, abandons the work.
  static void park_helpers();
  static void unpark_helpers();
  static void forget_helpers();

 private:
  static bool poll();

  static inline constinit std::atomic<int> living = 0;
  EngineLock::Released& released_;
  const void* thread_ = __builtin_thread_pointer();
  std::atomic<bool> is_abandoned_ = false;
  std::exception_ptr stop_;
};

}  // namespace fusible::detail
