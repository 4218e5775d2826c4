// Included by loops.cpp, once for each instruction set.
namespace fusible::detail::cpu::HWY_NAMESPACE {

/// The functions of a Fold.
template <class T, Reduction R>
struct FoldSteps {
  using V = Vector<T, vector_bytes>;
  static constexpr std::int64_t size = sizeof(T);
  static constexpr std::int64_t width = vector_bytes / size;

  static constexpr T identity() {
    using Limits = std::numeric_limits<T>;
    if (R == Reduction::sum) return 0;
    if (R == Reduction::product) return 1;
    if (R == Reduction::min) return Limits::has_infinity ? Limits::infinity() : Limits::max();
    return Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
  }

  // A NaN on either side wins.
  [[gnu::always_inline]] static V combine(V total, V x) {
    if constexpr (R == Reduction::sum) {
      return total + x;
    } else if constexpr (R == Reduction::product) {
      return total * x;
    } else if constexpr (std::is_integral_v<T>) {
      return R == Reduction::min ? (x < total ? x : total) : (x > total ? x : total);
    } else {
      total = R == Reduction::min ? smaller<T>(x, total) : larger<T>(x, total);
      return x != x ? x : total;  // NOLINT(misc-redundant-expression)
    }
  }

  [[gnu::always_inline]] static V load(Address address) {
    V x;
    std::memcpy(&x, pointer_to(address), sizeof x);
    return x;
  }

  // The first `count` elements, of any number, and then the identity.
  [[gnu::always_inline]] static V load_some(Address address, std::int64_t count) {
    if (count >= width) return load(address);
    if (count <= 0) return V{} + identity();
    const V x = load_first<V>(address, count * size);
    if constexpr (R == Reduction::sum) return x;
    V lane;
    for (int i = 0; i < width; ++i) lane[i] = static_cast<T>(i);
    return lane < static_cast<T>(count) ? x : V{} + identity();
  }

  // Folds `rows` rows of N vectors, and one more that has only `rest` elements. If `Ragged`, a row is only `length`
  // elements. The tree is a binary counter: the stack has a partial for each set bit of the number of blocks.
  template <int N, bool Ragged = false>
  [[gnu::always_inline]] static void tree(Address to, Address from, std::int64_t stride, std::int64_t rows,
                                          std::int64_t ahead, std::int64_t rest = 0, std::int64_t length = 0) {
    V stack[32][N];
    V totals[N];
    int height = 0;
    for (std::uint64_t blocks = 1;; ++blocks) {
      for (V& total : totals) total = V{} + identity();
      const std::int64_t steps = std::min(rows, reduction_steps);
      for (std::int64_t step = 0; step < steps; ++step, from += stride) {
        for (int i = 0; i < N; ++i) {
          if (i * vector_bytes % 64 == 0) __builtin_prefetch(pointer_to(from + ahead + i * vector_bytes), 0, 2);
          totals[i] =
              combine(totals[i], Ragged ? load_first<V>(from, length * size) : load(from + i * vector_bytes));
        }
      }
      rows -= steps;
      if (steps < reduction_steps && rest > 0) {
        for (int i = 0; i < N; ++i)
          totals[i] = combine(totals[i], load_some(from + i * vector_bytes, rest - i * width));
        rest = 0;
      }
      const bool is_last = rows == 0 && rest == 0;
      for (int carries = is_last ? height : std::countr_zero(blocks); carries > 0; --carries) {
        height -= 1;
        for (int i = 0; i < N; ++i) totals[i] = combine(stack[height][i], totals[i]);
      }
      if (is_last) break;
      for (int i = 0; i < N; ++i) stack[height][i] = totals[i];
      height += 1;
    }
    if constexpr (Ragged) return store_first(to, totals[0], length * size);
    for (int i = 0; i < N; ++i) std::memcpy(pointer_to(to + i * vector_bytes), &totals[i], vector_bytes);
  }

  static void columns(Address to, Address from, std::int64_t stride, std::int64_t count, std::int64_t length,
                      std::int64_t ahead) {
    std::int64_t i = 0;
    for (; i + 4 * width <= length; i += 4 * width) tree<4>(to + i * size, from + i * size, stride, count, ahead);
    for (; i + width <= length; i += width) tree<1>(to + i * size, from + i * size, stride, count, ahead);
    if (i < length) tree<1, true>(to + i * size, from + i * size, stride, count, ahead, 0, length - i);
  }

  // Runs of one block at most need no tree.
  static void blocks_into_lanes(Address to, Address from, std::int64_t stride, std::int64_t rows,
                                std::int64_t length, std::int64_t ahead) {
    constexpr std::int64_t n = reduction_lanes / width;
    const std::int64_t whole = length - length % reduction_lanes;
    for (std::int64_t row = 0; row < rows; ++row, to += reduction_lanes * size, from += stride) {
      V totals[n];
      for (V& total : totals) total = V{} + identity();
      for (std::int64_t done = 0; done < whole; done += reduction_lanes) {
        for (int i = 0; i < n; ++i) {
          const Address address = from + done * size + i * vector_bytes;
          if (i * vector_bytes % 64 == 0) __builtin_prefetch(pointer_to(address + ahead), 0, 2);
          totals[i] = combine(totals[i], load(address));
        }
      }
      for (int i = 0; i < n; ++i) {
        if (whole < length)
          totals[i] =
              combine(totals[i], load_some(from + whole * size + i * vector_bytes, length - whole - i * width));
        std::memcpy(pointer_to(to + i * vector_bytes), &totals[i], vector_bytes);
      }
    }
  }

