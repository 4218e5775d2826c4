// Brings every transform to those that the CPU's loops take.
#include "ops/fft/on_host.h"

#include <numbers>

#include "dispatch/library.h"
#include "fusible/fusible.h"
#include "ops/view/along_axis.h"
#include "runtime/settings.h"

namespace fusible::detail {
namespace {

using Sides = cpu::Transforms::Kind;

constexpr std::int64_t fewest_columns = 8;  // that fill enough lanes to be transformed where they lie

DType complex_of(const Array& x) { return promote_types(x.dtype(), DType::complex64); }
Array last_axis(const Array& x, Slice part) { return x[slicing(-1, part)]; }

// `result` has the bytes that the transforms write, as `x` has those that they read.
Array by_loops(const Array& x, const Spec& result, const cpu::Transforms& transforms) {
  const Array input = contiguous(x);
  const Array output = uninitialized(result);
  const cpu::FourierPlan plan(transforms, settings().isa);
  const auto loop = [&](Buffers at) { plan.run(at[0], at[1]); };
  call_library(HostLoop{.cycles = plan.cycles(), .run = loop, .scratch_bytes = plan.scratch_bytes()},
               std::array{input, output});
  return output;
}

Array of_rows(const Array& x, bool inverse, double scale) {
  return transform_on_host(x, x.ndim() - 1, Sides::complex, inverse, x.shape().back(), scale);
}

// exp(-2 pi i k / n) or its conjugate, for each k from 0 to n.
Array roots(const Array& k, std::int64_t n, bool inverse, DType dtype) {
  const Array angle = where(2 * k > n, k - n, k) * ((inverse ? 2 : -2) * std::numbers::pi / static_cast<double>(n));
  return astype(make_complex(cos(angle), sin(angle)), dtype);
}

// Bluestein's: with 2jk = j^2 + k^2 - (k - j)^2, a transform is a convolution, which may be padded to any length.
Array by_convolution(const Array& x, bool inverse, double scale) {
  const std::int64_t n = x.shape().back();
  const std::int64_t padded = cpu::next_quick_length(2 * n - 1);
  const Array k = arange(n);
  const Array chirp = contiguous(roots(k * k % (2 * n), 2 * n, inverse, x.dtype()));
  const Array filter =
      conj(concat({chirp, zeros({padded - 2 * n + 1}, x.dtype()), last_axis(chirp, {n - 1, 0, -1})}, 0));
  Shape rest = x.shape();
  rest.back() = padded - n;
  const Array response = of_rows(filter, false, scale / static_cast<double>(padded));
  const Array sums =
      of_rows(of_rows(concat({x * chirp, zeros(rest, x.dtype())}, -1), false, 1) * response, true, 1);
  return last_axis(sums, {0, n}) * chirp;
}

// The transform of a long real signal, from that of its pairs as complex numbers.
Array from_long_reals(const Array& x, double scale) {
  const std::int64_t half = x.shape().back() / 2;
  Shape shape = x.shape();
  shape.back() = half;
  const Array pairs = by_loops(x, {shape, complex_of(x)},
                               {Sides::complex, false, x.dtype(), x.size() / (2 * half), half, 1, scale / 2});
  const Array first = last_axis(pairs, {0, 1});
  const Array a = last_axis(pairs, {1, half});
  const Array b = conj(last_axis(pairs, {half - 1, 0, -1}));
  const Array odd = (a - b) * roots(arange(1, half), 2 * half, false, a.dtype());
  return concat({2 * (real(first) + imag(first)), a + b + make_complex(imag(odd), -real(odd)),
                 2 * (real(first) - imag(first))},
                -1);
}

// The reverse.
Array to_long_reals(const Array& x, double scale) {
  const std::int64_t half = x.shape().back() - 1;
  const Array first = real(last_axis(x, {0, 1}));
  const Array last = real(last_axis(x, {half, half + 1}));
  const Array a = last_axis(x, {1, half});
  const Array b = conj(last_axis(x, {half - 1, 0, -1}));
  const Array odd = (a - b) * roots(arange(1, half), 2 * half, true, x.dtype());
  const Array pairs =
      concat({make_complex(first + last, first - last), a + b + make_complex(-imag(odd), real(odd))}, -1);
  Shape shape = x.shape();
  shape.back() = 2 * half;
  return by_loops(pairs, {shape, first.dtype()},
                  {Sides::complex, true, first.dtype(), pairs.size() / half, half, 1, scale});
}

// Any real signal, through the whole of its spectrum.
Array as_complex(const Array& x, Sides kind, std::int64_t length, double scale) {
  if (kind == Sides::from_real) {
    const Array whole = of_rows(astype(x, complex_of(x)), false, scale);
    const auto real_term = [&](std::int64_t k) { return real(last_axis(whole, {k, k + 1})); };
    Arrays parts{real_term(0), last_axis(whole, {1, (length + 1) / 2})};
    if (length % 2 == 0) parts.push_back(real_term(length / 2));
    return concat(parts, -1);
  }
  Arrays parts{real(last_axis(x, {0, 1})), last_axis(x, {1, (length + 1) / 2})};
  if (length % 2 == 0) parts.push_back(real(last_axis(x, {length / 2, length / 2 + 1})));
  parts.push_back(conj(last_axis(x, {(length - 1) / 2, 0, -1})));
  return real(of_rows(concat(parts, -1), true, scale));
}

}  // namespace

Array transform_on_host(const Array& x, std::size_t axis, Sides kind, bool inverse, std::int64_t length,
                        double scale) {
  const std::int64_t inner = dense(x.shape()).strides[axis];
  const DType precision = component(x.dtype());
  const cpu::Transforms transforms{kind,   inverse, precision, x.size() / (x.shape()[axis] * inner),
                                   length, inner,   scale};
  const bool is_smooth = cpu::is_smooth(transforms.complex_length());
  const bool is_direct = is_smooth && transforms.complex_length() <= cpu::longest_direct(inner == 1);
  if (inner == 1 ? is_direct || (is_smooth && kind == Sides::complex) : is_direct && inner >= fewest_columns) {
    Shape shape = x.shape();
    shape[axis] = kind == Sides::from_real ? length / 2 + 1 : length;
    return by_loops(x, {shape, kind == Sides::to_real ? precision : complex_of(x)}, transforms);
  }
  if (axis + 1 < x.ndim()) {
    const auto place = static_cast<std::int64_t>(axis);
    const Array rows = transform_on_host(moveaxis(x, {place}, {-1}), x.ndim() - 1, kind, inverse, length, scale);
    return copy(moveaxis(rows, {-1}, {place}));
  }
  if (kind == Sides::complex) return by_convolution(x, inverse, scale);
  if (!is_smooth || length % 2 == 1) return as_complex(x, kind, length, scale);
  return kind == Sides::from_real ? from_long_reals(x, scale) : to_long_reals(x, scale);
}

}  // namespace fusible::detail
