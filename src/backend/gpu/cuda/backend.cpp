#include "backend/gpu/cuda/compiler.h"
#include "backend/gpu/cuda/gpu.h"
#include "backend/gpu/cuda/launch.h"

namespace fusible::detail::cuda {
namespace {

template <class Job>
class CallLaunch final : public Queued {
 public:
  CallLaunch(const Job& job, Device device) : Queued(device), job_(job) {}

  void queue(const Arguments& arguments) const override { cuda::queue(job_, arguments.buffers, device); }

 private:
  const Job& job_;
};

constinit Cuda instance;

}  // namespace

std::unique_ptr<Launch> Cuda::prepare(const Work& work, Device device, const Settings& /*settings*/) {
  const auto launch_of = [&]<class Job>(const Job& job) -> std::unique_ptr<Launch> {
    if constexpr (requires { cuda::prepare(job, device); }) return cuda::prepare(job, device);
    if constexpr (requires { cuda::queue(job, {}, device); }) return std::make_unique<CallLaunch<Job>>(job, device);
    throw Refused();
  };
  return std::visit(launch_of, work);
}

void Cuda::compile(const Launches& launches, Device device, const Settings& settings) {
  std::vector<Module*> modules;
  for (const std::unique_ptr<Launch>& launch : launches)
    std::ranges::copy(static_cast<const Queued&>(*launch).modules, std::back_inserter(modules));
  load_all(modules, device, settings.cache_dir, settings.threads);
}

std::byte* Cuda::reserve(Workspace& space, const Needs& needs, Device device, const Settings& /*settings*/) {
  if (needs.shared_bytes > 0) space.memory = Buffer::allocate(needs.shared_bytes, memory(device));
  return space.memory.data();
}

void Queued::run(const Arguments& arguments) const {
  const Current current(device);
  queue(arguments);
}

}  // namespace fusible::detail::cuda

fusible::detail::Backend& fusible::detail::cuda_backend() { return cuda::instance; }
