// Highway compiles the first part of this file once for each instruction set.
#include "backend/cpu/product/tiles.h"

#include <cstring>

#define HWY_COMPILE_ALL_ATTAINABLE
#define HWY_DISABLED_TARGETS (~(HWY_AVX3 | HWY_AVX2 | HWY_NEON | HWY_EMU128 | HWY_SCALAR))
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/product/tiles.cpp"
// clang-format off
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_NEON
namespace fusible::detail::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::ScalableTag<float> floats;
using V = hn::Vec<decltype(floats)>;
constexpr int width = HWY_MAX_BYTES / sizeof(float);
constexpr int strip_vectors =
    HWY_TARGET == HWY_AVX2 ? 2 : 4;  // six rows of them take three quarters of the registers
constexpr int strip = strip_vectors * width;

template <class T>
HWY_INLINE V widened(Address address) {
  const auto x = hn::LoadU(hn::Rebind<T, decltype(floats)>(), pointer_to<T>(address));
  if constexpr (std::is_same_v<T, float>) {
    return x;
  } else if constexpr (std::is_same_v<T, std::int8_t>) {
    return hn::ConvertTo(floats, hn::PromoteTo(hn::RebindToSigned<decltype(floats)>(), x));
  } else {
    return hn::PromoteTo(floats, x);
  }
}

// Fewer elements than a vector has, and then zeros.
template <class T>
HWY_INLINE V first_widened(Address address, std::int64_t count) {
  if constexpr (std::is_same_v<T, float> && HWY_TARGET != HWY_NEON) {
    return hn::MaskedLoad(hn::FirstN(floats, count), floats, pointer_to<float>(address));
  } else {
    T few[width] = {};
    std::memcpy(few, pointer_to(address), count * sizeof(T));
    return widened<T>(address_of(few));
  }
}

// AVX2's masked stores are slow on AMD's CPUs.
HWY_INLINE void store_some(V x, float* to, std::int64_t count) {
  if constexpr (HWY_TARGET == HWY_AVX3) return hn::BlendedStore(x, hn::FirstN(floats, count), floats, to);
  float lanes[width];
  hn::StoreU(x, floats, lanes);
  std::memcpy(to, lanes, count * sizeof(float));
}

template <class T>
constexpr bool is_scaled = std::is_same_v<T, std::int8_t>;

[[gnu::noinline]] void finish_part(V sum, float* to, std::int64_t count, bool adds) {
  store_some(adds ? first_widened<float>(address_of(to), count) + sum : sum, to, count);
}

// Only `last` lanes of the last vector are wanted.
template <class T, int Rows, int Vectors>
HWY_INLINE void tile(const TileRow& job, std::int64_t column, Address right, Address ahead, std::int64_t last) {
  constexpr int vector_bytes = width * sizeof(T);
  const Floats result = job.result.from(0, column);
  V sums[Rows][Vectors];
#pragma GCC unroll 8
  for (int row = 0; row < Rows; ++row) {
#pragma GCC unroll 8
    for (int v = 0; v < Vectors; ++v) {
      sums[row][v] = job.resumed.data != nullptr ? hn::LoadU(floats, job.resumed.from(row, column + v * width).data)
                                                 : hn::Zero(floats);
    }
  }
  const std::int64_t down = job.left.stride;
  const std::int64_t step = job.right.term_step;
  const std::int64_t step_ahead = job.ahead.term_step;
  const float* scales = is_scaled<T> ? job.scales + column : nullptr;
#pragma GCC unroll 2
  for (const float *left = job.left.data, *end = left + job.terms; left != end; ++left) {
#pragma GCC unroll 4
    for (int line = 0; line < Vectors * vector_bytes; line += 64)
      __builtin_prefetch(pointer_to(ahead + line), 0, 2);
    V terms[Vectors];
#pragma GCC unroll 8
    for (int v = 0; v < Vectors; ++v) {
      terms[v] = widened<T>(right + v * vector_bytes);
      if constexpr (is_scaled<T>) terms[v] *= hn::LoadU(floats, scales + v * width);
      if constexpr (Rows == 1) sums[0][v] = hn::MulAdd(hn::Set(floats, *left), terms[v], sums[0][v]);
    }
#pragma GCC unroll 8
    for (int row = 0; row < Rows && Rows > 1; ++row) {
      const V x = hn::Set(floats, left[row * down]);
#pragma GCC unroll 8
      for (int v = 0; v < Vectors; ++v) sums[row][v] = hn::MulAdd(x, terms[v], sums[row][v]);
    }
    right += step;
    ahead += step_ahead;
  }
  const bool adds = job.adds;
#pragma GCC unroll 8
  for (int row = 0; row < Rows; ++row) {
#pragma GCC unroll 8
    for (int v = 0; v < Vectors; ++v) {
      float* to = result.from(row, v * width).data;
      if (v + 1 == Vectors && last < width) {
        finish_part(sums[row][v], to, last, adds);
      } else {
        hn::StoreU(adds ? hn::LoadU(floats, to) + sums[row][v] : sums[row][v], floats, to);
      }
    }
  }
}

