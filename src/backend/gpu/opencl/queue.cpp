#include "backend/gpu/opencl/queue.h"

#include <map>
#include <thread>

#include "core/counters.h"
#include "core/lock.h"

namespace fusible::detail::opencl {
namespace {

constexpr std::uint64_t launches_between_milestones = 256;

std::map<int, Queue>& queues() {
  static auto* all = new std::map<int, Queue>;  // never destroyed: arrays may be used during exit
  return *all;
}

// A driver's threads must not be at work while its libraries are torn down. The thread that exits has lost what the
// driver kept for it, so a new one waits.
void finish_all() {
  if (is_forked()) return;
  try {
    const std::jthread waiter([] {
      for (const auto& [number, queue] : queues()) api().clFinish(queue.commands);
    });
  } catch (const std::system_error&) {
    return;
  }
}

}  // namespace

Queue& Queue::of(Device device) {
  return queues().try_emplace(Backend::number(device), card(device)).first->second;
}

Queue::Queue(const Card& card) {
  const std::array<cl_context_properties, 3> properties{CL_CONTEXT_PLATFORM,
                                                        std::bit_cast<cl_context_properties>(card.platform), 0};
  context = made("opening a device", [&](cl_int* status) {
    return api().clCreateContext(properties.data(), 1, &card.id, nullptr, nullptr, status);
  });
  cl_int status = CL_SUCCESS;
  commands = api().clCreateCommandQueue(context, card.id, 0, &status);
  if (status != CL_SUCCESS) api().clReleaseContext(context);
  check(status, "opening a device");
}

void Queue::launch(cl_kernel kernel, std::int64_t blocks) {
  const std::size_t group = gpu::block_threads;
  const std::size_t threads = group * static_cast<std::size_t>(blocks);
  const bool is_milestone = ++launches_ % launches_between_milestones == 0;
  cl_event event = nullptr;
  check(api().clEnqueueNDRangeKernel(commands, kernel, 1, nullptr, &threads, &group, 0, nullptr,
                                     is_milestone ? &event : nullptr),
        "launching a kernel");
  const Owned<cl_event> earlier = is_milestone ? std::exchange(milestone_, Owned<cl_event>(event)) : nullptr;
  check(api().clFlush(commands), "launching a kernel");
  if (launches_ == 1) std::atexit(finish_all);  // after the driver's compiler has added its own
  if (earlier == nullptr) return;
  EngineLock::release_host();
  event = earlier.get();
  check(api().clWaitForEvents(1, &event), "running kernels");
}

void Queue::wait() {
  EngineLock::release_host();
  counters().synchronizations += 1;
  check(api().clFinish(commands), "running kernels");
}

void OpenCl::wait() {
  if (is_forked()) return;
  for (auto& [number, queue] : queues()) queue.wait();
}

}  // namespace fusible::detail::opencl
