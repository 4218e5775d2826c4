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
    if (R == Reduction::product) return 1;
    if (R == Reduction::min) return Limits::has_infinity ? Limits::infinity() : Limits::max();
    return Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
  }

  // U is T or a vector of it. A NaN on either side wins: a total that is NaN stays, and all ones are a NaN.
  template <class U>
  [[gnu::always_inline]] static void combine(U& total, const U& x) {
    if constexpr (R == Reduction::sum) {
      total += x;
    } else if constexpr (R == Reduction::product) {
      total *= x;
    } else {
      total = (R == Reduction::min ? x < total : x > total) ? x : total;
      // NOLINTBEGIN(misc-redundant-expression)
      if constexpr (std::is_same_v<U, T>) {
        total = x != x ? x : total;
      } else {
        total = reinterpret_cast<U>(reinterpret_cast<decltype(x != x)>(total) | (x != x));
      }
      // NOLINTEND(misc-redundant-expression)
    }
  }

  template <class U>
  [[gnu::always_inline]] static void combine_from(U& total, Address address) {
    U x;
    std::memcpy(&x, pointer_to(address), sizeof x);
    combine(total, x);
  }

  template <class U, int N>
  [[gnu::always_inline]] static void strip(Address to, Address from, std::int64_t stride, std::int64_t count) {
    U totals[N];
    for (U& total : totals) total = U{} + identity();
    for (std::int64_t row = 0; row < count; ++row, from += stride) {
      for (int i = 0; i < N; ++i) combine_from(totals[i], from + i * std::int64_t{sizeof(U)});
    }
    for (int i = 0; i < N; ++i) std::memcpy(pointer_to<U>(to) + i, &totals[i], sizeof(U));
  }

  [[gnu::always_inline]] static void columns(Address to, Address from, std::int64_t stride, std::int64_t count,
                                             std::int64_t length) {
    std::int64_t i = 0;
    for (; i + 8 * width <= length; i += 8 * width) strip<V, 8>(to + i * size, from + i * size, stride, count);
    for (; i + 2 * width <= length; i += 2 * width) strip<V, 2>(to + i * size, from + i * size, stride, count);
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
      for (; i + width <= rest; i += width)
        combine_from(*pointer_to<V>(to + i * size), from + whole * step + i * size);
      for (; i < rest; ++i) combine_from(*pointer_to<T>(to + i * size), from + whole * step + i * size);
    }
  }

  [[gnu::always_inline]] static void across_lanes(Address to, Address from, std::int64_t rows) {
    for (std::int64_t row = 0; row < rows; ++row, from += reduction_lanes * size) {
      V total;
      fold_vectors<reduction_lanes / width>(total, from);
      pointer_to<T>(to)[row] = fold_lanes<width>(total, 0);
    }
  }

  // Pairing lane i with lane i + L/2 first is the same as folding the even ones and the odd ones, and then those
  // two.
  template <std::int64_t N>
  [[gnu::always_inline]] static void fold_vectors(V& total, Address first) {
    if constexpr (N == 1) {
      total = *pointer_to<V>(first);
    } else {
      V odd;
      fold_vectors<N / 2>(total, first);
      fold_vectors<N / 2>(odd, first + reduction_lanes * size / N);
      combine(total, odd);
    }
  }

  template <std::int64_t N>
  [[gnu::always_inline]] static T fold_lanes(const V& lanes, std::int64_t first) {
    if constexpr (N == 1) {
      return lanes[first];
    } else {
      T total = fold_lanes<N / 2>(lanes, first);
      combine(total, fold_lanes<N / 2>(lanes, first + width / N));
      return total;
    }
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
  if constexpr (R == Reduction::min || R == Reduction::max) {
    if (format == DType::int32) return fold_of<std::int32_t, R>(isa);
    if (format == DType::int64) return fold_of<std::int64_t, R>(isa);
  }
  if (itemsize(format) != 8) internal_error("a reduction has an unsupported format");
  return fold_of<std::uint64_t, R>(isa);
}

}  // namespace

Fold find_fold(Reduction reduction, DType format, Isa isa) {
  if (reduction == Reduction::sum) return fold_for<Reduction::sum>(format, isa);
  if (reduction == Reduction::product) return fold_for<Reduction::product>(format, isa);
  return reduction == Reduction::min ? fold_for<Reduction::min>(format, isa)
                                     : fold_for<Reduction::max>(format, isa);
}

}  // namespace fusible::detail::cpu
