#include "backend/cpu/cores.h"

#include <ctime>
#include <mutex>

namespace fusible::detail::cpu {
namespace {

constinit std::mutex moving;  // or one move could take another's narrow mask for the thread's own

// Setting a mask moves the thread before it returns, so the old one can be put back at once.
void move(pthread_t thread, bool comes_here) {
  const std::unique_lock lock(moving, std::try_to_lock);
  const int core = current_core();
  cpu_set_t allowed;
  if (!lock || core < 0 || pthread_getaffinity_np(thread, sizeof allowed, &allowed) != 0 ||
      !CPU_ISSET(core, &allowed))
    return;
  cpu_set_t wanted = allowed;
  if (comes_here) CPU_ZERO(&wanted);
  comes_here ? CPU_SET(core, &wanted) : CPU_CLR(core, &wanted);
  if (pthread_setaffinity_np(thread, sizeof wanted, &wanted) == 0)
    pthread_setaffinity_np(thread, sizeof allowed, &allowed);
}

}  // namespace

void leave_core() { move(pthread_self(), false); }

void bring_to_this_core(pthread_t thread) { move(thread, true); }

std::chrono::nanoseconds time_on_core(pthread_t thread) {
  clockid_t clock{};
  timespec time{};
  if (pthread_getcpuclockid(thread, &clock) == 0) clock_gettime(clock, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

}  // namespace fusible::detail::cpu