template <int Rows, int Vectors = strip_vectors>
[[gnu::noinline]] void last_tile(const TileRow& job, std::int64_t column, Address right, Address ahead) {
  const std::int64_t last = job.columns - column - (Vectors - 1) * width;
  if constexpr (Vectors > 1) {
    if (last <= 0) return last_tile<Rows, Vectors - 1>(job, column, right, ahead);
  }
  tile<float, Rows, Vectors>(job, column, right, ahead, last);
}

template <int Rows>
void packed_row(const TileRow& job) {
  Address right = job.right.address;
  Address ahead = job.ahead.address;
  std::int64_t column = 0;
  for (; column + strip <= job.columns;
       column += strip, right += job.right.strip_step, ahead += job.ahead.strip_step) {
    for (int row = 0; row < Rows; ++row) {
      for (int line = 0; line <= strip; line += 16) __builtin_prefetch(job.result.from(row, column + line).data);
    }
    tile<float, Rows, strip_vectors>(job, column, right, ahead, width);
  }
  if (column < job.columns) last_tile<Rows>(job, column, right, ahead);
}

// The terms of a lone row stay in registers. Long rows of floats are read side by side, and left to the hardware's
// prefetching.
void lone_row(const TileRow job) {
  V x[TileRow::lone_terms];
  for (int term = 0; term < TileRow::lone_terms; ++term) x[term] = hn::Set(floats, job.left.data[term]);
  for (std::int64_t column = 0; column < job.columns; column += width) {
    V sum = job.resumed.data != nullptr ? hn::LoadU(floats, job.resumed.data + column) : hn::Zero(floats);
#pragma GCC unroll 8
    for (int term = 0; term < TileRow::lone_terms; ++term)
      sum = hn::MulAdd(x[term], widened<float>(job.right.address + column * 4 + term * job.right.term_step), sum);
    float* to = job.result.data + column;
    hn::StoreU(job.adds ? hn::LoadU(floats, to) + sum : sum, floats, to);
  }
}

// One or two rows take wider tiles, so that enough sums are under way.
template <class T, int Rows>
void in_place_row(const TileRow& given) {
  if (Rows == 1 && std::is_same_v<T, float> && given.terms == TileRow::lone_terms && given.columns >= 1024)
    return lone_row(given);
  const TileRow job = given;  // which no store can then change
  constexpr int vectors = Rows > 2 ? strip_vectors : std::min<int>(8 / Rows, Tiles::widest / width);
  for (std::int64_t column = 0; column < job.columns; column += vectors * width) {
    const std::int64_t skipped = column * std::int64_t{sizeof(T)};
    tile<T, Rows, vectors>(job, column, job.right.address + skipped, job.ahead.address + skipped, width);
  }
}

constexpr int lane_vectors = TiledProduct::lanes / width;

HWY_INLINE float across_lanes(const V (&sums)[lane_vectors]) {
  using Four = Vector<float, 16>;
  Four parts[4];
  std::memcpy(parts, sums, sizeof parts);
  const Four four = (parts[0] + parts[2]) + (parts[1] + parts[3]);
  return (four[0] + four[2]) + (four[1] + four[3]);
}

