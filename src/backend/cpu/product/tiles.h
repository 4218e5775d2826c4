#pragma once

#include "backend/cpu/program.h"

// The vector loops of a TiledProduct. Strides of floats count elements, and steps between addresses count bytes.
namespace fusible::detail::cpu {

/// Rows of floats.
struct Floats {
  float* data;
  std::int64_t stride;

  Floats from(std::int64_t row, std::int64_t column) const { return {data + row * stride + column, stride}; }
};

/// Part of a right factor. Its columns come in strips, and those of a strip are adjacent.
struct Strips {
  Address address;
  std::int64_t term_step;
  std::int64_t strip_step;
};

/// A few rows of a result, a tile at a time.
struct TileRow {
  static constexpr int most_rows = 6;
  static constexpr int lone_terms = 8;  ///< one row in place is quickest with so many

  Floats left;
  Strips right;
  Strips ahead;  ///< what is prefetched meanwhile
  const float* scales;
  std::int64_t terms;
  std::int64_t columns;
  Floats resumed;  ///< the sums so far, or null
  Floats result;
  bool adds;  ///< whether the sums are added to what the result holds
};

/// A few rows of a laned product.
struct Dots {
  Floats left;
  Address right;
  std::int64_t column_step;
  const float* scales;
  std::int64_t terms;
  std::int64_t columns;
  Floats result;
};

/// Runs of adjacent elements, which begin at `from + starts[i]`.
struct Runs {
  Address from;
  std::span<const std::int64_t> starts;
  std::int64_t length;
};

/// The loops that read one dtype. Each list has one for each number of rows.
struct TypedTiles {
  /// It takes a right factor where it lies, in multiples of `Tiles::widest` columns.
  std::array<void (*)(const TileRow&), TileRow::most_rows> in_place;
  std::array<void (*)(const Dots&), TiledProduct::most_laned_rows> dots;
  /// Makes each run a row.
  void (*widen)(const Runs& runs, Floats to);
  /// Makes each run a term of successive strips, the last of which is filled up with zeros.
  void (*pack)(const Runs& runs, Strips to);
};

struct Tiles {
  static constexpr std::int64_t widest = 64;

  std::int64_t strip;  ///< the columns in one
  std::array<void (*)(const TileRow&), TileRow::most_rows> packed;
  std::array<TypedTiles, 4> typed;

  const TypedTiles& of(DType dtype) const {
    return typed[dtype == DType::float32 ? 0 : dtype == DType::bfloat16 ? 1 : dtype == DType::float16 ? 2 : 3];
  }
};

/// The portable back end has none, and takes the CPU's best. All give the same bits.
const Tiles& tiles_for(Isa isa);

}  // namespace fusible::detail::cpu
