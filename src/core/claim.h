#pragma once

#include <span>

#include "core/lock.h"

namespace fusible::detail {

/// Keeps other threads away from some things while this one may let go of the engine lock, which all of this needs.
///
/// A run claims the nodes that it changes, and a write claims its cell. What a run only reads needs no claim, since
/// it holds a handle, and so a write goes to a copy. A run never waits once it has its claim, so nothing deadlocks.
/// A claim does not stop its own thread's signal handler, nor anyone once that is stuck.
class Claim : Immovable {
 public:
  /// Claims things that are not taken. The list must outlive it.
  explicit Claim(std::span<const void* const> things) : things_(things) { enlist(); }

  /// Waits for one thing, and claims it.
  explicit Claim(const void* thing) : one_(wait_for(thing)), things_(&one_, 1) { enlist(); }

  ~Claim();

  /// Whether another thread may have a claim.
  static bool is_any() { return first != nullptr && only_thread != __builtin_thread_pointer(); }

  /// Whether another thread has claimed this.
  static bool is_taken(const void* thing) { return is_any() && is_in_list(thing); }

  /// Lets go of the lock for as long as it is.
  static const void* wait_for(const void* thing) {
    while (is_taken(thing)) EngineLock::wait();
    return thing;
  }

  /// Likewise, until the claims that other threads have now have ended.
  static void wait_for_all();

  /// Keeps memory that runs may be reading until they have ended.
  static void keep(const std::shared_ptr<void>& owner);

  /// For a forked child.
  static void forget_other_threads();

 private:
  void enlist() {
    only_thread = is_any() ? nullptr : thread_;
    first = this;
  }

  bool binds() const;
  static bool is_in_list(const void* thing);

  static inline constinit Claim* first = nullptr;
  static inline constinit const void* only_thread = nullptr;  // if every claim is known to be its
  static inline constinit std::uint64_t made = 0;

  const void* one_ = nullptr;
  std::span<const void* const> things_;
  const void* thread_ = __builtin_thread_pointer();
  std::uint64_t serial_ = ++made;
  Claim* next_ = first;
  std::vector<std::shared_ptr<void>> kept_;
};

}  // namespace fusible::detail
