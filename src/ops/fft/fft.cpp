#include "fusible/fft.h"

#include <cmath>

#include "dispatch/library.h"
#include "dispatch/op.h"
#include "dispatch/transform.h"
#include "ops/fft/on_host.h"
#include "ops/linalg/matrices.h"
#include "ops/view/slabs.h"

namespace fusible {

using namespace detail;
using fft::Norm;
using FftKind = fft::Task::Kind;

namespace {

constinit std::atomic<fft::Provider> registered_provider = nullptr;

DType complex_dtype(DType dtype) { return promote_types(inexact(dtype), DType::complex64); }

Norm swapped(Norm norm) {
  return norm == Norm::ortho ? norm : norm == Norm::forward ? Norm::backward : Norm::forward;
}

// The scales are in the order of the norms that give them to a forward transform.
std::int64_t scale_of(Norm norm, bool inverse) { return static_cast<std::int64_t>(inverse ? swapped(norm) : norm); }

// The elements of `x` at `positions` along an axis, and zero past its end. The extents may be symbolic.
Array zero_extended(const Array& x, const Array& positions, std::int64_t axis) {
  return where(positions < extent_of(x, axis), take_along_axis(x, positions, axis, Bounds::clamp), false);
}

// Whether each term of half a spectrum also stands for its conjugate in the other half.
Array is_doubled(const Array& half, const Array& signal, std::int64_t axis) {
  const Array k = coordinates(half, axis);
  return (k != 0) & (2 * k != extent_of(signal, axis));
}

// What the three transforms share. Each is linear, so it is its own derivative, and its adjoint runs the other way.
struct Fourier {
  std::int64_t axis = 0;
  std::int64_t scale = 0;  // 0, 1 or 2 divides the result by 1, the root of the length or the length

  Fields fields() { return {{"axis", &axis}, {"scale", &scale}}; }

  // The spec of a complex result with the operand's shape.
  Spec checked(const Call& call) const {
    if (scale < 0 || scale > 2) fail<ValueError>("{}: the scale is 0, 1 or 2, not {}", call.op.name(), scale);
    check_terms(call, call.array(0).shape()[axis_of(call, axis)] != 0);
    return {call.array(0).shape(), complex_dtype(call.array(0).dtype())};
  }

  void check_terms(const Call& call, bool are_right) const {
    if (are_right) return;
    fail<ValueError>("{}: axis {} of shape {} has the wrong number of terms", call.op.name(), axis,
                     describe(call.array(0).shape()));
  }

  double divisor(std::int64_t length) const {
    return scale == 0 ? 1 : scale == 1 ? std::sqrt(static_cast<double>(length)) : static_cast<double>(length);
  }

  Array on_host(FftKind kind, const Call& call, const Spec& result) const {
    using Kind = cpu::Transforms::Kind;
    const Array& x = call.array(0);
    if (x.size() == 0) return zeros(result.shape, result.dtype);
    const Array input =
        snapshot(in_dtype(x, kind == FftKind::rfft ? working(x.dtype()) : complex_dtype(x.dtype())));
    if (const fft::Provider provider = registered_provider)
      return by_provider(provider, kind, call, contiguous(input), result);
    const std::size_t along = axis_of(call, axis);
    const std::int64_t length = (kind == FftKind::rfft ? x.shape() : result.shape)[along];
    return transform_on_host(input, along,
                             kind == FftKind::rfft    ? Kind::from_real
                             : kind == FftKind::irfft ? Kind::to_real
                                                      : Kind::complex,
                             kind == FftKind::ifft || kind == FftKind::irfft, length, 1 / divisor(length));
  }

  Array by_provider(fft::Provider provider, FftKind kind, const Call& call, const Array& input,
                    const Spec& result) const {
    Array output = uninitialized(result);
    const auto memory = [](const Array& y, std::byte* data, bool writable) {
      return Memory{data, y.dtype(), y.shape(), Handle::layout(y).strides, writable, std::make_shared<Array>(y)};
    };
    const auto norm = static_cast<Norm>(scale);
    const auto run = [&](Buffers at) {
      provider({kind, memory(input, at[0], false), memory(output, at[1], true), axis_of(call, axis),
                kind == FftKind::ifft || kind == FftKind::irfft ? swapped(norm) : norm});
    };
    call_library(HostLoop{.cycles = 0, .run = run, .is_foreign = true}, std::array{input, output});
    return output;
  }