template <class T, int Rows, int Columns>
HWY_INLINE void some_dots(const Dots& job, std::int64_t column) {
  constexpr std::int64_t size = sizeof(T);
  const Address right = job.right + column * job.column_step;
  V sums[Rows][Columns][lane_vectors];
#pragma GCC unroll 16
  for (int i = 0; i < Rows * Columns * lane_vectors; ++i)  // braces would not clear NEON's vectors
    sums[i / lane_vectors / Columns][i / lane_vectors % Columns][i % lane_vectors] = hn::Zero(floats);
  const auto add = [&](std::int64_t term, int v, auto load_left, auto load_right) HWY_ATTR {
#pragma GCC unroll 4
    for (int c = 0; c < Columns; ++c) {
      const V y = load_right(right + c * job.column_step + term * size, c);
#pragma GCC unroll 4
      for (int row = 0; row < Rows; ++row)
        sums[row][c][v] = hn::MulAdd(load_left(address_of(job.left.from(row, term).data)), y, sums[row][c][v]);
    }
  };
  const auto scaled = [&](V x, int c)
                          HWY_ATTR { return is_scaled<T> ? x * hn::Set(floats, job.scales[column + c]) : x; };
  std::int64_t first = 0;
  for (; first + TiledProduct::lanes <= job.terms; first += TiledProduct::lanes) {
#pragma GCC unroll 4
    for (int c = 0; c < Columns; ++c)
      __builtin_prefetch(pointer_to(right + (c + 4) * job.column_step + first * size), 0, 2);
#pragma GCC unroll 4
    for (int v = 0; v < lane_vectors; ++v) {
      add(
          first + v * width, v, [](Address at) HWY_ATTR { return widened<float>(at); },
          [&](Address at, int c) HWY_ATTR { return scaled(widened<T>(at), c); });
    }
  }
#pragma GCC unroll 4
  for (int v = 0; v < lane_vectors; ++v) {
    if (first == job.terms) break;
    const std::int64_t count = std::clamp<std::int64_t>(job.terms - first - v * width, 0, width);
    add(
        std::min(first + v * width, job.terms), v,
        [&](Address at) HWY_ATTR { return first_widened<float>(at, count); },
        [&](Address at, int c) HWY_ATTR {
          return hn::IfThenElseZero(hn::FirstN(floats, count), scaled(first_widened<T>(at, count), c));
        });
  }
#pragma GCC unroll 4
  for (int row = 0; row < Rows; ++row) {
#pragma GCC unroll 4
    for (int c = 0; c < Columns; ++c) *job.result.from(row, column + c).data = across_lanes(sums[row][c]);
  }
}

// The last few columns overlap those before them, so there must be at least four.
template <class T, int Rows>
void dots(const Dots& job) {
  constexpr int columns = std::clamp((HWY_TARGET == HWY_AVX2 ? 12 : 16) / (Rows * lane_vectors), 1, 4);
  for (std::int64_t column = 0; column < job.columns; column += columns)
    some_dots<T, Rows, columns>(job, std::min(column, job.columns - columns));
}

template <class T>
void widen(const Runs& runs, Floats to) {
  constexpr std::int64_t size = sizeof(T);
  const std::int64_t length = runs.length;
  for (const std::int64_t start : runs.starts) {
    const Address from = runs.from + start;
    if (length < width) {
      store_some(first_widened<T>(from, length), to.data, length);
    } else {
      for (std::int64_t i = 0; i < length - width; i += width)
        hn::StoreU(widened<T>(from + i * size), floats, to.data + i);
      hn::StoreU(widened<T>(from + (length - width) * size), floats, to.data + length - width);
    }
    to.data += to.stride;
  }
}

template <class T>
void pack(const Runs& runs, Strips to) {
  constexpr std::int64_t size = sizeof(T);
  constexpr std::size_t runs_ahead = 4;
  for (std::size_t run = 0; run < runs.starts.size(); ++run, to.address += to.term_step) {
    const Address from = runs.from + runs.starts[run];
    const Address ahead = runs.from + runs.starts[std::min(run + runs_ahead, runs.starts.size() - 1)];
    Address target = to.address;
    for (std::int64_t column = 0; column < runs.length; column += strip, target += to.strip_step) {
#pragma GCC unroll 4
      for (int v = 0; v < strip_vectors; ++v) {
        const std::int64_t first = column + v * width;
        if (v * width * size % 64 == 0) __builtin_prefetch(pointer_to(ahead + first * size));
        const V x = first + width <= runs.length ? widened<T>(from + first * size)
                    : first < runs.length        ? first_widened<T>(from + first * size, runs.length - first)
                                                 : hn::Zero(floats);
        hn::Store(x, floats, pointer_to<float>(target) + v * width);
      }
    }
  }
}

template <class T>
constexpr TypedTiles typed{{in_place_row<T, 1>, in_place_row<T, 2>, in_place_row<T, 3>, in_place_row<T, 4>,
                            in_place_row<T, 5>, in_place_row<T, 6>},
                           {dots<T, 1>, dots<T, 2>, dots<T, 3>, dots<T, 4>},
                           widen<T>,
                           pack<T>};

constexpr Tiles tiles{strip,
                      {packed_row<1>, packed_row<2>, packed_row<3>, packed_row<4>, packed_row<5>, packed_row<6>},
                      {typed<float>, typed<hwy::bfloat16_t>, typed<hwy::float16_t>, typed<std::int8_t>}};

}  // namespace
}  // namespace fusible::detail::cpu::HWY_NAMESPACE
#endif
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace fusible::detail::cpu {

const Tiles& tiles_for(Isa isa) {
  constexpr std::array<const Tiles*, 4> all{nullptr, HWY_CHOOSE_AVX2(tiles), HWY_CHOOSE_AVX3(tiles),
                                            HWY_CHOOSE_NEON(tiles)};
  return *all[static_cast<std::size_t>(isa == Isa::portable ? default_isa() : isa)];
}

}  // namespace fusible::detail::cpu
#endif
