#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <vector>

#include "fusible/device.h"
#include "kernel/kernel.h"

// A plan's steps on a GPU, as the runtime sees them.
namespace fusible::detail::cuda {

/// What a plan's steps are given each time it runs.
struct Arguments {
  std::span<std::byte* const> buffers;
  std::span<const Element* const> scalars;
  std::byte* scratch;  ///< memory on the GPU for the step, of its `scratch_bytes`
  bool tf32;
};

class Module;

/// A kernel or a matrix product, which can be queued after `compile`. What it was made from must outlive it.
class Launch {
 public:
  Launch() = default;
  Launch(const Launch&) = delete;
  Launch& operator=(const Launch&) = delete;
  virtual ~Launch() = default;

  /// Queues the work, and counts its launches. The GPU's context must be current.
  virtual void run(const Arguments& arguments) const = 0;

  std::int64_t scratch_bytes = 0;
  std::vector<Module*> modules;  ///< those that it holds
};

std::unique_ptr<Launch> prepare(const Kernel& kernel, Device device);
std::unique_ptr<Launch> prepare(const MatrixProduct& product, Device device);

/// Compiles the new kernels of a plan, on up to so many threads. `cache` is the folder for compiled kernels.
void compile(std::span<const std::unique_ptr<Launch>> launches, Device device, const std::filesystem::path& cache,
             int threads);

}  // namespace fusible::detail::cuda
