// Included by loops.cpp, once for each instruction set.
namespace fusible::detail::cpu::HWY_NAMESPACE {

/// The least or the greatest of some elements, in whatever order is quickest.
template <class T, Reduction R>
struct Extremes {
  using V = Vector<T, vector_bytes>;
  static constexpr std::int64_t width = vector_bytes / sizeof(T);

  [[gnu::always_inline]] static V load(const T* at) {
    V x;
    std::memcpy(&x, at, sizeof x);
    return x;
  }

  template <class X>
  [[gnu::always_inline]] static X better(X a, X b) {
    if constexpr (std::is_floating_point_v<T> && std::is_same_v<X, V>)
      return R == Reduction::min ? smaller<T>(a, b) : larger<T>(a, b);
    return R == Reduction::min ? (a < b ? a : b) : (a > b ? a : b);
  }

  template <std::size_t Distance, std::size_t... I>
  [[gnu::always_inline]] static T of_lanes(V lanes, std::index_sequence<I...> all) {
    if constexpr (Distance == 0) {
      return lanes[0];
    } else {
      return of_lanes<Distance / 2>(better<V>(lanes, __builtin_shufflevector(lanes, lanes, (I ^ Distance)...)),
                                    all);
    }
  }

  // It is NaN if any is. The last vector may overlap the one before it.
  static T of(const T* x, std::int64_t count) {
    if (count < width) {
      T best = x[0];
      for (std::int64_t i = 1; i < count; ++i) best = std::isnan(best) ? best : better(best, x[i]);
      return best;
    }
    V best[4];
    for (V& lanes : best) lanes = load(x + count - width);
    V sum = best[0];  // NaN if an element is, and seldom otherwise
    std::int64_t i = 0;
    for (; i + 4 * width <= count; i += 4 * width) {
      V next[4];
      for (int k = 0; k < 4; ++k) best[k] = better(best[k], next[k] = load(x + i + k * width));
      if constexpr (std::is_floating_point_v<T>) sum += (next[0] + next[1]) + (next[2] + next[3]);
    }
    for (; i + width <= count; i += width) {
      best[0] = better(best[0], load(x + i));
      if constexpr (std::is_floating_point_v<T>) sum += load(x + i);
    }
    if constexpr (std::is_floating_point_v<T>) {
      for (i = has_true(sum != sum) ? 0 : count; i < count; ++i) {  // NOLINT(misc-redundant-expression)
        if (std::isnan(x[i])) return x[i];
      }
    }
    return of_lanes<width / 2>(better(better(best[0], best[1]), better(best[2], best[3])),
                               std::make_index_sequence<width>{});
  }

  // Only the first block that holds the extreme is searched for it.
  static std::int64_t position(const void* elements, std::int64_t count) {
    constexpr std::int64_t block = 8192 / sizeof(T);
    constexpr T limit = R == Reduction::min ? std::numeric_limits<T>::lowest() : std::numeric_limits<T>::max();
    const T* x = static_cast<const T*>(elements);
    T best = of(x, std::min(block, count));
    std::int64_t i = 0;
    for (std::int64_t first = block; first < count; first += block) {
      if (std::is_integral_v<T> ? best == limit : std::isnan(best)) break;
      const T own = of(x + first, std::min(block, count - first));
      if (std::isnan(own) || (R == Reduction::min ? own < best : own > best))
        std::tie(best, i) = std::pair(own, first);
    }
    while (!std::isnan(best) && i + width <= count && !has_true(load(x + i) == best)) i += width;
    while (i + 1 < count && x[i] != best && !std::isnan(x[i])) i += 1;
    return i;
  }

  // Any byte but zero is true.
  template <bool Boolean>
  static std::int32_t widened(T x) {
    return Boolean ? x != 0 : x;
  }

  template <bool Boolean>
  static void into_lanes(Address to, Address from, std::int64_t stride, std::int64_t rows, std::int64_t length,
                         std::int64_t /*ahead*/) {
    for (std::int64_t row = 0; row < rows; ++row) {
      std::fill_n(pointer_to<std::int32_t>(to) + row * reduction_lanes, reduction_lanes,
                  widened<Boolean>(of(pointer_to<T>(from + row * stride), length)));
    }
  }

  template <bool Boolean>
  static void columns(Address to, Address from, std::int64_t stride, std::int64_t count, std::int64_t length,
                      std::int64_t /*ahead*/) {
    const auto at = [&](std::int64_t row, std::int64_t column) {
      return pointer_to<T>(from + row * stride) + column;
    };
    auto* results = pointer_to<std::int32_t>(to);
    for (std::int64_t next = 0; next < length; next += length < width ? 1 : width) {
      if (length < width) {
        T best = *at(0, next);
        for (std::int64_t row = 1; row < count; ++row) best = better(best, *at(row, next));
        results[next] = widened<Boolean>(best);
        continue;
      }
      const std::int64_t column = std::min(next, length - width);
      V best = load(at(0, column));
      for (std::int64_t row = 1; row < count; ++row) best = better(best, load(at(row, column)));
      const auto lanes = std::bit_cast<std::array<T, width>>(best);
      for (std::int64_t lane = 0; lane < width; ++lane) results[column + lane] = widened<Boolean>(lanes[lane]);
    }
  }

  template <bool Boolean>
  static constexpr Fold fold{columns<Boolean>, into_lanes<Boolean>, nullptr, nullptr};
};

template <Reduction R>
Fold narrow_fold_of_format(DType format) {
  switch (format) {
    case DType::boolean: return Extremes<std::uint8_t, R>::template fold<true>;
    case DType::uint8: return Extremes<std::uint8_t, R>::template fold<false>;
    case DType::int8: return Extremes<std::int8_t, R>::template fold<false>;
    case DType::uint16: return Extremes<std::uint16_t, R>::template fold<false>;
    default: return Extremes<std::int16_t, R>::template fold<false>;
  }
}

inline Fold narrow_fold_of(Reduction reduction, DType format) {
  return reduction == Reduction::min ? narrow_fold_of_format<Reduction::min>(format)
                                     : narrow_fold_of_format<Reduction::max>(format);
}

template <Reduction R>
FindExtreme finder_of_format(DType format) {
  switch (format) {
    case DType::int8: return Extremes<std::int8_t, R>::position;
    case DType::int16: return Extremes<std::int16_t, R>::position;
    case DType::int32: return Extremes<std::int32_t, R>::position;
    case DType::int64: return Extremes<std::int64_t, R>::position;
    case DType::uint8: return Extremes<std::uint8_t, R>::position;
    case DType::uint16: return Extremes<std::uint16_t, R>::position;
    case DType::uint32: return Extremes<std::uint32_t, R>::position;
    case DType::uint64: return Extremes<std::uint64_t, R>::position;
    case DType::float32: return Extremes<float, R>::position;
    case DType::float64: return Extremes<double, R>::position;
    default: return nullptr;
  }
}

inline FindExtreme finder_of(Reduction reduction, DType format) {
  return reduction == Reduction::min ? finder_of_format<Reduction::min>(format)
                                     : finder_of_format<Reduction::max>(format);
}

}  // namespace fusible::detail::cpu::HWY_NAMESPACE
