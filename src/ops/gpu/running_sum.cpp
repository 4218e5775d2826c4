// A running sum as generated kernels: two for each halving of the axis.
#include "ops/along_axis.h"
#include "ops/gpu/library_ops.h"

namespace fusible::detail {
namespace {

// The odd places get the sums of pairs, whose running sum is final there. The even places follow from those.
void accumulate(const Array& terms, std::int64_t axis) {
  const std::int64_t n = terms.shape()[terms.ndim() + axis];
  if (n == 1) return;
  Array odd = terms[slicing(axis, {1, n, 2})];
  odd += terms[slicing(axis, {0, n - 1, 2})];
  accumulate(odd, axis);
  Array even = terms[slicing(axis, {2, n, 2})];
  even += terms[slicing(axis, {1, n - 1, 2})];
}

}  // namespace

Array running_sum_on_gpu(const GpuCall& gpu) {
  const Array& x = gpu.call.array(0);
  const std::int64_t axis = gpu.call.attributes.options[0];
  const Array totals = gpu.copy_of(x, is_float(x.dtype()) ? at_least_32_bits(x.dtype()) : x.dtype());
  accumulate(gpu.call.attributes.options[1] != 0 ? totals[slicing(axis, {.step = -1})] : totals, axis);
  return totals;
}

}  // namespace fusible::detail
