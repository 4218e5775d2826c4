#include "backend/cpu/product/multiplier.h"

#include "backend/cpu/loops/gather.h"
#include "core/interrupt.h"

namespace fusible::detail::cpu {
namespace {

using Factor = TiledProduct::Factor;

constexpr std::int64_t block = TiledProduct::block;
constexpr std::int64_t block_rows = 96;
constexpr std::int64_t panel_columns = 128;  // a block of them stays in the second-level cache
constexpr std::int64_t most_packed_columns = 512;
constexpr std::int64_t most_rows_in_place = 16;  // more repay packing the right factor
constexpr std::int64_t most_columns_in_place = 4096;
constexpr std::int64_t most_sums_in_place = 8192;
constexpr std::int64_t padded_block = block + 16;  // so that rows do not share the sets of a cache

struct Scratch {
  std::array<float, (block + 1) * most_packed_columns> strips;
  std::array<float, most_sums_in_place + 16 * most_rows_in_place> sums;
  std::array<float, block_rows * block> turned;
  std::array<float, most_columns_in_place> scales;
  std::array<std::int64_t, block> starts;
  std::array<float, block_rows * padded_block> left;  // the rows of a laned product may go on beyond it
};

// Calls `take(rows)` for rows that are shared evenly among the fewest tiles.
void for_each_tile(std::int64_t rows, const auto& take) {
  const std::int64_t tiles = ceil_div(rows, TileRow::most_rows);
  for (std::int64_t tile = 0, first = 0; tile < tiles; ++tile) {
    const std::int64_t end = first + rows / tiles + (tile < rows % tiles ? 1 : 0);
    take(Range{std::exchange(first, end), end}, tile);
  }
}

bool is_adjacent(const Layout& side) { return side.shape.size() == 1 && side.strides[0] == 1; }

}  // namespace

// The work on one matrix of the stack.
class Multiplier::Item {
 public:
  Item(const Multiplier& whole, const Operands& at, std::int64_t item, std::byte* scratch)
      : whole_(whole),
        product_(whole.product_),
        tiles_(whole.tiles_),
        left_(start_of(product_.left, at.left, item)),
        right_(start_of(product_.right, at.right, item)),
        scales_(product_.scales ? start_of(*product_.scales, at.scales, item) : 0),
        packed_(at.packed != 0 ? at.packed + item % whole.matrices_ * whole.matrix_bytes() : 0),
        result_(at.result + item * whole.rows_ * whole.columns_ * 4),
        scratch_(*reinterpret_cast<Scratch*>(scratch)) {}

  void run(Range rows, Range columns, Range terms) const {
    if (product_.laned) return run_laned(rows, columns, terms);
    const Factor& right = product_.right;
    if (packed_ == 0 && rows.size() <= most_rows_in_place && is_adjacent(right.outer) &&
        right.inner.shape.size() == 1) {
      const Range wide = columns.part(columns.begin, columns.size() / Tiles::widest * Tiles::widest);
      const std::int64_t step =
          std::min(most_sums_in_place / rows.size() / Tiles::widest * Tiles::widest, most_columns_in_place);
      for (std::int64_t column = wide.begin; column < wide.end; column += step)
        run_in_place(rows, wide.part(column, step), terms);
      columns.begin = wide.end;
    }
    const std::int64_t step = packed_ != 0               ? columns.size()
                              : rows.size() > block_rows ? most_packed_columns
                                                         : most_packed_columns / 2;
    for (std::int64_t column = columns.begin; column < columns.end; column += step) {
      for (std::int64_t term = terms.begin; term < terms.end && !Abandonable::is_abandoned(); term += block)
        run_block(rows, columns.part(column, step), terms.part(term, block), term > terms.begin);
    }
  }

  // Where some columns of a block lie in the whole packed factor.
  Strips packed(std::int64_t column, Range terms) const {
    const std::int64_t strips = ceil_div(whole_.columns_, tiles_.strip);
    const std::int64_t step = whole_.strip_bytes(terms.size());
    return {packed_ + terms.begin / block * strips * whole_.strip_bytes(block) + column / tiles_.strip * step,
            tiles_.strip * 4, step};
  }

