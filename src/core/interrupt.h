#pragma once

#include <atomic>

// Stopping long work when the user's check asks for it; see fusible/interrupt.h.
namespace fusible::detail {

/// For the turns of a loop that may be long. Now and then, it lets the host's other threads run, and throws
/// Interrupted if the check asks for that.
void check_interrupt();

/// While one lives, kernels may be abandoned half way, so they must write nothing that is needed if they are.
/// The thread that made it does the checking. It needs the engine lock.
class Abandonable {
 public:
  Abandonable();
  Abandonable(const Abandonable&) = delete;
  Abandonable& operator=(const Abandonable&) = delete;
  ~Abandonable();

  /// Whether the work in hand should be dropped. Every worker asks between pieces, and the answer stays true.
  static bool is_abandoned() {
    const State now = state.load(std::memory_order_relaxed);
    return now != State::absent && (now == State::abandoned || poll());
  }

 private:
  enum class State : char { absent, watching, abandoned };
  static bool poll();

  static inline constinit std::atomic<State> state = State::absent;
};

}  // namespace fusible::detail