  Arrays by_rows(FftKind kind, const DeviceCall& call) const {
    const DType dtype = call.results[0].dtype;
    const std::int64_t extent = call.results[0].shape[axis_of(call, axis)];
    Array terms = moveaxis(call.array(0), {axis}, {-1});
    const std::int64_t length = kind == FftKind::rfft ? terms.shape().back() : extent;
    if (kind == FftKind::irfft && is_complex(terms.dtype())) {
      // NumPy ignores the imaginary parts that a real signal cannot have. What a device does with them is
      // undefined.
      const Array k = coordinates(terms, -1);
      terms = where((k == 0) | (k * 2 == length), real(terms), terms);
    }
    const Array from =
        writable_copy(terms, kind == FftKind::rfft ? component(dtype) : complex_dtype(dtype), call.device);
    Shape shape = from.shape();
    shape.back() = extent;
    const Array to = uninitialized({shape, dtype}, call.device);
    call_library(RowTransforms{from.dtype(), dtype, to.size() / extent, length,
                               kind == FftKind::irfft || kind == FftKind::ifft},
                 std::array{from, to}, call.device);
    const Array result = moveaxis(to, {-1}, {axis});
    if (scale == 0) return {result};
    const double by = divisor(length);
    return {is_complex(dtype) ? make_complex(real(result) / by, imag(result) / by) : result / by};
  }

  static Sparse push(const Step& step, const Sparse& tangents) { return push_linear(step, tangents); }
  Array reached(const Step& /*step*/, const Array& mask, bool /*backward*/) const { return any(mask, axis, true); }
};

struct Fft : Fourier {
  static constexpr std::string_view name = "fft";
  bool inverse = false;

  Fields fields() { return {{"axis", &axis}, {"scale", &scale}, {"inverse", &inverse}}; }
  FftKind kind() const { return inverse ? FftKind::ifft : FftKind::fft; }
  Spec infer(const Call& call) const { return checked(call); }
  Array compute(const Call& call, const Specs& results) const { return on_host(kind(), call, results[0]); }
  Arrays on_device(const DeviceCall& call) const { return by_rows(kind(), call); }

  Sparse pull(const Step& /*step*/, const Active& /*active*/, const Sparse& cotangents) const {
    return {apply_all(Fft{*this, !inverse}, {cotangents[0].value()})[0]};
  }
};

struct Irfft : Fourier {
  static constexpr std::string_view name = "irfft";
  std::int64_t n = 0;  // the length of the result, where 0 is the even one

  Fields fields() { return {{"axis", &axis}, {"scale", &scale}, {"n", &n}}; }

  Spec infer(const Call& call) const {
    Spec result = checked(call);
    std::int64_t& extent = result.shape[axis_of(call, axis)];
    check_terms(call, n == 0 ? extent != 1 : n > 0 && may_equal(n / 2 + 1, extent));
    check_spec(name, result);
    extent = n > 0 ? n : extent < 0 ? unknown_extent : 2 * (extent - 1);
    return {result.shape, component(result.dtype)};
  }

  Array compute(const Call& call, const Specs& results) const { return on_host(FftKind::irfft, call, results[0]); }
  Arrays on_device(const DeviceCall& call) const { return by_rows(FftKind::irfft, call); }

  Sparse pull(const Step& step, const Active& /*active*/, const Sparse& cotangents) const {
    const Array half = fft::rfft(cotangents[0].value(), std::nullopt, axis, static_cast<Norm>(scale));
    return {where(is_doubled(step.array(0), step.results[0], axis), 2 * half, half)};
  }
};

struct Rfft : Fourier {
  static constexpr std::string_view name = "rfft";

  Spec infer(const Call& call) const {
    const DType dtype = call.array(0).dtype();
    if (is_complex(dtype)) fail<TypeError>("rfft: it takes a real array, not {}", fusible::name(dtype));
    Spec result = checked(call);
    std::int64_t& extent = result.shape[axis_of(call, axis)];
    extent = extent < 0 ? unknown_extent : extent / 2 + 1;
    return result;
  }