  void pack(Range columns, Range terms, const Strips& to) const {
    const Factor& right = product_.right;
    const std::int64_t size = itemsize(right.dtype);
    const bool has_rows = is_adjacent(right.outer);
    if (has_rows)
      tiles_.of(right.dtype)
          .pack({right_ + columns.begin * size, starts(right.inner, terms, size), columns.size()}, to);
    if (has_rows && scales_ == 0) return;
    Floats strip{pointer_to<float>(to.address), tiles_.strip};
    for (std::int64_t column = columns.begin; column < columns.end; column += tiles_.strip) {
      const Range part = columns.part(column, tiles_.strip);
      if (!has_rows && part.size() < tiles_.strip) std::fill_n(strip.data, terms.size() * tiles_.strip, 0.0F);
      if (!has_rows) fetch(right.dtype, right_, right.inner, terms, right.outer, part, strip);
      const float* factors = scales_ != 0 ? scales(part) : nullptr;
      for (std::int64_t term = 0; factors != nullptr && term < terms.size(); ++term) {
        for (std::int64_t i = 0; i < part.size(); ++i) *strip.from(term, i).data *= factors[i];
      }
      strip.data += to.strip_step / 4;
    }
  }

 private:
  static Address start_of(const Factor& factor, Address place, std::int64_t item) {
    return place + (factor.offset + distance_to(factor.items, item)) * itemsize(factor.dtype);
  }

  Floats result(std::int64_t row, std::int64_t column) const {
    return {pointer_to<float>(result_ + (row * whole_.columns_ + column) * 4), whole_.columns_};
  }

  // The bytes to each of at most a block of positions along a side.
  std::span<const std::int64_t> starts(const Layout& side, Range range, std::int64_t size) const {
    std::int64_t* next = scratch_.starts.data();
    for (std::int64_t first = range.begin; first < range.end;) {
      const std::int64_t end = std::min(round_up(first + 1, side.shape.back()), range.end);
      const std::int64_t step = side.strides.back() * size;
      for (std::int64_t start = distance_to(side, first) * size; first < end; ++first, start += step)
        *next++ = start;
    }
    return {scratch_.starts.data(), next};
  }

  // Copies part of a factor as float32, with a row for each position along `down`.
  void fetch(DType dtype, Address from, const Layout& down, Range rows, const Layout& across, Range columns,
             Floats to) const {
    const std::int64_t size = itemsize(dtype);
    if (across.strides.back() == 1) {
      const std::span<const std::int64_t> each = starts(down, rows, size);
      for (std::int64_t first = columns.begin, end = 0; first < columns.end; first = end) {
        end = std::min(round_up(first + 1, across.shape.back()), columns.end);
        tiles_.of(dtype).widen({from + distance_to(across, first) * size, each, end - first},
                               to.from(0, first - columns.begin));
      }
      return;
    }
    Grid source{address_of(scratch_.turned.data()), 4, rows.size() * 4};
    if (dtype == DType::float32 && down.shape.size() == 1 && across.shape.size() == 1) {
      source = Grid{from, down.strides[0] * 4, across.strides[0] * 4}.from(rows.begin, columns.begin);
    } else {
      fetch(dtype, from, across, columns, down, rows, {scratch_.turned.data(), rows.size()});
    }
    copy_grid({address_of(to.data), to.stride * 4, 4}, source, rows.size(), columns.size(), 4, whole_.isa_);
  }

  // Part of the left factor, where it lies if it can be read there.
  Floats left(Range rows, Range terms) const {
    const Factor& left = product_.left;
    if (left.dtype == DType::float32 && left.outer.shape.size() == 1 && is_adjacent(left.inner))
      return {pointer_to<float>(left_ + (rows.begin * left.outer.strides[0] + terms.begin) * 4),
              left.outer.strides[0]};
    const Floats copy{scratch_.left.data(), round_up(terms.size(), 32) + 16};
    for (std::int64_t term = terms.begin; term < terms.end; term += block)
      fetch(left.dtype, left_, left.outer, rows, left.inner, terms.part(term, block),
            copy.from(0, term - terms.begin));
    return copy;
  }

