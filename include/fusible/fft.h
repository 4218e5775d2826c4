#pragma once

#include <optional>

#include "fusible/array.h"
#include "fusible/memory.h"

// Discrete Fourier transforms. A length `n`, or one in `s`, cuts its axis short or pads it with zeros first.
// Integers and booleans are computed as float64, and float16 as float32.
namespace fusible::fft {

/// Which direction is divided by the length. With `ortho`, both are divided by its square root.
enum class Norm : std::uint8_t { backward, ortho, forward };

/// The transform along one axis.
Array fft(const Array& x, std::optional<std::int64_t> n = {}, std::int64_t axis = -1, Norm norm = Norm::backward);
/// The inverse of `fft`.
Array ifft(const Array& x, std::optional<std::int64_t> n = {}, std::int64_t axis = -1, Norm norm = Norm::backward);

/// The first n / 2 + 1 terms of the transform of a real array. The others are their conjugates.
Array rfft(const Array& x, std::optional<std::int64_t> n = {}, std::int64_t axis = -1, Norm norm = Norm::backward);
/// The inverse of `rfft`. `n` is the length of the result, which by default is even.
Array irfft(const Array& x, std::optional<std::int64_t> n = {}, std::int64_t axis = -1, Norm norm = Norm::backward);

/// The real transform of a Hermitian signal, from its first half. `n` is as for `irfft`.
Array hfft(const Array& x, std::optional<std::int64_t> n = {}, std::int64_t axis = -1, Norm norm = Norm::backward);
/// The inverse of `hfft`.
Array ihfft(const Array& x, std::optional<std::int64_t> n = {}, std::int64_t axis = -1, Norm norm = Norm::backward);

/// `fft` along each axis. With `s` alone they are the last ones. A length of -1 is the axis's own.
Array fftn(const Array& x, const std::optional<Dims>& s = {}, const Axes& axes = {}, Norm norm = Norm::backward);
/// The inverse of `fftn`.
Array ifftn(const Array& x, const std::optional<Dims>& s = {}, const Axes& axes = {}, Norm norm = Norm::backward);

/// `rfft` along the last of the axes, and `fft` along the others.
Array rfftn(const Array& x, const std::optional<Dims>& s = {}, const Axes& axes = {}, Norm norm = Norm::backward);
/// The inverse of `rfftn`. `s` gives the lengths of the result.
Array irfftn(const Array& x, const std::optional<Dims>& s = {}, const Axes& axes = {}, Norm norm = Norm::backward);

/// The frequency of each term of `fft`, for `n` samples that are `d` apart.
Array fftfreq(std::int64_t n, double d = 1, DType dtype = DType::float64);
/// The frequency of each term of `rfft`.
Array rfftfreq(std::int64_t n, double d = 1, DType dtype = DType::float64);

/// `x` rolled so that the term of frequency zero is in the middle of each axis.
Array fftshift(const Array& x, const Axes& axes = {});
/// The inverse of `fftshift`.
Array ifftshift(const Array& x, const Axes& axes = {});

/// One transform along one axis, as the function that `kind` names defines it. The input has the right length and
/// precision, and is complex unless the kind is `rfft`. Neither array is empty.
struct Task {
  enum class Kind : std::uint8_t { fft, ifft, rfft, irfft };

  Kind kind;
  Memory input;
  Memory output;
  std::size_t axis;
  Norm norm;
};

/// Fills a task's output. It may throw, and several threads may call it at once.
using Provider = void (*)(const Task& task);

/// Has other code transform host memory, such as a vendor's library. With null, Fusible's own does.
void set_provider(Provider provider);

}  // namespace fusible::fft