  static void into_lanes(Address to, Address from, std::int64_t stride, std::int64_t rows, std::int64_t length,
                         std::int64_t ahead) {
    constexpr std::int64_t step = reduction_lanes * size;
    if (length <= reduction_lanes * reduction_steps)
      return blocks_into_lanes(to, from, stride, rows, length, ahead);
    for (std::int64_t row = 0; row < rows; ++row, to += step, from += stride)
      tree<reduction_lanes / width>(to, from, step, length / reduction_lanes, ahead, length % reduction_lanes);
  }

  static void blocks(Address to, Address from, std::int64_t count) {
    constexpr std::int64_t step = reduction_lanes * size;
    for (std::int64_t distance = 1; distance < count; distance *= 2) {
      for (std::int64_t left = 0; left + distance < count; left += 2 * distance) {
        for (Address at = from + left * step; at < from + (left + 1) * step; at += vector_bytes) {
          const V total = combine(load(at), load(at + distance * step));
          std::memcpy(pointer_to(at), &total, vector_bytes);
        }
      }
    }
    std::memcpy(pointer_to(to), pointer_to(from), step);
  }

  static void across_lanes(Address to, Address from, std::int64_t rows) {
    std::int64_t row = 0;
    for (; row + width <= rows; row += width, from += width * reduction_lanes * size) {
      const V totals = fold_rows<width>(from, std::make_index_sequence<width>{});
      std::memcpy(pointer_to(to + row * size), &totals, sizeof totals);
    }
    for (; row < rows; ++row, from += reduction_lanes * size) {
      const V total = fold_vectors<reduction_lanes / width>(from);
      pointer_to<T>(to)[row] = fold_lanes<width / 2>(total, std::make_index_sequence<width>{});
    }
  }

  // Pairing lane i with lane i + L/2 first is the same as folding the even ones and the odd ones, and then those
  // two.
  template <std::int64_t N>
  [[gnu::always_inline]] static V fold_vectors(Address first) {
    if constexpr (N == 1) {
      return load(first);
    } else {
      return combine(fold_vectors<N / 2>(first), fold_vectors<N / 2>(first + reduction_lanes * size / N));
    }
  }

  // `Rows` results side by side, each folded down to `width / Rows` lanes.
  template <std::int64_t Rows, std::size_t... I>
  [[gnu::always_inline]] static V fold_rows(Address first, std::index_sequence<I...> all) {
    if constexpr (Rows == 1) {
      return fold_vectors<reduction_lanes / width>(first);
    } else {
      constexpr std::size_t each = width / Rows;
      const V a = fold_rows<Rows / 2>(first, all);
      const V b = fold_rows<Rows / 2>(first + Rows / 2 * reduction_lanes * size, all);
      return combine(__builtin_shufflevector(a, b, (I / each * 2 * each + I % each)...),
                     __builtin_shufflevector(a, b, (I / each * 2 * each + I % each + each)...));
    }
  }

  template <std::size_t Distance, std::size_t... I>
  [[gnu::always_inline]] static T fold_lanes(V lanes, std::index_sequence<I...> all) {
    if constexpr (Distance == 0) {
      return lanes[0];
    } else {
      const V partners = __builtin_shufflevector(lanes, lanes, (I ^ Distance)...);
      return fold_lanes<Distance / 2>(combine(lanes, partners), all);
    }
  }

  static constexpr Fold fold{columns, into_lanes, blocks, across_lanes};
};

template <Reduction R>
Fold fold_of_format(DType format) {
  if (format == DType::float32) return FoldSteps<float, R>::fold;
  if (format == DType::float64) return FoldSteps<double, R>::fold;
  if constexpr (R == Reduction::min || R == Reduction::max) {
    if (format == DType::int32) return FoldSteps<std::int32_t, R>::fold;
    if (format == DType::int64) return FoldSteps<std::int64_t, R>::fold;
  }
  if (itemsize(format) != 8) internal_error("a reduction has an unsupported format");
  return FoldSteps<std::uint64_t, R>::fold;
}

inline Fold fold_of(Reduction reduction, DType format) {
  switch (reduction) {
    case Reduction::sum: return fold_of_format<Reduction::sum>(format);
    case Reduction::product: return fold_of_format<Reduction::product>(format);
    case Reduction::min: return fold_of_format<Reduction::min>(format);
    default: return fold_of_format<Reduction::max>(format);
  }
}

}  // namespace fusible::detail::cpu::HWY_NAMESPACE
