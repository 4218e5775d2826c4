// Sanitizers cannot see generated code or masked moves, so these run on memory that lies against a guard page.
#include <cstring>
#include <numeric>
#include <random>

#include "backend/cpu/harness.h"
#include "backend/cpu/loops/booleans.h"
#include "backend/cpu/loops/fold.h"
#include "backend/cpu/loops/gather.h"
#include "backend/cpu/loops/loops.h"
#include "core/lock.h"
#include "kernel/builder.h"

namespace fusible::detail::cpu {
namespace {

// Random bytes against one of the guard pages.
class Guarded {
 public:
  Guarded(std::int64_t bytes, bool at_start)
      : pages_(bytes), data_(at_start ? pages_.begin() : pages_.end() - bytes) {
    std::minstd_rand random(bytes);
    std::generate_n(data_, bytes, [&] { return static_cast<std::byte>(random()); });
  }

  Address address() const { return address_of(data_); }
  std::byte* data() const { return data_; }
  std::vector<std::byte> contents() const { return {pages_.begin(), pages_.end()}; }
  std::int64_t offset_of(Address address) const { return address - address_of(pages_.begin()); }

 private:
  GuardedPages pages_;
  std::byte* data_;
};

using Guards = ::testing::TestWithParam<Isa>;
INSTANTIATE_TEST_SUITE_P(Cpu, Guards, ::testing::ValuesIn(available_isas()));

// Takes two rows of indices, or two repeated ones, from a table of 150 elements.
void check_gather(Isa isa, DType format, const std::vector<std::int64_t>& indices, std::int64_t columns,
                  bool repeated, bool at_start) {
  Builder b;
  const Value index = b.load(b.add_stream(DType::int64));
  const Value element = b.gather(b.add_stream(format), index);
  b.store(b.add_stream(format), element);
  const EngineLock lock;
  const auto program = get_program(b.finish(), {{.repeated = repeated}, {.repeated = true}, {}}, isa);

  const std::int64_t size = itemsize(format);
  const Guarded table(150 * size, at_start);
  for (std::int64_t i = 0; i < 150 * size; ++i) table.data()[i] &= std::byte(format == DType::boolean ? 1 : 0xbf);
  const Guarded stored(std::ssize(indices) * 8, at_start);
  std::memcpy(stored.data(), indices.data(), indices.size() * 8);
  const Guarded result(2 * columns * size, at_start);
  // The table's origin is in a guard page, so a lane that does not exist would fault on index zero.
  const std::int64_t bias = at_start ? 1 : -150;
  for (std::size_t i = 0; i < indices.size(); ++i) pointer_to<std::int64_t>(stored.address())[i] += bias;
  std::array<Cursor, 3> cursors{{{stored.address(), std::ssize(indices) * 4},
                                 {table.address() - bias * size, 0},
                                 {result.address(), columns * size}}};
  const GuardedPages scratch(program->scratch_bytes());
  program->run({cursors.data(), nullptr, 2, columns, {}, scratch.begin()});
  for (std::int64_t i = 0; i < 2 * columns; ++i) {
    const std::int64_t wanted = indices[repeated ? i / columns : i];
    ASSERT_EQ(std::memcmp(result.data() + i * size, table.data() + wanted * size, size), 0)
        << name(format) << ", element " << i << " of 2 x " << columns;
  }
}

TEST_P(Guards, GathersReadOnlyTheElementsThatAreIndexed) {
  std::minstd_rand random(1);
  for (const DType format : {DType::boolean, DType::int8, DType::uint8, DType::int16, DType::uint16, DType::float16,
                             DType::int32, DType::float32, DType::uint64, DType::float64}) {
    for (const std::int64_t columns : {1, 2, 7, 8, 9, 15, 16, 17, 31, 33, 64, 75, 129, 150}) {
      for (const bool at_start : {false, true}) {
        std::vector<std::int64_t> indices(2 * columns);  // a run at each end of the table
        std::iota(indices.begin(), indices.begin() + columns, 0);
        std::iota(indices.begin() + columns, indices.end(), 150 - columns);
        check_gather(GetParam(), format, indices, columns, false, at_start);
        indices[random() % indices.size()] = 77;
        check_gather(GetParam(), format, indices, columns, false, at_start);
        for (std::int64_t& index : indices) index = random() % 3 == 0 ? random() % 2 * 149 : random() % 150;
        check_gather(GetParam(), format, indices, columns, false, at_start);
        check_gather(GetParam(), format, {0, 149}, columns, true, at_start);
      }
    }
  }
}

TEST_P(Guards, AStreamWithASpacingReadsNothingPastItsLastElement) {
  for (const auto& [format, spacing] : {std::pair(DType::uint8, 2),
                                        {DType::uint8, 3},
                                        {DType::int8, 3},
                                        {DType::int8, 4},
                                        {DType::uint16, 4},
                                        {DType::int16, 4}}) {
    Builder b;
    const Value x = b.load(b.add_stream(format));
    b.store(b.add_stream(DType::int32), bitcast(x, Type::i32));
    const EngineLock lock;
    const auto program = get_program(b.finish(), {{.spacing = static_cast<std::uint8_t>(spacing)}, {}}, GetParam());
    const GuardedPages scratch(program->scratch_bytes());
    for (std::int64_t columns = 1; columns < 170; ++columns) {
      const Guarded source((columns - 1) * spacing + itemsize(format), false);
      const Guarded result(columns * 4, false);
      std::array<Cursor, 2> cursors{{{source.address(), 0}, {result.address(), 0}}};
      program->run({cursors.data(), nullptr, 1, columns, {}, scratch.begin()});
      for (std::int64_t i = 0; i < columns; ++i) {
        ASSERT_EQ(pointer_to<std::int32_t>(result.address())[i],
                  approximate(decode(source.data() + i * spacing, format)).real())
            << name(format) << ", element " << i << " of " << columns;
      }
    }
  }
}

// Each row is a run of the table, from a start that is the same along the row plus positions that count from 5.
void check_runs(Isa isa, DType format, std::int64_t rows, std::int64_t columns, bool at_start) {
  Builder b;
  const Value start = b.load(b.add_stream(DType::int64));
  const Value position = b.load(b.add_stream(DType::int64));
  const Value element = b.gather(b.add_stream(format), start + position);
  b.store(b.add_stream(format), element);
  const EngineLock lock;
  const auto program = get_program(
      b.finish(), {{.repeated = true}, {.position = true, .counts = true}, {.repeated = true}, {}}, isa);

  const std::int64_t size = itemsize(format);
  const Guarded table(150 * size, at_start);
  const Guarded starts(rows * 8, at_start);
  const auto first_of = [&](std::int64_t row) {
    return row % 2 == 0 ? 150 - columns : (row - 1) % (151 - columns);
  };
  for (std::int64_t row = 0; row < rows; ++row) pointer_to<std::int64_t>(starts.address())[row] = first_of(row) - 5;
  const Guarded result(rows * columns * size, at_start);
  std::array<Cursor, 4> cursors{
      {{starts.address(), 8}, {5, 0, 1}, {table.address(), 0}, {result.address(), columns * size}}};
  const GuardedPages scratch(program->scratch_bytes());
  program->run({cursors.data(), nullptr, rows, columns, {}, scratch.begin()});
  for (std::int64_t row = 0; row < rows; ++row) {
    ASSERT_EQ(
        std::memcmp(result.data() + row * columns * size, table.data() + first_of(row) * size, columns * size), 0)
        << name(format) << ", row " << row << " of " << rows << " x " << columns;
  }
}

TEST_P(Guards, GatheredRowsReadNoIndexAndNoElementPastTheLast) {
  for (const DType format : {DType::uint8, DType::int16, DType::uint32, DType::uint64}) {
    for (const std::int64_t rows : {1, 2, 15, 16, 17, 40}) {
      for (const std::int64_t columns : {1, 7, 16, 33, 64, 129, 150}) {
        for (const bool at_start : {false, true}) check_runs(GetParam(), format, rows, columns, at_start);
      }
    }
  }
}

// Copies a stream of pairs with its parts exchanged, and its second parts alone.
TEST_P(Guards, PairsAreWalkedWhereTheyLie) {
  for (const DType format : {DType::uint32, DType::uint64}) {
    Builder b;
    const Value first = b.load(b.add_stream(format));
    const Value second = b.load(b.add_stream(format));
    for (const Value value : {second, first, second}) b.store(b.add_stream(format), value);
    const EngineLock lock;
    const auto program = get_program(
        b.finish(), {{.distant = true, .part = 1}, {.distant = true, .part = 2}, {.part = 1}, {.part = 2}, {}},
        GetParam());
    const GuardedPages scratch(program->scratch_bytes());
    const std::int64_t size = itemsize(format);
    for (std::int64_t columns = 1; columns < 620; columns += columns < 70 ? 1 : 13) {
      for (const bool at_start : {false, true}) {
        const Guarded from(2 * columns * size, at_start);
        const Guarded pairs(2 * columns * size, at_start);
        const Guarded alone(columns * size, at_start);
        std::array<Cursor, 5> cursors{{{from.address(), 0},
                                       {from.address() + size, 0},
                                       {pairs.address(), 0},
                                       {pairs.address() + size, 0},
                                       {alone.address(), 0}}};
        program->run({cursors.data(), nullptr, 1, columns, {columns % 2, 512}, scratch.begin()});
        finish_streaming();
        for (std::int64_t i = 0; i < 2 * columns; ++i) {
          ASSERT_EQ(std::memcmp(pairs.data() + i * size, from.data() + (i ^ 1) * size, size), 0) << columns;
          ASSERT_EQ(std::memcmp(alone.data() + i / 2 * size, from.data() + (i | 1) * size, size), 0) << columns;
        }
      }
    }
  }
}

// A grid with these strides in elements, whose lowest or highest element touches a guard page.
struct GuardedGrid {
  GuardedGrid(std::int64_t rows, std::int64_t columns, std::pair<std::int64_t, std::int64_t> strides,
              std::int64_t size, bool at_start)
      : memory(((rows - 1) * std::abs(strides.first) + (columns - 1) * std::abs(strides.second) + 1) * size,
               at_start),
        grid{memory.address(), strides.first * size, strides.second * size} {
    grid = grid.from(strides.first < 0 ? 1 - rows : 0, strides.second < 0 ? 1 - columns : 0);
  }

