// The loops of the portable back end, and the choice between back ends.
#include "backend/cpu/loops/loops.h"

#include "backend/cpu/loops/booleans.h"
#include "backend/cpu/loops/folds.h"
#include "backend/cpu/loops/masks.h"
#include "backend/cpu/loops/products.h"

namespace fusible::detail::cpu {
namespace {

struct Portable {
  static constexpr int bytes = 16;

  template <class V>
  static V load_first(Address address, std::int64_t count) {
    V x{};
    std::memcpy(&x, pointer_to(address), count);
    return x;
  }

  template <class V>
  static void store_first(Address address, V x, std::int64_t count) {
    std::memcpy(pointer_to(address), &x, count);
  }

  static std::uint64_t nonzero_bytes(const std::uint8_t* bytes) {
    constexpr std::uint64_t low = 0x7f7f7f7f7f7f7f7f;
    std::uint64_t bits = 0;
    for (int i = 0; i < 64; i += 8) {
      std::uint64_t eight = 0;
      std::memcpy(&eight, bytes + i, sizeof eight);
      const std::uint64_t tops = (((eight & low) + low) | eight) & ~low;
      bits |= tops * 0x0002040810204081 >> 56 << i;  // the product brings the top bit of each byte into the last
    }
    return bits;
  }

  static auto min(auto a, auto b) { return a < b ? a : b; }
  static auto max(auto a, auto b) { return a > b ? a : b; }
};

constexpr Loops portable_loops{fold_of<Portable>,
                               copy_elements,
                               {small_products<Portable, float>, small_products<Portable, double>},
                               {FewRowsProduct<Portable, float>::run, FewRowsProduct<Portable, double>::run},
                               MaskLoops<Portable>::count,
                               MaskLoops<Portable>::list};

template <std::int64_t Size>
void copy_each(Grid to, Grid from, std::int64_t rows, std::int64_t columns) {
  if (columns < 8 && rows > columns) return copy_each<Size>(to.transposed(), from.transposed(), columns, rows);
  for (std::int64_t row = 0; row < rows; ++row) {
    Address target = to.from(row, 0).address;
    Address source = from.from(row, 0).address;
    if (to.column_stride == Size && from.column_stride == Size && columns > 1) {
      std::memcpy(pointer_to(target), pointer_to(source), columns * Size);
      continue;
    }
#pragma GCC unroll 4
    for (std::int64_t column = 0; column < columns;
         ++column, target += to.column_stride, source += from.column_stride) {
      std::memcpy(pointer_to(target), pointer_to(source), Size);
    }
  }
}

}  // namespace

const Loops& loops_for([[maybe_unused]] Isa isa) {
#ifdef __x86_64__
  if (isa != Isa::portable) return isa == Isa::avx512 ? avx512_loops : avx2_loops;
#endif
  return portable_loops;
}

Fold find_fold(Reduction reduction, DType format, Isa isa) { return loops_for(isa).fold(reduction, format); }

std::int64_t count_true(std::span<const std::uint8_t> mask, Isa isa) { return loops_for(isa).count_true(mask); }

void list_true(std::span<const std::uint8_t> mask, std::int64_t first, std::span<std::int64_t> positions, Isa isa) {
  loops_for(isa).list_true(mask, first, positions);
}

void copy_elements(Grid to, Grid from, std::int64_t rows, std::int64_t columns, std::int64_t size) {
  switch (size) {
    case 1: return copy_each<1>(to, from, rows, columns);
    case 2: return copy_each<2>(to, from, rows, columns);
    case 4: return copy_each<4>(to, from, rows, columns);
    default: return copy_each<8>(to, from, rows, columns);
  }
}

void split_channels(const Channels& to, Address from, std::int64_t period, std::int64_t count, std::int64_t size,
                    Isa isa) {
  loops_for(isa).split(to, from, period, count, size);
}

void copy_grid(Grid to, Grid from, std::int64_t rows, std::int64_t columns, std::int64_t size, Isa isa) {
  if (to.row_stride == columns * to.column_stride && from.row_stride == columns * from.column_stride)
    columns *= std::exchange(rows, 1);
  loops_for(isa).copy(to, from, rows, columns, size);
}

}  // namespace fusible::detail::cpu
