#pragma once

#include <chrono>

#include <atomic>
#include "schedule/plan.h"

// Collects a profile. The caller holds the engine lock.
namespace fusible::detail {

inline constinit std::atomic<bool> is_profiling = false;

/// A number for the place in the user's code that the engine was called from, for `Node::source`.
std::int32_t current_source();

/// While it lives, this thread's work counts as made at `source`, unless that is 0. It needs no lock.
class SourceScope : Immovable {
 public:
  explicit SourceScope(std::int32_t source) : saved_(source != 0 ? std::exchange(given, source) : -1) {}
  ~SourceScope() {
    if (saved_ >= 0) given = saved_;
  }

  static inline constinit thread_local std::int32_t given = 0;

 private:
  std::int32_t saved_;
};

/// Measures the time from when it is made, less that of any evaluation meanwhile.
class Stopwatch {
 public:
  Stopwatch();

  void report_step(const Plan::Step& step, std::int32_t source) const;
  void report_library_call(std::string_view name, std::int64_t bytes) const;
  void report_evaluation(std::string_view cause) const;

 private:
  double seconds() const;
  static void report_kernel(std::string ops, std::int32_t source, std::int64_t bytes, double taken);

  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  double evaluating_before_ = 0;
};

}  // namespace fusible::detail
