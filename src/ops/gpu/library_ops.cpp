#include "ops/gpu/library_ops.h"

#include <algorithm>

#include "backend/cuda/gpu.h"
#include "ops/along_axis.h"
#include "ops/placement.h"
#include "runtime/evaluate.h"
#include "runtime/record.h"

namespace fusible::detail {
namespace {

std::optional<Arrays> compute(const GpuCall& gpu) {
  const Op op = gpu.call.op;
  if (op >= Op::fft && op <= Op::irfft) return Arrays{fourier_on_gpu(gpu)};
  if (op >= Op::cholesky && op <= Op::pinv) return linalg_on_gpu(gpu);
  if (op == Op::cumulative_sum && gpu.call.operands.size() == 1) return Arrays{running_sum_on_gpu(gpu)};
  return std::nullopt;
}

}  // namespace

Array GpuCall::copy_of(const Array& x, DType dtype) const {
  NodeRef node = record_cast(x, dtype, x.shape());
  node->home = device;
  compute_on(*node, device);
  return Handle::make(std::move(node));
}

Array GpuCall::room(const Spec& spec) const {
  const std::int64_t bytes = count(spec.shape) * itemsize(spec.dtype);
  NodeRef node = Node::data(Buffer::allocate(bytes, cuda::memory(device)), spec.dtype, spec.shape);
  node->home = device;
  return Handle::make(std::move(node));
}

std::optional<Arrays> try_on_gpu(const Call& call, const Specs& results) {
  const EngineLock lock;
  if (!cuda::is_in_use()) return std::nullopt;
  const std::optional<Device> home = common_home(call);
  const Device device = home.value_or(default_device());
  if (!device.gpu() || std::ranges::any_of(call.operands, [](const Operand& x) { return x.array()->size() == 0; }))
    return std::nullopt;
  Arrays placed;
  for (const Operand& operand : call.operands) placed.push_back(fixed(*operand.array(), device));
  const std::vector<Operand> operands(placed.begin(), placed.end());
  std::optional<Arrays> arrays = compute({{call.op, operands, call.attributes}, results, device});
  for (std::size_t i = 0; arrays && i < results.size(); ++i) {
    Array& result = (*arrays)[i];
    if (result.dtype() != results[i].dtype || !is_contiguous(Handle::layout(result)))
      result = astype(result, results[i].dtype);
    if (Handle::node(result).home != home) result = with_home(std::move(result), home);
  }
  return arrays;
}

}  // namespace fusible::detail
