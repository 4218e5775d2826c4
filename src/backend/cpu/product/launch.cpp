// Runs a kernel that has products: a block of rows at a time through all of it, or else each part whole.
#include <list>
#include <numeric>

#include "backend/cpu/launch.h"
#include "backend/cpu/loops/fold.h"
#include "backend/cpu/product/multiplier.h"
#include "backend/cpu/product/places.h"
#include "backend/cpu/share_out.h"
#include "core/interrupt.h"

namespace fusible::detail::cpu {
namespace {

constexpr std::int64_t block_elements = 1 << 14;         // of a product's result or left factor
constexpr std::int64_t most_block_elements = 1 << 16;    // if that makes a block a whole item
constexpr std::int64_t fewest_block_rows = 48;           // of a product, to repay fetching its right factor
constexpr std::int64_t largest_cached_factor = 1 << 18;  // elements; a larger one takes twice the rows
constexpr std::int64_t smallest_kept_factor = 1 << 14;
constexpr std::int64_t most_rows_to_keep = 512;  // with more, packing again is a small part of the work
constexpr double piece_cycles = 2e6;
constexpr std::int64_t few_rows = 16;  // they wait for memory, which is quickest in long runs

alignas(64) constinit std::array<std::byte, 1 << 20> brief_scratch{};  // the engine lock guards it

// How the rows and columns of each item are shared out. Both are cut as evenly as their units allow.
struct Pieces {
  Pieces(const TiledProduct& product, double cycles, int threads) {
    const auto [m, n] = std::array{product.item_rows(), product.columns()};
    const std::int64_t others = product.items() * product.groups();
    while (threads > 1 && cycles >= parallel_threshold) {
      const std::int64_t all = others * rows * columns;
      const bool is_even = all % threads == 0 || all >= 8 * threads;
      const bool is_fine = m <= few_rows || cycles / static_cast<double>(all) <= piece_cycles ||
                           (m / rows < 768 && n / columns < 512);
      const bool has_rows = m / (rows + 1) >= (all < threads ? 2 * TileRow::most_rows : fewest_block_rows);
      const bool has_columns = n / (columns + 1) >= Tiles::widest;
      if ((is_even && is_fine) || (!has_rows && !has_columns)) break;
      (has_columns && (!has_rows || n / columns >= m / rows) ? columns : rows) += 1;
    }
  }

  static Range part(std::int64_t extent, std::int64_t unit, std::int64_t pieces, std::int64_t piece) {
    const auto start = [&](std::int64_t i) { return i == pieces ? extent : extent / unit * i / pieces * unit; };
    return {start(piece), start(piece + 1)};
  }

  std::int64_t rows = 1;
  std::int64_t columns = 1;
};

Multiplier::Operands operands_of(const TiledProduct& product, Buffers buffers, const std::byte* packed) {
  const auto at = [&](Place place) { return address_of(buffers[place.id]); };
  return {at(product.left.place), at(product.right.place), product.scales ? at(product.scales->place) : 0,
          at(product.result), address_of(packed)};
}

class ProductsLaunch final : public Launch {
 public:
  ProductsLaunch(const Kernel& kernel, Isa isa, int threads)
      : rows_(kernel.rows), places_(kernel), sum_(find_fold(Reduction::sum, DType::float32, isa)) {
    split(kernel, isa);
    block_ = choose_block(threads);
    frame_bytes_ = places_.lay_out(block_);
    const std::int64_t frames = frame_bytes_ * (is_blocked() ? threads : 1);
    shared_bytes = frames;
    for (Part& part : parts_) {
      part.shared = is_blocked() ? round_up(shared_bytes, 64) : frames;
      const Needs needs = part.multiplier ? prepare_product(part, threads) : prepare_passes(part, isa, threads);
      scratch_bytes = std::max(scratch_bytes, needs.scratch_bytes);
      shared_bytes = std::max(shared_bytes, part.shared + needs.shared_bytes);
    }
  }

  void run(const Arguments& arguments) const override {
    const Buffers buffers = places_.bind(arguments, arguments.shared, 0);
    for (const Part& part : parts_) {
      if (Abandonable::is_abandoned()) return;
      if (part.multiplier) {
        pack(part, arguments, buffers);
        if (!is_blocked()) multiply_whole(part, arguments, buffers);
      } else if (is_blocked()) {
        part.blocks->set_parameters(arguments_of(part, arguments, buffers));
      } else {
        part.whole->run(arguments_of(part, arguments, buffers));
      }
    }
    if (!is_blocked()) return;
    share_each(ceil_div(rows_, block_), cycles, [&](int worker, std::int64_t block) {
      run_block(arguments, Range{0, rows_}.part(block * block_, block_), worker);
    });
  }

