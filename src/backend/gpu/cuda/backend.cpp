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

std::unique_ptr<Launch> Cuda::library_call(const Work& work, Device device) {
  const auto launch_of = [&]<class Job>(const Job& job) -> std::unique_ptr<Launch> {
    if constexpr (requires { cuda::prepare(job, device); }) return cuda::prepare(job, device);
    if constexpr (requires { cuda::queue(job, {}, device); }) return std::make_unique<CallLaunch<Job>>(job, device);
    return nullptr;
  };
  return std::visit(launch_of, work);
}

void Queued::run(const Arguments& arguments) const {
  const Current current(device);
  queue(arguments);
}

}  // namespace fusible::detail::cuda

fusible::detail::Backend& fusible::detail::cuda_backend() { return cuda::instance; }
