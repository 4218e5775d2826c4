#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "backend/cpu/threads.h"

namespace fusible::detail::cpu {

/// Threads that help the caller with one job at a time. A helper joins a job only while some of it is unclaimed, so
/// the caller never waits for one that is asleep or has no core. Pools such as pthreadpool wait for every thread.
class Pool {
 public:
  /// The caller is one of the `workers`. If the system refuses a thread, the others do its share.
  explicit Pool(int workers);
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool();

  /// Only the first `most_workers` take part.
  void run(std::int64_t count, RangeTask task, const void* context, int most_workers);

  /// For use while `run` is under way. Keeps helpers from joining, and waits until `parked` counts those that have.
  void hold(const std::atomic<int>& parked);
  /// Lets them join again.
  void let_go();

 private:
  // A worker starts on the same share of every job, whose data may still be in its cache, and then takes others'.
  struct alignas(64) Share {
    std::atomic<std::int64_t> next;
    std::int64_t end;
  };

  // `state_` counts the helpers that are in the job, in the bits below `open`, and the jobs in those above.
  static constexpr std::uint64_t open = 1 << 20;
  static constexpr std::uint64_t one_job = 2 * open;

  void serve(int worker);
  void work(int worker);

  // Spins for a while, since waking takes longer than a small job, and then sleeps.
  struct Waiters {
    std::atomic<int> asleep = 0;
    std::mutex mutex;
    std::condition_variable changed;

    // Returns whether it holds.
    template <class Condition>
    bool wait_until(Condition holds, std::optional<std::chrono::milliseconds> longest_sleep = {});
    void wake();
  };

  alignas(64) std::atomic<std::uint64_t> state_ = 0;
  std::atomic<bool> stopping_ = false;
  RangeTask task_ = nullptr;
  const void* context_ = nullptr;
  std::vector<Share> shares_;
  int sharers_ = 0;
  bool was_open_ = false;  // when the job was held
  alignas(64) Waiters helpers_;
  Waiters caller_;
  std::vector<std::thread> threads_;
};

}  // namespace fusible::detail::cpu