 private:
  // A product, or the passes between two.
  struct Part {
    Kernel kernel;
    std::optional<Multiplier> multiplier = {};
    std::optional<Pieces> pieces = {};
    std::int32_t factor = -1;  // the plan's buffer that holds the right factor
    std::optional<std::size_t> wish = {};
    bool packs_first = false;
    std::unique_ptr<Launch> whole = {};
    std::unique_ptr<RowsLaunch> blocks = {};
    std::int64_t shared = 0;  // an offset

    const TiledProduct& product() const { return kernel.products[0]; }
  };

  bool is_blocked() const { return block_ < rows_; }

  void split(const Kernel& kernel, Isa isa) {
    auto product = kernel.products.begin();
    for (std::size_t index = 0; index <= kernel.passes.size(); ++index) {
      for (; product != kernel.products.end() && product->before == index; ++product) {
        Part& part = parts_.emplace_back(Part{{rows_, {}, {}, {*product}}});
        part.multiplier.emplace(part.product(), isa);
        if (product->right.place.kind == Place::Kind::buffer) part.factor = product->right.place.id;
        for (const Place* place : part.kernel.products[0].places()) places_.note(*place, parts_.size());
      }
      if (index == kernel.passes.size()) break;
      if (parts_.empty() || parts_.back().multiplier) parts_.push_back({{rows_, {}, {}}});
      for (const Access& access : parts_.back().kernel.passes.emplace_back(kernel.passes[index]).accesses)
        places_.note(access.place, parts_.size());
    }
    for (Part& part : parts_) {
      for (TiledProduct& own : part.kernel.products) {
        for (Place* place : own.places()) places_.renumber(*place);
      }
      for (Pass& pass : part.kernel.passes) {
        for (Access& access : pass.accesses) places_.renumber(access.place, &part.kernel);
      }
    }
  }

  // All the rows mean that each part runs whole, on every thread. Otherwise blocks are whole items where those are
  // small, and there are as many for each thread.
  std::int64_t choose_block(int threads) const {
    if (parts_.size() == 1) return rows_;
    std::int64_t fewest = 1;
    std::int64_t widest = 1;
    std::int64_t unit = 1;
    for (const Part& part : parts_) {
      if (!part.multiplier) {
        fewest = std::max(fewest, smallest_block(part.kernel));
        continue;
      }
      const TiledProduct& product = part.product();
      const std::int64_t as_one = product.rows() / rows_;
      const std::int64_t longest = std::max(product.terms(), product.columns());
      std::int64_t wanted =
          fewest_block_rows * (product.terms() * product.columns() > largest_cached_factor ? 2 : 1);
      const bool takes_items = product.items() > 1 && (product.item_rows() <= wanted ||
                                                       product.item_rows() * longest <= most_block_elements);
      if (takes_items) wanted = product.item_rows();
      const std::int64_t step = takes_items ? wanted : TileRow::most_rows;
      unit = std::max(unit, step / std::gcd(step, as_one));
      fewest = std::max(fewest, ceil_div(wanted, as_one));
      widest = std::max(widest, longest * as_one);
    }
    std::int64_t blocks = rows_ / fewest;
    if (blocks < std::max(threads, 2)) return rows_;
    blocks = std::clamp<std::int64_t>(rows_ / std::max<std::int64_t>(block_elements / widest, 1),
                                      std::max(threads, 2), blocks);
    if (blocks < 8 * threads) blocks -= blocks % threads;
    return std::min(round_up(ceil_div(rows_, blocks), unit), rows_);
  }

  Needs prepare_passes(Part& part, Isa isa, int threads) {
    if (is_blocked()) {
      part.blocks = prepare_rows(part.kernel, isa, block_);
    } else {
      part.whole = prepare(part.kernel, isa, threads);
    }
    const Launch& launch = is_blocked() ? *part.blocks : *part.whole;
    cycles += launch.cycles;
    return launch;
  }

  Needs prepare_product(Part& part, int threads) {
    const TiledProduct& product = part.product();
    const Multiplier& multiplier = part.multiplier.value();
    const TiledProduct::Factor& right = product.right;
    cycles += multiplier.cycles();
    part.pieces.emplace(product, multiplier.cycles(), threads);
    const std::int64_t users = product.rows() / multiplier.matrices();  // the rows that read each matrix
    const bool gains = !product.laned && product.item_rows() > TileRow::most_rows;
    part.packs_first = gains && is_blocked() && users > block_ * (product.rows() / rows_);
    if (gains && users <= most_rows_to_keep && right.dtype == DType::float32 && part.factor >= 0 &&
        product.terms() * product.columns() >= smallest_kept_factor) {
      std::vector form{multiplier.strip(), right.offset, multiplier.matrices()};
      for (const Layout* side : {&right.items, &right.outer, &right.inner}) {
        if (side == &right.items && multiplier.matrices() == 1) continue;
        form.push_back(std::ssize(side->shape));
        form.insert(form.end(), side->shape.begin(), side->shape.end());
        form.insert(form.end(), side->strides.begin(), side->strides.end());
      }
      part.wish = wishes.size();
      wishes.push_back({part.factor, std::move(form), multiplier.packed_bytes()});
    }
    const std::int64_t partial_sums =
        product.groups() > 1 ? product.groups() * product.rows() * product.columns() : 0;
    return {multiplier.scratch_bytes(), part.packs_first ? multiplier.packed_bytes() : partial_sums * 4};
  }

