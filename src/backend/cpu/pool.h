#pragma once

#include <array>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "backend/cpu/threads.h"
#include "core/interrupt.h"

namespace fusible::detail::cpu {

/// Threads that help their callers with jobs. A helper joins a job only while some of it is unclaimed, so a caller
/// never waits for one that is asleep or has no core. Pools such as pthreadpool wait for every thread.
///
/// On a busy machine, a helper could still lose its core with work in hand. So it takes little at a time, and
/// offers its core to others between two pieces, before the system would take it. If that fails, the caller gives
/// it its own.
///
/// Each caller takes a core, so one helper fewer joins for each further job.
class Pool : Immovable {
 public:
  /// The caller is one of the `workers`. If the system refuses a thread, the others do its share.
  explicit Pool(int workers) : size(workers) {}
  ~Pool();

  /// Any thread may call it. Only the first `most_workers` take part.
  void run(std::int64_t count, RangeTask task, const void* context, const Workers& workers, int most_workers);

  /// For a forked child, which has none of the helpers. It must then never be destroyed.
  void orphan() { stopping_ = true; }

  const int size;
  int users = 1;  ///< the engine lock guards it

 private:
  // A worker starts on the same share of every job, whose data may still be in its cache, and then takes others'.
  struct alignas(64) Share {
    std::atomic<std::int64_t> next;
    std::int64_t end;
    std::atomic<bool> is_worker_in = false;
  };

  struct alignas(64) Job {
    std::atomic<std::uint32_t> state = 0;  // how many helpers are in it, and `open`
    int sharers = 0;
    int core = -1;  // the caller's
    RangeTask task = nullptr;
    const void* context = nullptr;
    const Workers* workers = nullptr;
    Abandonable* watch = nullptr;
    std::vector<Share> shares;
  };

  static constexpr std::uint32_t open = 1 << 20;

  void start();
  void announce(std::uint64_t taken);
  void serve(int worker);
  void help(Job& job, int worker);
  static bool work(Job& job, int worker);
  void await_helpers(Job& job);

  struct Waiters {
    std::atomic<int> asleep = 0;
    std::mutex mutex;
    std::condition_variable changed;

    // Returns whether it holds.
    template <class Condition>
    bool sleep_until(Condition holds, std::optional<std::chrono::milliseconds> longest = {});
    void wake();
  };

  alignas(64) std::atomic<std::uint64_t> news_ = 0;
  std::atomic<std::uint64_t> taken_ = 0;  // a bit for each job that has a caller
  std::atomic<bool> stopping_ = false;
  std::array<Job, 64> jobs_;
  alignas(64) Waiters helpers_;
  Waiters callers_;
  std::once_flag is_started_;
  std::vector<std::thread> threads_;
};

}  // namespace fusible::detail::cpu
