#pragma once

#include <memory>
#include <span>

#include "backend/cpu/isa.h"
#include "kernel/kernel.h"

// The CPU back end as the runtime sees it.
namespace fusible::detail::cpu {

/// What a plan's steps are given each time it runs.
struct Arguments {
  std::span<std::byte* const> buffers;
  std::span<const Element* const> scalars;
  std::byte* shared;      ///< memory for the step, of its `shared_bytes`
  std::int64_t rows = 0;  ///< if not zero, only this many of a kernel's rows are run
};

/// A kernel or a matrix product, ready to run. It refers to what it was made from, which must outlive it.
/// Once the workers have been reserved with its `scratch_bytes`, running it cannot fail. It ends early if it is
/// abandoned; see core/interrupt.h.
class Launch {
 public:
  Launch() = default;
  Launch(const Launch&) = delete;
  Launch& operator=(const Launch&) = delete;
  virtual ~Launch() = default;

  virtual void run(const Arguments& arguments) const = 0;

  std::int64_t scratch_bytes = 0;  ///< for each worker
  std::int64_t shared_bytes = 0;
  int blas_threads = 0;  ///< for `check_blas_memory`
  double cycles = 0;     ///< an estimate, on one thread
};

std::unique_ptr<Launch> prepare(const Kernel& kernel, Isa isa, int threads);
std::unique_ptr<Launch> prepare(const MatrixProduct& product, Isa isa, int threads);

}  // namespace fusible::detail::cpu
