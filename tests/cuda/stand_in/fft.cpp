// cuFFT's batched transforms of one axis, from the definition. What its manual leaves undefined gives NaN.
#include <cufftXt.h>

#include <complex>
#include <cstring>
#include <map>
#include <numbers>

#include "stand_in.h"

namespace {

constexpr std::size_t workspace_bytes = 64;

struct Plan {
  int gpu;
  cufftType type = CUFFT_C2C;
  long long length = 0;
  long long count = 0;
  void* workspace = nullptr;
};

std::map<cufftHandle, Plan>& plans() {
  static auto* all = new std::map<cufftHandle, Plan>;
  return *all;
}

template <class T>
void transform(const Plan& plan, void* input, void* output, int direction) {
  const bool from_real = plan.type == CUFFT_R2C || plan.type == CUFFT_D2Z;
  const bool to_real = plan.type == CUFFT_C2R || plan.type == CUFFT_Z2D;
  const long long n = plan.length;
  const long long half = n / 2 + 1;
  const double sign = from_real ? -1 : to_real ? 1 : direction;
  const auto* from = static_cast<const T*>(input);
  auto* to = static_cast<T*>(output);
  for (long long row = 0; row < plan.count; ++row) {
    std::vector<std::complex<double>> terms(n);
    for (long long j = 0; j < (to_real ? half : n); ++j) {
      terms[j].real(*from++);
      if (!from_real) terms[j].imag(*from++);
      if (!to_real) continue;
      if (j * 2 % n == 0 && terms[j].imag() != 0) terms[j] = NAN;
      terms[(n - j) % n] = std::conj(terms[j]);
    }
    for (long long k = 0; k < (from_real ? half : n); ++k) {
      std::complex<double> total = 0;
      for (long long j = 0; j < n; ++j)
        total += terms[j] * std::polar(1.0, sign * 2 * std::numbers::pi * (j * k % n) / n);
      *to++ = total.real();
      if (!to_real) *to++ = total.imag();
    }
  }
  if (to_real) std::memset(input, -1, plan.count * half * 2 * sizeof(T));
}

}  // namespace

cufftResult cufftCreate(cufftHandle* handle) {
  static int made = 0;
  plans().emplace(*handle = ++made, Plan{stand_in::current_gpu()});
  return CUFFT_SUCCESS;
}

cufftResult cufftDestroy(cufftHandle handle) {
  return plans().erase(handle) == 1 ? CUFFT_SUCCESS : CUFFT_INVALID_PLAN;
}

cufftResult cufftSetAutoAllocation(cufftHandle handle, int allocates) {
  return plans().at(handle).length == 0 && allocates == 0 ? CUFFT_SUCCESS : CUFFT_INVALID_VALUE;
}

cufftResult cufftMakePlanMany64(cufftHandle handle, int rank, long long* n, long long* from_sizes, long long,
                                long long, long long* to_sizes, long long, long long, cufftType type,
                                long long batch, size_t* bytes) {
  stand_in::require(rank == 1 && from_sizes == nullptr && to_sizes == nullptr, "the rows are dense");
  if (*n < 1 || batch < 1) return CUFFT_INVALID_SIZE;
  plans().at(handle) = {stand_in::current_gpu(), type, *n, batch};
  *bytes = workspace_bytes;
  return CUFFT_SUCCESS;
}

cufftResult cufftSetWorkArea(cufftHandle handle, void* workspace) {
  plans().at(handle).workspace = workspace;
  return CUFFT_SUCCESS;
}

cufftResult cufftXtExec(cufftHandle handle, void* input, void* output, int direction) {
  const Plan& plan = plans().at(handle);
  stand_in::require(plan.gpu == stand_in::current_gpu(), "a plan is used on its own GPU");
  stand_in::Access access;
  stand_in::require(access.open(reinterpret_cast<std::uint64_t>(plan.workspace)) >= workspace_bytes,
                    "the workspace is as large as was asked");
  for (const void* block : {input, output})
    stand_in::require(access.open(reinterpret_cast<std::uint64_t>(block)) > 0, "an operand is on this GPU");
  const bool is_wide = plan.type == CUFFT_Z2Z || plan.type == CUFFT_D2Z || plan.type == CUFFT_Z2D;
  (is_wide ? transform<double> : transform<float>)(plan, input, output, direction);
  return CUFFT_SUCCESS;
}