  const float* scales(Range columns) const {
    if (product_.right.dtype != DType::int8) return nullptr;
    const Layout* side = product_.scales ? &product_.scales->outer : nullptr;
    if (side != nullptr && is_adjacent(*side)) return pointer_to<float>(scales_) + columns.begin;
    for (std::int64_t i = 0; i < columns.size(); ++i)
      scratch_.scales[i] = side != nullptr ? pointer_to<float>(scales_)[distance_to(*side, columns.begin + i)] : 1;
    return scratch_.scales.data();
  }

  // Each row of tiles prefetches its share of the next panel.
  void run_block(Range rows, Range columns, Range terms, bool adds) const {
    Strips strips{address_of(scratch_.strips.data()), tiles_.strip * 4, whole_.strip_bytes(terms.size())};
    if (packed_ != 0) {
      strips = packed(columns.begin, terms);
    } else {
      pack(columns, terms, strips);
    }
    const std::int64_t step =
        ceil_div(rows.size(), ceil_div(rows.size(), block_rows) * TileRow::most_rows) * TileRow::most_rows;
    for (std::int64_t row = rows.begin; row < rows.end; row += step) {
      const Range some = rows.part(row, step);
      const Floats factor = left(some, terms);
      const std::int64_t tiles = ceil_div(some.size(), TileRow::most_rows);
      Strips panel = strips;
      for (std::int64_t column = columns.begin; column < columns.end; column += panel_columns) {
        const std::int64_t width = columns.part(column, panel_columns).size();
        const std::int64_t bytes = ceil_div(width, tiles_.strip) * strips.strip_step;
        const Address next = column + width < columns.end ? panel.address + bytes
                             : some.end == rows.end && packed_ != 0 && terms.end < whole_.terms_
                                 ? packed(columns.begin, Range{0, whole_.terms_}.part(terms.end, block)).address
                                 : strips.address;
        TileRow job{{},      panel,        {next, strips.term_step / tiles, strips.strip_step / tiles},
                    nullptr, terms.size(), width,
                    {},      {},           adds};
        for_each_tile(some.size(), [&](Range part, std::int64_t /*tile*/) {
          job.left = factor.from(part.begin, 0);
          job.result = result(row + part.begin, column);
          tiles_.packed[part.size() - 1](job);
          job.ahead.address += bytes / tiles;
        });
        panel.address += bytes;
      }
    }
  }

  // A few rows of the right factor at a time are read from end to end, as memory likes. The first row of tiles
  // prefetches the next few.
  void run_in_place(Range rows, Range columns, Range terms) const {
    const Factor& right = product_.right;
    const TypedTiles& typed = tiles_.of(right.dtype);
    const std::int64_t size = itemsize(right.dtype);
    const std::int64_t step = right.inner.strides[0] * size;
    const std::int64_t depth = rows.size() <= 8 ? TileRow::lone_terms : 16;
    const Floats sums{scratch_.sums.data(), columns.size() + 16};
    const float* factors = scales(columns);
    for (std::int64_t first = terms.begin; first < terms.end && !Abandonable::is_abandoned(); first += block) {
      const Range whole = terms.part(first, block);
      const Floats factor = left(rows, whole);
      for (std::int64_t term = first; term < whole.end; term += depth) {
        const Range few = whole.part(term, depth);
        const bool is_last = few.end == whole.end;
        const Address start = right_ + term * step + columns.begin * size;
        for_each_tile(rows.size(), [&](Range part, std::int64_t tile) {
          const Floats own = sums.from(part.begin, 0);
          typed.in_place[part.size() - 1]({factor.from(part.begin, term - first),
                                           {start, step, 0},
                                           {start + (tile == 0 ? depth * step : 0), step, 0},
                                           factors,
                                           few.size(),
                                           columns.size(),
                                           term > first ? own : Floats{},
                                           is_last ? result(rows.begin + part.begin, columns.begin) : own,
                                           is_last && first > terms.begin});
        });
      }
    }
  }

