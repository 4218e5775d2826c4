#include "fusible/fft.h"

#include <atomic>

#include "core/fail.h"
#include "fusible/creation.h"
#include "fusible/elementwise.h"
#include "fusible/indexing.h"
#include "fusible/manipulation.h"
#include "ops/fourier.h"
#include "ops/host.h"
#include "ops/linalg/matrices.h"
#include "ops/shape_rules.h"
#include "ops/slabs.h"
#include "ops/transform.h"

namespace fusible {

using namespace detail;
using fft::Norm;

namespace {

constinit std::atomic<fft::Provider> registered_provider = nullptr;

DType complex_dtype(DType dtype) { return promote_types(inexact(dtype), DType::complex64); }

Specs infer_transform(const Call& call) {
  const Array& x = call.array(0);
  const auto [axis, scale, own] = call.attributes.options;
  const std::string_view function = name(call.op);
  if (scale < 0 || scale > static_cast<int>(Scale::length))
    fail<ValueError>("{}: the scale is 0, 1 or 2, not {}", function, scale);
  if (call.op == Op::rfft && is_complex(x.dtype()))
    fail<TypeError>("rfft: it takes a real array, not {}", name(x.dtype()));
  Spec result{x.shape(), complex_dtype(x.dtype())};
  std::int64_t& extent = result.shape[axis_of(call)];
  if (extent == 0 ||
      (call.op == Op::irfft && (own == 0 ? extent == 1 : own < 0 || !may_equal(own / 2 + 1, extent))))
    fail<ValueError>("{}: axis {} of shape {} has the wrong number of terms", function, axis, describe(x.shape()));
  if (call.op == Op::rfft) extent = extent < 0 ? unknown_extent : extent / 2 + 1;
  if (call.op == Op::irfft) {
    check_spec(function, result);
    extent = own > 0 ? own : extent < 0 ? unknown_extent : 2 * (extent - 1);
    result.dtype = component(result.dtype);
  }
  return {result};
}

Memory memory_of(const Array& x, bool writable) {
  return {elements(x), x.dtype(), x.shape(), Handle::layout(x).strides, writable, std::make_shared<Array>(x)};
}

Norm swapped(Norm norm) {
  return norm == Norm::ortho ? norm : norm == Norm::forward ? Norm::backward : Norm::forward;
}

// The scales are in the order of the norms that give them to a forward transform.
std::int64_t scale_of(Norm norm, bool inverse) { return static_cast<std::int64_t>(inverse ? swapped(norm) : norm); }

Arrays execute_transform(const Call& call, const Specs& results) {
  using Kind = fft::Task::Kind;
  const auto [axis, scale, own] = call.attributes.options;
  const Array& x = call.array(0);
  const fft::Provider provider = registered_provider;
  if (provider == nullptr)
    fail<Error>("{}: no provider of Fourier transforms is registered; use Python, or fft::set_provider",
                name(call.op));
  if (x.size() == 0) return {zeros(results[0].shape, results[0].dtype)};
  const Kind kind = call.op == Op::rfft    ? Kind::rfft
                    : call.op == Op::irfft ? Kind::irfft
                    : own != 0             ? Kind::ifft
                                           : Kind::fft;
  const auto norm = static_cast<Norm>(scale);
  std::optional<EngineLock> lock(std::in_place);
  // A snapshot, since another thread may write to the operand once the lock is free.
  const Array input =
      contiguous(snapshot(in_dtype(x, kind == Kind::rfft ? working(x.dtype()) : complex_dtype(x.dtype()))));
  const Array output = uninitialized(results[0]);
  const fft::Task task{kind, memory_of(input, false), memory_of(output, true), axis_of(call),
                       kind == Kind::ifft || kind == Kind::irfft ? swapped(norm) : norm};
  begin_host_work(0);
  lock.reset();
  provider(task);
  return {output};
}

constexpr auto provided = Definition::Runs::provided;

constexpr auto definitions = std::to_array<Definition>({
    {Op::fft,
     "fft",
     provided,
     infer_transform,
     execute_transform,
     1,
     1,
     {{{"axis"}, {"scale"}, {"inverse", true}}}},
    {Op::rfft, "rfft", provided, infer_transform, execute_transform, 1, 1, {{{"axis"}, {"scale"}}}},
    {Op::irfft, "irfft", provided, infer_transform, execute_transform, 1, 1, {{{"axis"}, {"scale"}, {"n"}}}},
});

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
Array transform(std::string_view function, Op op, bool inverse, const Array& x, std::optional<std::int64_t> n,
                std::int64_t axis, Norm norm) {
  const std::size_t position = normalize_axis(function, axis, x.shape());
  const std::int64_t extent = x.shape()[position];
  if (op == Op::rfft && is_complex(x.dtype()))
    fail<TypeError>("{}: it takes a real array, not {}", function, name(x.dtype()));
  if (n ? *n < 1 : extent == 0 || (op == Op::irfft && extent == 1)) {
    fail<ValueError>("{}: a transform along axis {} of shape {} cannot have length {}", function, axis,
                     describe(x.shape()), n.value_or(0));
  }
  axis = from_end(function, axis, x);
  const Array input = n ? resized(x, op == Op::irfft ? *n / 2 + 1 : *n, axis) : x;
  const std::int64_t own = op == Op::irfft ? n.value_or(0) : static_cast<std::int64_t>(inverse);
  return apply_all(op, {input}, {axis, scale_of(norm, inverse), own})[0];
}

// `last` is the op for the last of the axes. A real array is only at that end of the steps.
Array transform_axes(std::string_view function, Op last, bool inverse, Array x, const std::optional<Dims>& s,
                     const Axes& given, Norm norm) {
  Dims axes = given.list().value_or(Dims());
  for (std::int64_t left = s ? std::ssize(*s) : std::ssize(x.shape()); !given.list() && left > 0; --left)
    axes.push_back(-left);
  if (s && s->size() != axes.size())
    fail<ValueError>("{}: lengths {} and axes {} differ in number", function, describe(*s), describe(axes));
  if (axes.empty() && last != Op::fft) fail<ValueError>("{}: it needs an axis", function);
  if (axes.empty()) return astype(x, complex_dtype(x.dtype()));
  const Shape shape = x.shape();
  for (std::size_t step = 0; step < axes.size(); ++step) {
    const std::size_t i = last == Op::irfft ? step : axes.size() - 1 - step;
    const Op op = i + 1 == axes.size() ? last : Op::fft;
    const std::int64_t given = s ? (*s)[i] : -1;
    if (given != -1) {
      x = transform(function, op, inverse, x, given, axes[i], norm);
    } else if (s && op == Op::irfft) {
      x = transform(function, op, inverse, x, shape[normalize_axis(function, axes[i], shape)], axes[i], norm);
    } else {
      x = transform(function, op, inverse, x, std::nullopt, axes[i], norm);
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

std::span<const Definition> detail::fft_definitions() { return definitions; }

Array detail::zero_extended(const Array& x, const Array& positions, std::int64_t axis) {
  return where(positions < extent_of(x, axis), take_along_axis(x, positions, axis, Bounds::clamp), false);
}

namespace fft {

Array fft(const Array& x, std::optional<std::int64_t> n, std::int64_t axis, Norm norm) {
  return transform("fft", Op::fft, false, x, n, axis, norm);
}
Array ifft(const Array& x, std::optional<std::int64_t> n, std::int64_t axis, Norm norm) {
  return transform("ifft", Op::fft, true, x, n, axis, norm);
}
Array rfft(const Array& x, std::optional<std::int64_t> n, std::int64_t axis, Norm norm) {
  return transform("rfft", Op::rfft, false, x, n, axis, norm);
}
Array irfft(const Array& x, std::optional<std::int64_t> n, std::int64_t axis, Norm norm) {
  return transform("irfft", Op::irfft, true, x, n, axis, norm);
}
Array hfft(const Array& x, std::optional<std::int64_t> n, std::int64_t axis, Norm norm) {
  return transform("hfft", Op::irfft, true, conjugate(x), n, axis, swapped(norm));
}
Array ihfft(const Array& x, std::optional<std::int64_t> n, std::int64_t axis, Norm norm) {
  return conj(transform("ihfft", Op::rfft, false, x, n, axis, swapped(norm)));
}

Array fftn(const Array& x, const std::optional<Dims>& s, const Axes& axes, Norm norm) {
  return transform_axes("fftn", Op::fft, false, x, s, axes, norm);
}
Array ifftn(const Array& x, const std::optional<Dims>& s, const Axes& axes, Norm norm) {
  return transform_axes("ifftn", Op::fft, true, x, s, axes, norm);
}
Array rfftn(const Array& x, const std::optional<Dims>& s, const Axes& axes, Norm norm) {
  return transform_axes("rfftn", Op::rfft, false, x, s, axes, norm);
}
Array irfftn(const Array& x, const std::optional<Dims>& s, const Axes& axes, Norm norm) {
  return transform_axes("irfftn", Op::irfft, true, x, s, axes, norm);
}

Array fftfreq(std::int64_t n, double d, DType dtype) { return frequencies("fftfreq", n, d, dtype, false); }
Array rfftfreq(std::int64_t n, double d, DType dtype) { return frequencies("rfftfreq", n, d, dtype, true); }

Array fftshift(const Array& x, const Axes& axes) { return shifted("fftshift", x, axes, false); }
Array ifftshift(const Array& x, const Axes& axes) { return shifted("ifftshift", x, axes, true); }

void set_provider(Provider provider) { registered_provider = provider; }

}  // namespace fft
}  // namespace fusible
