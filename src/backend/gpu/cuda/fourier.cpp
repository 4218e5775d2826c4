// cuFFT.

#include "backend/gpu/cuda/driver.h"
#include "backend/gpu/cuda/gpu.h"
#include "backend/gpu/cuda/launch.h"
#include "core/bounded_cache.h"
#include "core/counters.h"
#include "core/fail.h"
#include "core/lock.h"

namespace fusible::detail::cuda {
namespace {

constexpr std::size_t plan_cache_bytes = 8 << 10;  // about 30 plans, since each keeps tables on its GPU

void check_fft(Status status) {
  if (status == fft_out_of_memory) fail<MemoryError>("cuFFT ran out of memory");
  if (status != 0) fail<DeviceError>("cuFFT failed with status {}", status);
}

// A new plan queues its work on the default stream.
struct FftPlan : Immovable {
  explicit FftPlan(Device device) : device(device), fft(api_for<Fft>(device)) { check_fft(fft.create(&handle)); }
  ~FftPlan() {
    quietly(device, [&] {
      cuda_backend().wait();
      fft.destroy(handle);
    });
  }

  Device device;
  const Fft& fft;
  int handle = 0;
  std::size_t workspace_bytes = 0;
};

std::shared_ptr<FftPlan> plan_for(const RowTransforms& job, Device device) {
  static auto* plans = new BoundedCache<FftPlan>(plan_cache_bytes);  // never destroyed: it is used during exit
  const int kind = !is_complex(job.from) ? fft_from_real : is_complex(job.to) ? fft_complex : fft_to_real;
  const int type = kind + (component(job.to) == DType::float64 ? fft_wide : 0);
  return plans->get(fmt::format("{} {} {} {}", Backend::number(device), type, job.count, job.length), [&] {
    EngineLock::release_host();
    auto plan = std::make_shared<FftPlan>(device);
    long long length = job.length;
    check_fft(plan->fft.set_allocation(plan->handle, 0));
    check_fft(plan->fft.plan(plan->handle, 1, &length, nullptr, 1, 0, nullptr, 1, 0, type, job.count,
                             &plan->workspace_bytes));
    return plan;
  });
}

}  // namespace

void queue(const RowTransforms& job, Buffers buffers, Device device) {
  const std::shared_ptr<FftPlan> plan = plan_for(job, device);
  const Buffer workspace =
      Buffer::allocate(static_cast<std::int64_t>(plan->workspace_bytes) + 1, cuda_backend().memory(device));
  check_fft(plan->fft.set_workspace(plan->handle, workspace.data()));
  check_fft(plan->fft.run(plan->handle, buffers[0], buffers[1], job.inverse ? fft_inverse : fft_forward));
  counters().kernels_launched += 1;
}

}  // namespace fusible::detail::cuda
