// Included by loops.cpp, once for each instruction set.
namespace fusible::detail::cpu::HWY_NAMESPACE {

/// `copy_grid` for elements of the unsigned type T, with shuffles where the strides allow.
template <class T>
struct Copies {
  // Narrow elements can be shuffled cheaply only within 16 bytes.
  static constexpr std::int64_t size = sizeof(T);
  static constexpr int bytes = size < 4 ? 16 : vector_bytes;
  static constexpr int n = bytes / size;
  using V = Vector<T, bytes>;
  using Lanes = std::make_index_sequence<n>;
  static constexpr std::int64_t split_ahead = 2048;  // bytes

  [[gnu::always_inline]] static V load(Address address) {
    V x;
    std::memcpy(&x, pointer_to(address), bytes);
    return x;
  }

  [[gnu::always_inline]] static void store(Address address, V x) { std::memcpy(pointer_to(address), &x, bytes); }

  static void copy_rest(const Grid& to, const Grid& from, std::int64_t rows, std::int64_t columns,
                        std::int64_t done) {
    if (done < columns) copy_elements(to.from(0, done), from.from(0, done), rows, columns - done, size);
  }

  template <int N>
  static void split(Channels to, Address from, std::int64_t count) {
    const std::int64_t safe = count - (to[N - 1] == 0 ? 1 : 0);
    const auto run = [=]<class Tag>(Tag tag, std::int64_t done) __attribute__((always_inline)) {
      for (constexpr std::int64_t step = hn::MaxLanes(Tag()); done + step <= safe; done += step) {
        const T* source = pointer_to<T>(from) + done * N;
        for (int i = 0; i < N && size < 4; ++i)
          __builtin_prefetch(pointer_to(address_of(source + i * step) + split_ahead));
        hn::Vec<Tag> v[N];
        if constexpr (N == 2) hn::LoadInterleaved2(tag, source, v[0], v[1]);
        if constexpr (N == 3) hn::LoadInterleaved3(tag, source, v[0], v[1], v[2]);
        if constexpr (N == 4) hn::LoadInterleaved4(tag, source, v[0], v[1], v[2], v[3]);
        for (int i = 0; i < N; ++i) {
          if (to[i] != 0) hn::StoreU(v[i], tag, pointer_to<T>(to[i]) + done);
        }
      }
      return done;
    };
    std::int64_t done = run(hn::ScalableTag<T>(), 0);
    if constexpr (size < 4) done = run(hn::FixedTag<T, n>(), done);
    for (int channel = 0; channel < N && done < count; ++channel) {
      if (to[channel] != 0) copy_rest({to[channel], 0, size}, {from + channel * size, 0, N * size}, 1, count, done);
    }
  }

  static void split(const Channels& to, Address from, std::int64_t period, std::int64_t count) {
    (period == 2 ? split<2> : period == 3 ? split<3> : split<4>)(to, from, count);
  }

  // The rows of `to` are all N of its interleaved channels.
  template <int N>
  static void join(Grid to, Grid from, std::int64_t columns) {
    constexpr hn::FixedTag<T, n> tag;
    std::int64_t column = 0;
    for (; column + n <= columns; column += n) {
      const auto row = [&](int i) {
        return hn::LoadU(tag, pointer_to<T>(from.address + i * from.row_stride) + column);
      };
      T* target = pointer_to<T>(to.address) + column * N;
      if constexpr (N == 2) hn::StoreInterleaved2(row(0), row(1), tag, target);
      if constexpr (N == 3) hn::StoreInterleaved3(row(0), row(1), row(2), tag, target);
      if constexpr (N == 4) hn::StoreInterleaved4(row(0), row(1), row(2), row(3), tag, target);
    }
    copy_rest(to, from, N, columns, column);
  }

  template <std::size_t... I>
  static void reverse(Grid to, Grid from, std::int64_t rows, std::int64_t columns,
                      std::index_sequence<I...> /*lanes*/) {
    const std::int64_t whole = columns / n * n;
    for (std::int64_t row = 0; row < rows; ++row) {
      const Address target = to.from(row, to.column_stride < 0 ? n - 1 : 0).address;
      const Address source = from.from(row, from.column_stride < 0 ? n - 1 : 0).address;
      for (std::int64_t column = 0; column < whole; column += n) {
        const V x = load(source + column * from.column_stride);
        store(target + column * to.column_stride, __builtin_shufflevector(x, x, (n - 1 - I)...));
      }
    }
    copy_rest(to, from, rows, columns, whole);
  }