  static Arguments arguments_of(const Part& part, const Arguments& arguments, Buffers buffers) {
    return {buffers, arguments.scalars, arguments.shared + part.shared};
  }

  Packed* kept(const Part& part, const Arguments& arguments) const {
    return part.wish ? arguments.packed[wishes[*part.wish].number].get() : nullptr;
  }

  Multiplier::Operands operands(const Part& part, const Arguments& arguments, Buffers buffers) const {
    const Packed* packed = kept(part, arguments);
    return operands_of(part.product(), buffers,
                       packed != nullptr  ? packed->buffer.data()
                       : part.packs_first ? arguments.shared + part.shared
                                          : nullptr);
  }

  void pack(const Part& part, const Arguments& arguments, Buffers buffers) const {
    const Multiplier& multiplier = part.multiplier.value();
    const Multiplier::Operands at = operands(part, arguments, buffers);
    Packed* packed = kept(part, arguments);
    if (at.packed == 0 || (packed != nullptr && packed->is_filled)) return;
    share_each(multiplier.packing_pieces(), static_cast<double>(multiplier.packed_bytes()) / 8,
               [&](int worker, std::int64_t piece) { multiplier.pack_piece(at, piece, worker_scratch(worker)); });
    if (packed != nullptr) packed->is_filled = true;
  }

  void multiply_whole(const Part& part, const Arguments& arguments, Buffers buffers) const {
    const TiledProduct& product = part.product();
    const Multiplier& multiplier = part.multiplier.value();
    const Pieces& pieces = part.pieces.value();
    const Multiplier::Operands whole = operands(part, arguments, buffers);
    const std::int64_t size = product.rows() * product.columns();
    const Address partial_sums = address_of(arguments.shared + part.shared);
    const std::int64_t count = product.groups() * product.items() * pieces.rows * pieces.columns;
    share_each(count, multiplier.cycles(), [&](int worker, std::int64_t piece) {
      const auto next = [&](std::int64_t radix) { return std::exchange(piece, piece / radix) % radix; };
      const Range columns = Pieces::part(product.columns(), Tiles::widest, pieces.columns, next(pieces.columns));
      const Range rows = Pieces::part(product.item_rows(), TileRow::most_rows, pieces.rows, next(pieces.rows));
      const std::int64_t first = next(product.items()) * product.item_rows();
      Multiplier::Operands at = whole;
      if (product.groups() > 1) at.result = partial_sums + piece * size * 4;
      multiplier.run(at, {first + rows.begin, first + rows.end}, columns, piece, worker_scratch(worker));
    });
    if (product.groups() > 1) sum_.columns(whole.result, partial_sums, size * 4, product.groups(), size, 0);
  }

  void run_block(const Arguments& arguments, Range rows, int worker) const {
    const Buffers buffers = places_.bind(arguments, arguments.shared + worker * frame_bytes_, rows.begin);
    for (const Part& part : parts_) {
      if (Abandonable::is_abandoned()) return;
      if (!part.multiplier) {
        part.blocks->run_rows(arguments_of(part, arguments, buffers), rows.begin, rows.end, worker);
        continue;
      }
      const std::int64_t as_one = part.product().rows() / rows_;
      part.multiplier->run(operands(part, arguments, buffers), {rows.begin * as_one, rows.end * as_one},
                           {0, part.product().columns()}, 0, worker_scratch(worker));
    }
  }

  std::int64_t rows_;
  Places places_;
  Fold sum_;
  std::list<Part> parts_;
  std::int64_t block_ = 0;
  std::int64_t frame_bytes_ = 0;  // each worker's frame is at the start of the shared memory
};

}  // namespace

std::unique_ptr<Launch> prepare_with_products(const Kernel& kernel, Isa isa, int threads) {
  return std::make_unique<ProductsLaunch>(kernel, isa, threads);
}

bool is_brief(const TiledProduct& product) {
  const Multiplier multiplier(product, Isa::portable);
  return product.groups() == 1 && multiplier.cycles() < parallel_threshold &&
         multiplier.scratch_bytes() <= std::ssize(brief_scratch);
}

void multiply_briefly(const TiledProduct& product, Buffers buffers, Isa isa) {
  Multiplier(product, isa)
      .run(operands_of(product, buffers, nullptr), {0, product.rows()}, {0, product.columns()}, 0,
           brief_scratch.data());
}

}  // namespace fusible::detail::cpu
