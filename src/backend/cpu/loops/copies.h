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

  // Lane i is element `Map::source(i)` of the vectors laid end to end.
  template <class Map, int N, std::size_t... I>
  [[gnu::always_inline]] static V pick(const V (&v)[N], std::index_sequence<I...> /*lanes*/) {
    const V low = __builtin_shufflevector(v[0], v[1], (Map::source(I) < 2 * n ? Map::source(I) : -1)...);
    if constexpr (N == 2) {
      return low;
    } else if constexpr (N == 3) {
      return __builtin_shufflevector(low, v[2], (Map::source(I) < 2 * n ? int{I} : Map::source(I) - n)...);
    } else {
      const V high = __builtin_shufflevector(v[2], v[3], (Map::source(I) < 2 * n ? -1 : Map::source(I) - 2 * n)...);
      return __builtin_shufflevector(low, high, (Map::source(I) < 2 * n ? I : I + n)...);
    }
  }

  template <int N, int Channel>
  struct Split {
    static constexpr int source(int i) { return i * N + Channel; }
  };

  template <int N, int Part>
  struct Join {
    static constexpr int source(int i) { return (Part * n + i) % N * n + (Part * n + i) / N; }
  };

  using Bytes = Vector<std::uint8_t, vector_bytes>;
  using Pieces = decltype(load_pieces(0, 0));

  // The bytes of one channel that lie in one of the N pieces of an interleaved run.
  template <int N, int Channel, int Piece, std::size_t... I>
  [[gnu::always_inline]] static Bytes bytes_of(Pieces pieces, std::index_sequence<I...> /*bytes*/) {
    constexpr auto source = [](std::size_t i) { return (i % 16 / size * N + Channel) * size + i % size; };
    return pick_bytes(pieces, Bytes{(source(I) / 16 == Piece ? source(I) % 16 : 0x80)...});
  }

  template <int Channel, int N, int... Piece>
  [[gnu::always_inline]] static void store_narrow(Address to, const Pieces (&v)[N],
                                                  std::integer_sequence<int, Piece...> /*pieces*/) {
    const Bytes x = (bytes_of<N, Channel, Piece>(v[Piece], std::make_index_sequence<vector_bytes>{}) | ...);
    std::memcpy(pointer_to(to), &x, sizeof x);
  }

  template <int N, int... Channel>
  static void split(Channels to, Address from, std::int64_t count) {
    const std::int64_t safe = count - (to[N - 1] == 0 ? 1 : 0);
    std::int64_t done = 0;
    if constexpr (size < 4) {
      for (constexpr std::int64_t step = vector_bytes / size; done + step <= safe; done += step) {
        const Address source = from + done * N * size;
        (__builtin_prefetch(pointer_to(source + split_ahead + Channel * vector_bytes)), ...);
        const Pieces v[N] = {load_pieces(source + Channel * 16, N * 16)...};
        constexpr std::make_integer_sequence<int, N> pieces;
        ((to[Channel] != 0 ? store_narrow<Channel>(to[Channel] + done * size, v, pieces) : void()), ...);
      }
    }
    for (; done + n <= safe; done += n) {
      const V v[N] = {load(from + done * N * size + Channel * bytes)...};
      ((to[Channel] != 0 ? store(to[Channel] + done * size, pick<Split<N, Channel>>(v, Lanes{})) : void()), ...);
    }
    for (int channel = 0; channel < N && done < count; ++channel) {
      if (to[channel] != 0) copy_rest({to[channel], 0, size}, {from + channel * size, 0, N * size}, 1, count, done);
    }
  }

  static void split(const Channels& to, Address from, std::int64_t period, std::int64_t count) {
    if (period == 2) return split<2, 0, 1>(to, from, count);
    period == 3 ? split<3, 0, 1, 2>(to, from, count) : split<4, 0, 1, 2, 3>(to, from, count);
  }

  // The rows of `to` are all N of its interleaved channels.
  template <int N, int... Channel>
  static void join(Grid to, Grid from, std::int64_t columns) {
    std::int64_t column = 0;
    for (; column + n <= columns; column += n) {
      const V v[N] = {load(from.address + column * size + Channel * from.row_stride)...};
      (store(to.address + column * N * size + Channel * bytes, pick<Join<N, Channel>>(v, Lanes{})), ...);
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
      constexpr std::array joins{join<2, 0, 1>, join<3, 0, 1, 2>, join<4, 0, 1, 2, 3>};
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
