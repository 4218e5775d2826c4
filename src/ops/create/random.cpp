// Users rely on a key giving the same values in every release, so none of this arithmetic may change.
#include "fusible/random.h"

#include <cmath>

#include "core/element.h"
#include "core/layout.h"
#include "core/symbols.h"
#include "dispatch/op.h"
#include "fusible/sorting.h"

namespace fusible::random {

using namespace detail;

namespace {

// The top bits of a counter say what its hash is for. No position reaches them.
constexpr std::uint64_t for_splitting = std::uint64_t{1} << 62;
constexpr std::uint64_t for_second_word = std::uint64_t{1} << 63;

// The position of each element in C order.
Array positions(const Shape& shape) {
  if (is_fixed(shape)) return reshape(arange(count(shape)), shape);
  const Array model = zeros(shape, DType::boolean);
  Array position = coordinates(model, 0);
  for (std::size_t axis = 1; axis < shape.size(); ++axis) {
    const Array extent = is_symbol(shape[axis]) ? sum(ones({shape[axis]}, DType::int64)) : full({}, shape[axis]);
    position = position * extent + coordinates(model, static_cast<std::int64_t>(axis));
  }
  return position;
}

void check_key(std::string_view function, const Array& key) {
  if (key.dtype() != DType::uint64)
    fail<TypeError>("{}: got {}, but a key is a uint64; make one with random.key(seed)", function,
                    name(key.dtype()));
  if (key.ndim() > 0)
    fail<ValueError>("{}: it takes one key, not keys of shape {}; index them, or use vmap", function,
                     describe(key.shape()));
}

Array counters(std::string_view function, const Array& key, const Shape& shape) {
  check_key(function, key);
  check_shape(function, with_symbols_as_one(shape), DType::uint64);
  return astype(positions(shape), DType::uint64);
}

void check_float(std::string_view function, DType dtype) {
  if (!is_float(dtype)) fail<TypeError>("{}: the dtype must be a real float, not {}", function, name(dtype));
}

// The top `digits` bits as a float. A narrow signed integer is the cheapest to convert.
Array top_bits(const Array& bits, int digits, DType dtype) {
  return astype(astype(bits >> (64 - digits), digits < 32 ? DType::int32 : DType::int64), dtype);
}

// sin(pi * t) for |t| <= 1/2. Each back end's own sine would round differently.
Array sin_pi(const Array& t) {
  constexpr std::array single{0.07765591227601387, -0.5982904112834275, 2.550077386528912, -5.167710076668315,
                              3.1415926400772034};
  constexpr std::array twice{7.697826768224191e-07, -2.1903497074626018e-05, 0.0004662998161898394,
                             -0.007370430505916944, 0.0821458865731029,      -0.5992645293189447,
                             2.5501640398773007,    -5.167712780049969,      3.141592653589793};
  const auto coefficients = t.dtype() == DType::float64 ? std::span<const double>(twice) : single;
  const Array squared = square(t);
  Array total = fma(squared, coefficients[0], coefficients[1]);
  for (const double coefficient : coefficients.subspan(2)) total = fma(total, squared, coefficient);
  return total * t;
}

// The upper half of a 128-bit product.
Array multiply_high(const Array& x, std::uint64_t y) {
  constexpr std::uint64_t half = 0xffffffff;
  const Array low = x & half;
  const Array high = x >> 32;
  const Array middle = high * (y & half) + ((low * (y & half)) >> 32);
  if (y <= half) return middle >> 32;
  return high * (y >> 32) + (middle >> 32) + ((low * (y >> 32) + (middle & half)) >> 32);
}

// Uniform from 0 to `last`: the whole part of (last + 1) times a fraction of 64 or 128 bits. The fraction has 32
// bits to spare, or more, so no two probabilities differ by more than one part in 2^32.
Array up_to(const Array& key, const Array& counter, std::uint64_t last) {
  Array bits = threefry(key, counter);
  if (last == highest(DType::uint64)) return bits;
  const std::uint64_t size = last + 1;
  Array whole = multiply_high(bits, size);
  if (size <= std::uint64_t{1} << 32) return whole;
  const Array fraction = bits * size;
  return whole + (fraction + multiply_high(threefry(key, counter | for_second_word), size) < fraction);
}

__int128_t whole_bound(const Scalar& bound) {
  if (const auto* value = std::get_if<std::int64_t>(&bound.value())) return *value;
  if (const auto* value = std::get_if<std::uint64_t>(&bound.value())) return *value;
  if (std::holds_alternative<BigInteger>(bound.value()))
    fail<ValueError>("integers: the bound {} does not fit in 64 bits", describe(bound));
  fail<TypeError>("integers: a bound must be an integer, not {}", describe(bound));
}

}  // namespace

Array key(const Operand& seed) {
  if (const Array* seeds = seed.array()) {
    if (!is_integer(seeds->dtype()))
      fail<TypeError>("key: a seed must be an integer, not {}", name(seeds->dtype()));
    return astype(*seeds, DType::uint64);
  }
  if (promote_weak(DType::uint64, seed.scalar()) != DType::uint64)
    fail<TypeError>("key: a seed must be an integer, not {}", describe(seed.scalar()));
  if (range_side(seed.scalar(), DType::uint64) != 0)
    fail<ValueError>("key: the seed {} is not from 0 to 2**64 - 1", describe(seed.scalar()));
  return astype(full({}, seed, DType::uint64), DType::uint64);
}

Array split(const Array& key, std::int64_t count) {
  return threefry(key, counters("split", key, {count}) | for_splitting);
}

Array uniform(const Array& key, const Shape& shape, DType dtype) {
  check_float("uniform", dtype);
  const int bits = digits(dtype);
  return top_bits(threefry(key, counters("uniform", key, shape)), bits, dtype) * std::ldexp(1.0, -bits);
}

// The Box-Muller transform. Both of its uniform numbers lie in the middle of their steps, so that the radius is
// finite and the angle is symmetric. Float32 needs only one hash: its upper half for one, and its lower for the
// other.
Array normal(const Array& key, const Shape& shape, DType dtype) {
  check_float("normal", dtype);
  const bool wide = dtype == DType::float64;
  const DType working = promote_types(dtype, DType::float32);
  const int radius_digits = wide ? 53 : 31;
  const int angle_digits = wide ? 53 : 24;
  const Array counter = counters("normal", key, shape);
  const Array first = threefry(key, counter);
  const Array second = wide ? threefry(key, counter | for_second_word) : first << 32;
  const Array share = (top_bits(first, radius_digits, working) + 0.5) * std::ldexp(1.0, -radius_digits);
  const Array steps = top_bits(second, angle_digits, working) - (std::ldexp(0.5, angle_digits) - 0.5);
  const Array value = sqrt(-2 * log(share)) * sin_pi(steps * std::ldexp(1.0, -angle_digits));
  return dtype == working ? value : astype(value, dtype);
}

Array integers(const Array& key, const Scalar& low, const Scalar& high, const Shape& shape, DType dtype,
               bool endpoint) {
  if (!is_integer(dtype)) fail<TypeError>("integers: the dtype must be an integer, not {}", name(dtype));
  const __int128_t first = whole_bound(low);
  const __int128_t last = whole_bound(high) - (endpoint ? 0 : 1);
  const auto range = [&] { return fmt::format("[{}, {}{}", describe(low), describe(high), endpoint ? ']' : ')'); };
  if (last < first) fail<ValueError>("integers: the range {} is empty", range());
  if (first < lowest(dtype) || last > highest(dtype))
    fail<ValueError>("integers: the range {} is out of bounds for {}", range(), name(dtype));
  const Array offset = up_to(key, counters("integers", key, shape), static_cast<std::uint64_t>(last - first));
  return astype(offset + static_cast<std::uint64_t>(first), dtype);
}

// Two hashes under one key are never equal, so there are no ties to bias the order.
Array permutation(const Array& key, std::int64_t count) {
  return argsort(threefry(key, counters("permutation", key, {count})));
}

Array permutation(const Array& key, const Array& x, std::int64_t axis) {
  check_key("permutation", key);
  normalize_axis("permutation", axis, x.shape());
  return take(x, argsort(threefry(key, reshape(coordinates(x, axis), {-1}))), axis, Bounds::clamp);
}

}  // namespace fusible::random