  Array compute(const Call& call, const Specs& results) const { return on_host(FftKind::rfft, call, results[0]); }
  Arrays on_device(const DeviceCall& call) const { return by_rows(FftKind::rfft, call); }

  // `n` cannot be a symbol, so there the whole spectrum is transformed.
  Sparse pull(const Step& step, const Active& /*active*/, const Sparse& cotangents) const {
    const Array& x = step.array(0);
    const Array& g = cotangents[0].value();
    const std::int64_t n = x.shape()[x.ndim() + axis];
    if (n < 0) return {apply_all(Fft{*this, true}, {zero_extended(g, coordinates(x, axis), axis)})[0]};
    return {apply_all(Irfft{*this, n}, {where(is_doubled(g, x, axis), 0.5 * g, g)})[0]};
  }
};

Array resized(const Array& x, std::int64_t n, std::int64_t axis) {
  const std::size_t position = x.ndim() + axis;
  const std::int64_t extent = x.shape()[position];
  if (extent == n) return x;
  if (extent > n) return x[slicing(axis, {0, n})];
  Shape shape = extent == 0 ? x.shape() : Shape::filled(x.ndim(), 1);
  shape[position] = n;
  return extent == 0 ? zeros(shape, x.dtype()) : zero_extended(x, reshape(arange(n), shape), axis);
}

// One transform, with its errors under the name that was called.
Array transform(std::string_view function, FftKind op, const Array& x, std::optional<std::int64_t> n,
                std::int64_t axis, Norm norm) {
  const std::size_t position = normalize_axis(function, axis, x.shape());
  const std::int64_t extent = x.shape()[position];
  if (op == FftKind::rfft && is_complex(x.dtype()))
    fail<TypeError>("{}: it takes a real array, not {}", function, name(x.dtype()));
  if (n ? *n < 1 : extent == 0 || (op == FftKind::irfft && extent == 1)) {
    fail<ValueError>("{}: a transform along axis {} of shape {} cannot have length {}", function, axis,
                     describe(x.shape()), n.value_or(0));
  }
  axis = from_end(function, axis, x);
  const Array input = n ? resized(x, op == FftKind::irfft ? *n / 2 + 1 : *n, axis) : x;
  const Fourier along{axis, scale_of(norm, op == FftKind::ifft || op == FftKind::irfft)};
  if (op == FftKind::irfft) return apply_all(Irfft{along, n.value_or(0)}, {input})[0];
  return (op == FftKind::rfft ? apply_all(Rfft{along}, {input})
                              : apply_all(Fft{along, op == FftKind::ifft}, {input}))[0];
}

// `last` is the op for the last of the axes. A real array is only at that end of the steps.
Array transform_axes(std::string_view function, FftKind last, Array x, const std::optional<Dims>& s,
                     const Axes& given, Norm norm) {
  Dims axes = given.list().value_or(Dims());
  for (std::int64_t left = s ? std::ssize(*s) : std::ssize(x.shape()); !given.list() && left > 0; --left)
    axes.push_back(-left);
  if (s && s->size() != axes.size())
    fail<ValueError>("{}: lengths {} and axes {} differ in number", function, describe(*s), describe(axes));
  if (axes.empty() && last != FftKind::fft && last != FftKind::ifft)
    fail<ValueError>("{}: it needs an axis", function);
  if (axes.empty()) return astype(x, complex_dtype(x.dtype()));
  const Shape shape = x.shape();
  for (std::size_t step = 0; step < axes.size(); ++step) {
    const std::size_t i = last == FftKind::irfft ? step : axes.size() - 1 - step;
    const FftKind op = i + 1 == axes.size()                              ? last
                       : last == FftKind::ifft || last == FftKind::irfft ? FftKind::ifft
                                                                         : FftKind::fft;
    const std::int64_t given = s ? (*s)[i] : -1;
    if (given != -1) {
      x = transform(function, op, x, given, axes[i], norm);
    } else if (s && op == FftKind::irfft) {
      x = transform(function, op, x, shape[normalize_axis(function, axes[i], shape)], axes[i], norm);
    } else {
      x = transform(function, op, x, std::nullopt, axes[i], norm);
    }
  }
  return x;
}

Array frequencies(std::string_view function, std::int64_t n, double d, DType dtype, bool one_sided) {
  if (n < 1) fail<ValueError>("{}: n must be positive, not {}", function, n);
  if (!is_float(dtype)) fail<TypeError>("{}: the dtype must be a real float, not {}", function, name(dtype));
  const Array k = arange(one_sided ? n / 2 + 1 : n);
  return astype((one_sided ? k : where(k > (n - 1) / 2, k - n, k)) / (static_cast<double>(n) * d), dtype);
}

Array shifted(std::string_view function, const Array& x, const Axes& given, bool inverse) {
  Dims axes = given.list().value_or(Dims());
  for (std::int64_t axis = 0; !given.list() && axis < std::ssize(x.shape()); ++axis) axes.push_back(axis);
  Array result = axes.empty() ? copy(x) : x;
  for (const std::int64_t axis : axes) {
    const std::int64_t extent = x.shape()[normalize_axis(function, axis, x.shape())];
    if (extent >= 0) {
      result = roll(result, {inverse ? -(extent / 2) : extent / 2}, axis);
      continue;
    }
    const Array n = extent_of(x, axis);
    const Array positions = (coordinates(x, axis) + floor_divide(inverse ? n : n + 1, 2)) % n;
    result = take_along_axis(result, positions, axis, Bounds::clamp);
  }
  return result;
}

}  // namespace

namespace fft {

Array fft(const Array& x, std::optional<std::int64_t> n, std::int64_t axis, Norm norm) {
  return transform("fft", FftKind::fft, x, n, axis, norm);
}
Array ifft(const Array& x, std::optional<std::int64_t> n, std::int64_t axis, Norm norm) {
  return transform("ifft", FftKind::ifft, x, n, axis, norm);
}
Array rfft(const Array& x, std::optional<std::int64_t> n, std::int64_t axis, Norm norm) {
  return transform("rfft", FftKind::rfft, x, n, axis, norm);
}
Array irfft(const Array& x, std::optional<std::int64_t> n, std::int64_t axis, Norm norm) {
  return transform("irfft", FftKind::irfft, x, n, axis, norm);
}
Array hfft(const Array& x, std::optional<std::int64_t> n, std::int64_t axis, Norm norm) {
  return transform("hfft", FftKind::irfft, conjugate(x), n, axis, swapped(norm));
}
Array ihfft(const Array& x, std::optional<std::int64_t> n, std::int64_t axis, Norm norm) {
  return conj(transform("ihfft", FftKind::rfft, x, n, axis, swapped(norm)));
}

Array fftn(const Array& x, const std::optional<Dims>& s, const Axes& axes, Norm norm) {
  return transform_axes("fftn", FftKind::fft, x, s, axes, norm);
}
Array ifftn(const Array& x, const std::optional<Dims>& s, const Axes& axes, Norm norm) {
  return transform_axes("ifftn", FftKind::ifft, x, s, axes, norm);
}
Array rfftn(const Array& x, const std::optional<Dims>& s, const Axes& axes, Norm norm) {
  return transform_axes("rfftn", FftKind::rfft, x, s, axes, norm);
}
Array irfftn(const Array& x, const std::optional<Dims>& s, const Axes& axes, Norm norm) {
  return transform_axes("irfftn", FftKind::irfft, x, s, axes, norm);
}

Array fftfreq(std::int64_t n, double d, DType dtype) { return frequencies("fftfreq", n, d, dtype, false); }
Array rfftfreq(std::int64_t n, double d, DType dtype) { return frequencies("rfftfreq", n, d, dtype, true); }

Array fftshift(const Array& x, const Axes& axes) { return shifted("fftshift", x, axes, false); }
Array ifftshift(const Array& x, const Axes& axes) { return shifted("ifftshift", x, axes, true); }

void set_provider(Provider provider) { registered_provider = provider; }

}  // namespace fft
}  // namespace fusible