  // Rounds of interleaving transpose each square of 16 bytes a side, and then ever larger blocks are swapped.
  template <int Round, std::size_t... I>
  [[gnu::always_inline]] static void transpose_square(V (&v)[n], std::index_sequence<I...> lanes) {
    constexpr int m = 16 / size;
    V next[n];
#pragma GCC unroll 16
    for (int i = 0; i < n / 2; ++i) {
      if constexpr (Round < m) {
        const int a = i / (m / 2) * m + i % (m / 2);
        next[2 * i] = __builtin_shufflevector(v[a], v[a + m / 2], (I / m * m + I % m / 2 + I % 2 * n)...);
        next[2 * i + 1] = __builtin_shufflevector(v[a], v[a + m / 2], (I / m * m + (I % m + m) / 2 + I % 2 * n)...);
      } else {
        const int a = i / Round * 2 * Round + i % Round;
        next[a] = __builtin_shufflevector(v[a], v[a + Round], ((I & Round) != 0 ? I - Round + n : I)...);
        next[a + Round] = __builtin_shufflevector(v[a], v[a + Round], ((I & Round) != 0 ? I + n : I + Round)...);
      }
    }
#pragma GCC unroll 16
    for (int i = 0; i < n; ++i) v[i] = next[i];
    if constexpr (2 * Round < n) transpose_square<2 * Round>(v, lanes);
  }

  static void transpose_edge(Grid to, Grid from, std::int64_t rows, std::int64_t columns) {
    if constexpr (size >= 4) {
      if (rows * columns >= 3 * n) {
        V v[n];
#pragma GCC unroll 16
        for (int i = 0; i < n; ++i) v[i] = i < columns ? load_first<V>(from.from(0, i).address, rows * size) : V{};
        transpose_square<1>(v, Lanes{});
#pragma GCC unroll 16
        for (int i = 0; i < n; ++i) {
          if (i < rows) store_first(to.from(i, 0).address, v[i], columns * size);
        }
        return;
      }
    }
    copy_elements(to, from, rows, columns, size);
  }

  // `to` is contiguous along its rows, and `from` along its columns.
  static void transpose(Grid to, Grid from, std::int64_t rows, std::int64_t columns) {
    for (std::int64_t column = 0; column < columns; column += n) {
      for (std::int64_t row = 0; row < rows; row += n) {
        const Grid target = to.from(row, column);
        const Grid source = from.from(row, column);
        if (row + n > rows || column + n > columns) {
          transpose_edge(target, source, std::min<std::int64_t>(n, rows - row),
                         std::min<std::int64_t>(n, columns - column));
          continue;
        }
        V v[n];
#pragma GCC unroll 16
        for (int i = 0; i < n; ++i) {
          v[i] = load(source.from(0, i).address);
          __builtin_prefetch(pointer_to(source.from(0, i + 16).address));  // hardware does not follow long strides
        }
        transpose_square<1>(v, Lanes{});
#pragma GCC unroll 16
        for (int i = 0; i < n; ++i) store(target.from(i, 0).address, v[i]);
      }
    }
  }

  // Whether there is a vector loop along the rows, which has then been run.
  static bool along_rows(const Grid& to, const Grid& from, std::int64_t rows, std::int64_t columns) {
    if (columns < n) return false;
    if (to.column_stride * from.column_stride == -size * size && std::abs(to.column_stride) == size) {
      reverse(to, from, rows, columns, Lanes{});
      return true;
    }
    const std::int64_t channels = from.column_stride / size;
    if (to.column_stride == size && channels >= 2 && channels <= 4) {
      const std::int64_t together = from.row_stride == size && rows <= channels ? rows : 1;
      for (std::int64_t row = 0; row < rows; row += together) {
        Channels targets{};
        for (std::int64_t i = 0; i < together; ++i) targets[i] = to.from(row + i, 0).address;
        split(targets, from.from(row, 0).address, channels, columns);
      }
      return true;
    }
    if (channels == 1 && to.row_stride == size && to.column_stride == rows * size && rows >= 2 && rows <= 4) {
      constexpr std::array joins{join<2>, join<3>, join<4>};
      joins[rows - 2](to, from, columns);
      return true;
    }
    return false;
  }

  static void copy(Grid to, Grid from, std::int64_t rows, std::int64_t columns) {
    if (along_rows(to, from, rows, columns) || along_rows(to.transposed(), from.transposed(), columns, rows))
      return;
    if (rows > 1 && columns > 1) {
      if (to.column_stride == size && from.row_stride == size) return transpose(to, from, rows, columns);
      if (to.row_stride == size && from.column_stride == size)
        return transpose(to.transposed(), from.transposed(), columns, rows);
    }
    copy_elements(to, from, rows, columns, size);
  }
};

inline void split_with(const Channels& to, Address from, std::int64_t period, std::int64_t count,
                       std::int64_t size) {
  switch (size) {
    case 1: return Copies<std::uint8_t>::split(to, from, period, count);
    case 2: return Copies<std::uint16_t>::split(to, from, period, count);
    case 4: return Copies<std::uint32_t>::split(to, from, period, count);
    default: return Copies<std::uint64_t>::split(to, from, period, count);
  }
}

inline void copy_with(Grid to, Grid from, std::int64_t rows, std::int64_t columns, std::int64_t size) {
  switch (size) {
    case 1: return Copies<std::uint8_t>::copy(to, from, rows, columns);
    case 2: return Copies<std::uint16_t>::copy(to, from, rows, columns);
    case 4: return Copies<std::uint32_t>::copy(to, from, rows, columns);
    default: return Copies<std::uint64_t>::copy(to, from, rows, columns);
  }
}

}  // namespace fusible::detail::cpu::HWY_NAMESPACE
