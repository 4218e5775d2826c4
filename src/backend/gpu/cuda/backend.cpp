#include "backend/gpu/cuda/compiler.h"
#include "backend/gpu/cuda/gpu.h"
#include "backend/gpu/cuda/launch.h"

namespace fusible::detail {
namespace {

template <class Job>
class CallLaunch final : public cuda::Queued {
 public:
  CallLaunch(const Job& job, Device device) : Queued(device), job_(job) {}

  void queue(const Arguments& arguments) const override { cuda::queue(job_, arguments.buffers, device); }

 private:
  const Job& job_;
};

class Cuda final : public Backend {
 public:
  std::string_view name() const override { return "cuda"; }
  int count() override { return cuda::gpu_count(); }
  std::string what_is_missing(int number) override { return cuda::what_is_missing(number); }
  std::string description() override { return "GPUs: " + cuda::description() + "\n"; }
  std::vector<int> dlpack_types() const override { return {2, 13}; }  // the second is managed memory

  DeviceMemory* memory(Device device) override { return cuda::memory(device); }
  std::int64_t cached_bytes() override { return cuda::cached_bytes(); }
  std::optional<int> holder_of(const void* address) override { return cuda::gpu_holding(address); }

  void copy(Device to_device, std::byte* to, Device from_device, const std::byte* from,
            std::int64_t bytes) override {
    if (is_host(to_device)) return cuda::download(from_device, to, from, bytes);
    (is_host(from_device) ? cuda::upload : cuda::copy)(to_device, to, from, bytes);
  }

  std::unique_ptr<Launch> prepare(const Work& work, Device device, const Settings& /*settings*/) override {
    const auto launch_of = [&]<class Job>(const Job& job) -> std::unique_ptr<Launch> {
      if constexpr (requires { cuda::prepare(job, device); }) return cuda::prepare(job, device);
      if constexpr (requires { cuda::queue(job, {}, device); })
        return std::make_unique<CallLaunch<Job>>(job, device);
      throw Refused();
    };
    return std::visit(launch_of, work);
  }

  void compile(const Launches& launches, Device device, const Settings& settings) override {
    std::vector<cuda::Module*> modules;
    for (const std::unique_ptr<Launch>& launch : launches)
      std::ranges::copy(static_cast<const cuda::Queued&>(*launch).modules, std::back_inserter(modules));
    cuda::load_all(modules, device, settings.cache_dir, settings.threads);
  }

  std::byte* reserve(Workspace& space, const Needs& needs, Device device, const Settings& /*settings*/) override {
    if (needs.shared_bytes > 0) space.memory = Buffer::allocate(needs.shared_bytes, memory(device));
    return space.memory.data();
  }

  void wait() override { cuda::synchronize(); }
  void order_before(Device device, void* stream) override { cuda::order_before(device, stream); }
  void order_after(Device device, void* stream) override { cuda::order_after(device, stream); }
};

constinit Cuda instance;

}  // namespace

void cuda::Queued::run(const Arguments& arguments) const {
  const Current current(device);
  queue(arguments);
}

Backend& cuda_backend() { return instance; }

}  // namespace fusible::detail
