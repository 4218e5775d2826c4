#include "backend/cpu/fold.h"

#include <cstring>
#include <limits>

#include "core/fail.h"

namespace fusible::detail::cpu {
namespace {

template <class T, Reduction R>
struct Steps {
  using V = Vector<T>;
  static constexpr std::int64_t size = sizeof(T);
  static constexpr std::int64_t width = sizeof(V) / sizeof(T);

  static constexpr T identity() {
    using Limits = std::numeric_limits<T>;
    if (R == Reduction::sum) return 0;
    if (R == Reduction::min) return Limits::has_infinity ? Limits::infinity() : Limits::max();
    return Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
  }

  // U is T or V. A NaN on either side wins.
  template <class U>
  [[gnu::always_inline]] static void combine(U& total, Address address) {
    U x;
    std::memcpy(&x, pointer_to(address), sizeof x);
    if constexpr (R == Reduction::sum) {
      total += x;
    } else {
      const U better = (R == Reduction::min ? x < total : x > total) ? x : total;
      total = x != x ? x : better;  // NOLINT(misc-redundant-expression)
    }
  }

  template <class U, int N>
  [[gnu::always_inline]] static void strip(Address to, Address from, std::int64_t stride, std::int64_t count) {
    U totals[N];
    for (U& total : totals) total = U{} + identity();
    for (std::int64_t row = 0; row < count; ++row, from += stride) {
      for (int i = 0; i < N; ++i) combine(totals[i], from + i * std::int64_t{sizeof(U)});
    }
    for (int i = 0; i < N; ++i) std::memcpy(pointer_to<U>(to) + i, &totals[i], sizeof(U));
  }

  [[gnu::always_inline]] static void columns(Address to, Address from, std::int64_t stride, std::int64_t count,
                                             std::int64_t length) {
    std::int64_t i = 0;
    for (; i + 8 * width <= length; i += 8 * width) strip<V, 8>(to + i * size, from + i * size, stride, count);
    for (; i + width <= length; i += width) strip<V, 1>(to + i * size, from + i * size, stride, count);
    for (; i < length; ++i) strip<T, 1>(to + i * size, from + i * size, stride, count);
  }

  [[gnu::always_inline]] static void into_lanes(Address to, Address from, std::int64_t stride, std::int64_t rows,
                                                std::int64_t length) {
    constexpr std::int64_t step = reduction_lanes * size;
    const std::int64_t whole = length / reduction_lanes;
    const std::int64_t rest = length % reduction_lanes;
    for (std::int64_t row = 0; row < rows; ++row, to += step, from += stride) {
      strip<V, reduction_lanes / width>(to, from, step, whole);
      std::int64_t i = 0;
      for (; i + width <= rest; i += width) combine(*pointer_to<V>(to + i * size), from + whole * step + i * size);
      for (; i < rest; ++i) combine(*pointer_to<T>(to + i * size), from + whole * step + i * size);
    }
  }

  [[gnu::always_inline]] static void across_lanes(Address to, Address from, std::int64_t rows) {
    for (std::int64_t row = 0; row < rows; ++row, from += reduction_lanes * size) {
      V vectors[reduction_lanes / width];
      std::memcpy(vectors, pointer_to(from), sizeof vectors);
      halve(vectors);
      T lanes[width];
      std::memcpy(lanes, vectors, sizeof lanes);
      halve(lanes);
      pointer_to<T>(to)[row] = lanes[0];
    }
  }

  template <class U, std::size_t N, std::size_t Half = N / 2>
  [[gnu::always_inline]] static void halve(U (&values)[N]) {
    for (std::size_t i = 0; i < Half; ++i) combine(values[i], address_of(&values[i + Half]));
    if constexpr (Half > 1) halve<U, N, Half / 2>(values);
  }
};

// The same source is compiled twice, and the order of operations is the same in both.
template <auto Step, class... Args>
void plain(Args... args) {
  Step(args...);
}

template <auto Step, class... Args>
FUSIBLE_TARGET_AVX2 void with_avx2(Args... args) {
  Step(args...);
}

template <class T, Reduction R>
Fold fold_of(Isa isa) {
  using S = Steps<T, R>;
  if (isa == Isa::portable) return {plain<S::columns>, plain<S::into_lanes>, plain<S::across_lanes>};
  return {with_avx2<S::columns>, with_avx2<S::into_lanes>, with_avx2<S::across_lanes>};
}

template <Reduction R>
Fold fold_for(DType format, Isa isa) {
  if (format == DType::float32) return fold_of<float, R>(isa);
  if (format == DType::float64) return fold_of<double, R>(isa);
  if constexpr (R != Reduction::sum) {
    if (format == DType::int32) return fold_of<std::int32_t, R>(isa);
    if (format == DType::int64) return fold_of<std::int64_t, R>(isa);
  }
  if (itemsize(format) != 8) internal_error("a reduction has an unsupported format");
  return fold_of<std::uint64_t, R>(isa);
}

}  // namespace

Fold find_fold(Reduction reduction, DType format, Isa isa) {
  if (reduction == Reduction::sum) return fold_for<Reduction::sum>(format, isa);
  return reduction == Reduction::min ? fold_for<Reduction::min>(format, isa)
                                     : fold_for<Reduction::max>(format, isa);
}

}  // namespace fusible::detail::cpu
