#pragma once

#include <pthread.h>
#include <sched.h>

#include <chrono>

// Where a helper runs when there are more threads than cores. If the system refuses a move, it stays where it is.
namespace fusible::detail::cpu {

/// The core of this thread, or -1.
inline int current_core() { return sched_getcpu(); }

/// Moves this thread to another core that it may use. It may come back later.
void leave_core();

/// How long a thread has run.
std::chrono::nanoseconds time_on_core(pthread_t thread);

/// Brings a thread that waits for a core to this one, if it may use it. It may leave later.
void bring_to_this_core(pthread_t thread);

}  // namespace fusible::detail::cpu
