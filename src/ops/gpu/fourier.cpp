// Lays a Fourier transform out for cuFFT, and scales its result.
#include "ops/fourier.h"

#include <cmath>

#include "backend/cuda/fourier.h"
#include "fusible/indexing.h"
#include "fusible/manipulation.h"
#include "ops/gpu/library_ops.h"
#include "ops/host.h"
#include "ops/linalg/matrices.h"

namespace fusible::detail {

Array fourier_on_gpu(const GpuCall& gpu) {
  const Op op = gpu.call.op;
  const auto [axis, scale, own] = gpu.call.attributes.options;
  const DType dtype = gpu.results[0].dtype;
  const std::int64_t extent = gpu.results[0].shape[axis_of(gpu.call)];
  Array terms = moveaxis(gpu.call.array(0), {axis}, {-1});
  const std::int64_t length = op == Op::rfft ? terms.shape().back() : extent;
  if (op == Op::irfft && is_complex(terms.dtype())) {
    // NumPy ignores the imaginary parts that a real signal cannot have. What cuFFT does with them is undefined.
    const Array k = coordinates(terms, -1);
    terms = where((k == 0) | (k * 2 == length), real(terms), terms);
  }
  const Array from = gpu.copy_of(terms, op == Op::rfft ? component(dtype) : promote_types(dtype, DType::complex64));
  Shape shape = from.shape();
  shape.back() = extent;
  const Array to = gpu.room({shape, dtype});
  cuda::run(
      {elements(from), from.dtype(), elements(to), dtype, to.size() / extent, length, op == Op::irfft || own != 0},
      gpu.device);
  Array result = moveaxis(to, {-1}, {axis});
  if (static_cast<Scale>(scale) == Scale::none) return result;
  const auto count = static_cast<double>(length);
  const double divisor = static_cast<Scale>(scale) == Scale::length ? count : std::sqrt(count);
  return is_complex(dtype) ? make_complex(real(result) / divisor, imag(result) / divisor) : result / divisor;
}

}  // namespace fusible::detail
