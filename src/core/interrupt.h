#pragma once

#include <atomic>
#include <exception>
#include <functional>

// Stopping long work when the user's check asks for it; see fusible/interrupt.h.
namespace fusible::detail {

/// For the turns of a loop that may be long. Now and then, it lets the host's other threads run, and throws
/// if the check asks for that.
void check_interrupt();

/// Work that can let others use the engine while it is half done; see fusible/detail/interlude.h.
class Pausable {
 public:
  /// Protects all that the work uses. It must first wait until `parked` counts every helper that is still at work.
  virtual void set_aside(const std::atomic<int>& parked) noexcept = 0;

  /// Undoes that, and returns whether the work can go on.
  virtual bool take_up() noexcept = 0;

 protected:
  ~Pausable() = default;
};

/// While one lives, kernels may be abandoned half way, so they must write nothing that is needed if they are.
/// The thread that made it does the checking. It needs the engine lock.
class Abandonable {
 public:
  explicit Abandonable(Pausable& work);
  Abandonable(const Abandonable&) = delete;
  Abandonable& operator=(const Abandonable&) = delete;
  ~Abandonable();

  /// Whether the work in hand should be dropped. Every worker asks between pieces, and the answer stays true.
  /// While the work is set aside, a helper waits here.
  static bool is_abandoned() {
    const State now = state.load(std::memory_order_relaxed);
    return now != State::absent && (now == State::abandoned || poll());
  }

  /// Once the kernels have returned, whether they did all their work. Throws if the check stopped them.
  bool has_finished() const;

  /// `run_interlude`, on the thread that made it.
  void pause_for(const std::function<void()>& body);

 private:
  enum class State : char { absent, watching, parking, abandoned };
  static bool poll();

  static inline constinit std::atomic<State> state = State::absent;

  Pausable& work_;
  std::exception_ptr stop_;
  std::atomic<int> parked_ = 0;
  std::atomic<int> resumptions_ = 0;
};

}  // namespace fusible::detail
