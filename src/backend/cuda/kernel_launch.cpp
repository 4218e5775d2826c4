#include "backend/cuda/launch.h"
#include "core/fail.h"

namespace fusible::detail::cuda {

std::unique_ptr<Launch> prepare(const Kernel& /*kernel*/, Device /*device*/,
                                const std::filesystem::path& /*cache*/) {
  fail<DeviceError>("this version cannot generate kernels for a GPU");
}

}  // namespace fusible::detail::cuda