  void run_laned(Range rows, Range columns, Range terms) const {
    const Factor& right = product_.right;
    const std::int64_t size = itemsize(right.dtype);
    const std::int64_t step = right.outer.strides[0] * size;
    const Floats factor = left(rows, terms);
    const std::int64_t pieces = ceil_div(columns.size(), most_columns_in_place);
    for (std::int64_t piece = 0; piece < pieces && !Abandonable::is_abandoned(); ++piece) {
      const Range part{columns.begin + columns.size() * piece / pieces,
                       columns.begin + columns.size() * (piece + 1) / pieces};
      tiles_.of(right.dtype)
          .dots[rows.size() - 1]({factor, right_ + part.begin * step + terms.begin * size, step, scales(part),
                                  terms.size(), part.size(), result(rows.begin, part.begin)});
    }
  }

  const Multiplier& whole_;
  const TiledProduct& product_;
  const Tiles& tiles_;
  Address left_;
  Address right_;
  Address scales_;
  Address packed_;
  Address result_;
  Scratch& scratch_;
};

Multiplier::Multiplier(const TiledProduct& product, Isa isa)
    : product_(product),
      tiles_(tiles_for(isa)),
      isa_(isa),
      rows_(product.item_rows()),
      columns_(product.columns()),
      terms_(product.terms()) {
  const auto moves = [](const Factor& factor) {
    const Span span = span_of(factor.items);
    return span.first != span.last;
  };
  matrices_ = moves(product.right) || (product.scales && moves(*product.scales)) ? product.items() : 1;
}

void Multiplier::run(const Operands& at, Range rows, Range columns, std::int64_t group, std::byte* scratch) const {
  const Range terms = Range{0, terms_}.part(group * product_.group, product_.group);
  for (std::int64_t item = rows.begin / rows_; item * rows_ < rows.end; ++item) {
    const Range own{std::max<std::int64_t>(rows.begin - item * rows_, 0), std::min(rows.end - item * rows_, rows_)};
    Item(*this, at, item, scratch).run(own, columns, terms);
  }
}

std::int64_t Multiplier::scratch_bytes() const {
  const std::int64_t left = product_.laned ? rows_ * (product_.group + 16) * 4 : 0;
  return std::int64_t{sizeof(Scratch)} + std::max<std::int64_t>(left - std::int64_t{sizeof(Scratch::left)}, 0);
}

// A factor takes about as long to come from memory as six rows take to use it.
double Multiplier::cycles() const {
  const auto each = static_cast<double>(terms_ * columns_) * static_cast<double>(rows_ + 4) / 16;
  return static_cast<double>(product_.items()) * (each + static_cast<double>(rows_ * columns_) / 4 + 200);
}

// A cache line more keeps the strips in different sets.
std::int64_t Multiplier::strip_bytes(std::int64_t terms) const { return terms * tiles_.strip * 4 + 64; }

std::int64_t Multiplier::matrix_bytes() const {
  const std::int64_t last = terms_ % block > 0 ? strip_bytes(terms_ % block) : 0;
  return ceil_div(columns_, tiles_.strip) * (terms_ / block * strip_bytes(block) + last);
}

std::int64_t Multiplier::packing_pieces() const {
  return matrices_ * ceil_div(terms_, block) * ceil_div(columns_, most_packed_columns);
}

void Multiplier::pack_piece(const Operands& at, std::int64_t piece, std::byte* scratch) const {
  const auto next = [&](std::int64_t extent, std::int64_t step) {
    const std::int64_t radix = ceil_div(extent, step);
    return Range{0, extent}.part(std::exchange(piece, piece / radix) % radix * step, step);
  };
  const Range columns = next(columns_, most_packed_columns);
  const Range terms = next(terms_, block);
  const Item item(*this, at, piece, scratch);
  item.pack(columns, terms, item.packed(columns.begin, terms));
}

}  // namespace fusible::detail::cpu