  Guarded memory;
  Grid grid;
};

void check_copy(Isa isa, const GuardedGrid& to, const GuardedGrid& from, std::int64_t rows, std::int64_t columns,
                std::int64_t size) {
  std::vector<std::byte> expected = to.memory.contents();
  for (std::int64_t i = 0; i < rows * columns; ++i) {
    std::memcpy(&expected[to.memory.offset_of(to.grid.from(i / columns, i % columns).address)],
                pointer_to(from.grid.from(i / columns, i % columns).address), size);
  }
  copy_grid(to.grid, from.grid, rows, columns, size, isa);
  ASSERT_EQ(std::memcmp(to.memory.contents().data(), expected.data(), expected.size()), 0)
      << rows << " x " << columns << " of " << size << " bytes, from strides " << from.grid.row_stride << ", "
      << from.grid.column_stride << " to " << to.grid.row_stride << ", " << to.grid.column_stride;
}

TEST_P(Guards, CopiesTouchNothingBeyondAGridAndWriteNoGap) {
  using Pair = std::pair<std::int64_t, std::int64_t>;
  for (const std::int64_t size : {1, 2, 4, 8}) {
    for (const auto& [rows, columns] :
         {Pair{1, 32}, {2, 48}, {3, 33}, {4, 16}, {7, 21}, {16, 16}, {35, 3}, {18, 37}}) {
      for (const Pair& strides : {Pair{1, rows},
                                  {1, rows + 1},
                                  {columns, -1},
                                  {-columns, -1},
                                  {2 * columns, 2},
                                  {3 * columns + 1, 3},
                                  {4 * columns, 4},
                                  {5 * columns, 5},
                                  {1, 0},
                                  {0, 1}}) {
        for (const bool at_start : {false, true}) {
          const GuardedGrid stage(rows, columns, {columns, 1}, size, at_start);
          const GuardedGrid strided(rows, columns, strides, size, at_start);
          check_copy(GetParam(), stage, strided, rows, columns, size);
          for (std::int64_t i = 0; i < rows * columns * size; ++i) stage.memory.data()[i] ^= std::byte{0xff};
          if (strides.first * strides.second != 0) check_copy(GetParam(), strided, stage, rows, columns, size);
        }
      }
    }
  }
}

// `wanted` has a bit for each channel.
void check_split(Isa isa, std::int64_t size, std::int64_t period, unsigned wanted, std::int64_t count,
                 bool at_start) {
  const Guarded from(((count - 1) * period + std::bit_width(wanted)) * size, at_start);
  std::array<std::optional<Guarded>, 4> stages;
  Channels to{};
  for (int channel = 0; channel < period; ++channel) {
    if ((wanted >> channel & 1) != 0) to[channel] = stages[channel].emplace(count * size, at_start).address();
  }
  split_channels(to, from.address(), period, count, size, isa);
  for (std::int64_t i = 0; i < count * period; ++i) {
    if (to[i % period] == 0) continue;
    ASSERT_EQ(std::memcmp(pointer_to(to[i % period] + i / period * size), from.data() + i * size, size), 0)
        << "element " << i << " of " << count << " x " << period << " of " << size << " bytes";
  }
}

TEST(Channels, AreSplitWithoutReadingPastTheLastThatIsWanted) {
  for (const Isa isa : generating_isas()) {
    for (const std::int64_t size : {1, 2, 4, 8}) {
      for (const std::int64_t period : {2, 3, 4}) {
        for (unsigned wanted = 1; wanted < 1U << period; wanted += 2) {
          for (const std::int64_t count : {1, 16, 32, 64, 65, 128, 211}) {
            for (const bool at_start : {false, true}) check_split(isa, size, period, wanted, count, at_start);
          }
        }
      }
    }
  }
}

TEST_P(Guards, TruePositionsFillExactlyTheirRoom) {
  std::minstd_rand random(1);
  for (const std::size_t size : {1, 63, 64, 65, 128, 1000}) {
    for (const unsigned percent : {0, 3, 20, 60, 100}) {
      const Guarded memory(static_cast<std::int64_t>(size), false);
      const std::span mask(pointer_to<std::uint8_t>(memory.address()), size);
      std::vector<std::int64_t> expected;
      for (std::size_t i = 0; i < size; ++i) {
        mask[i] = random() % 100 < percent ? 1 << random() % 8 : 0;
        if (mask[i] != 0) expected.push_back(static_cast<std::int64_t>(i) + 7);
      }
      ASSERT_EQ(count_true(mask, GetParam()), std::ssize(expected));
      const Guarded room(std::ssize(expected) * 8, false);
      const std::span positions(pointer_to<std::int64_t>(room.address()), expected.size());
      list_true(mask, 7, positions, GetParam());
      ASSERT_TRUE(std::ranges::equal(positions, expected)) << percent << "% of " << size;
    }
  }
}

TEST_P(Guards, FewRowsProductsTouchNothingBeyondTheirMatrices) {
  constexpr std::int64_t length = 2100;
  for (std::int64_t side = 2; side <= 19; ++side) {
    const Guarded factor(length * side * 8, false);
    auto* x = pointer_to<double>(factor.address());
    for (std::int64_t i = 0; i < length * side; ++i) x[i] = static_cast<double>(i * 37 % 101);
    const Guarded result(side * side * 8, false);
    loops_for(GetParam())
        .few_rows_product[1]({factor.address(), side, length, 1, side}, {factor.address(), length, side, side, 1},
                             {result.address(), side, side, side, 1});
    for (std::int64_t i = 0; i < side * side; ++i) {
      double expected = 0;
      for (std::int64_t k = 0; k < length; ++k) expected += x[k * side + i / side] * x[k * side + i % side];
      ASSERT_EQ(pointer_to<double>(result.address())[i], expected) << side;
    }
  }
}

template <class T>
void check_folds(Isa isa, DType format, std::int64_t rows, bool at_start) {
  for (const std::int64_t length : {1, 3, 8, 15, 17, 31, 32, 33, 70, 511, 512, 513, 1100, 3593}) {
    const Guarded values(rows * length * std::int64_t{sizeof(T)}, at_start);
    T* x = pointer_to<T>(values.address());
    for (std::int64_t i = 0; i < rows * length; ++i) x[i] = static_cast<T>(1 + (i * 37 + 11) % 101);
    for (const Reduction reduction : {Reduction::sum, Reduction::min}) {
      const auto combine = [&](T a, T b) { return reduction == Reduction::sum ? a + b : std::min(a, b); };
      const Fold fold = find_fold(reduction, format, isa);
      const Guarded lanes(rows * reduction_lanes * std::int64_t{sizeof(T)}, at_start);
      fold.into_lanes(lanes.address(), values.address(), length * sizeof(T), rows, length, 4096);
      fold.across_lanes(lanes.address(), lanes.address(), rows);
      for (const T* row = x; row < x + rows * length; row += length)
        ASSERT_EQ(pointer_to<T>(lanes.address())[(row - x) / length],
                  std::accumulate(row + 1, row + length, *row, combine));
      const Guarded totals(length * std::int64_t{sizeof(T)}, at_start);
      fold.columns(totals.address(), values.address(), length * sizeof(T), 3, length, 4096);
      for (std::int64_t i = 0; i < length; ++i)
        ASSERT_EQ(pointer_to<T>(totals.address())[i], combine(combine(x[i], x[length + i]), x[2 * length + i]));
    }
  }
}

TEST_P(Guards, FoldsTouchNothingBeyondTheirRows) {
  for (const bool at_start : {false, true}) {
    for (const std::int64_t rows : {3, 16, 35}) {
      check_folds<float>(GetParam(), DType::float32, rows, at_start);
      check_folds<double>(GetParam(), DType::float64, rows, at_start);
      check_folds<std::int64_t>(GetParam(), DType::int64, rows, at_start);
    }
  }
}

}  // namespace
}  // namespace fusible::detail::cpu
