#include "backend/gpu/source/grids.h"

#include <numeric>

#include "backend/gpu/source/effort.h"
#include "backend/gpu/source/pieces.h"
#include "kernel/builder.h"

namespace fusible::detail::gpu {
namespace {

constexpr std::int64_t warp = 32;
constexpr std::int64_t most_leaves = 1 << (tree_levels - 1);
constexpr std::int64_t resident_blocks = 8;                            // on one multiprocessor
constexpr std::int64_t usual_block = block_threads * reduction_steps;  // elements
constexpr std::int64_t small_pass = 2 * usual_block;  // one block runs this in about the time of a launch
constexpr std::int64_t small_finish = 16 * usual_block;
constexpr std::int64_t spare_shared_bytes = 8 << 10;  // for reductions, and for the driver
constexpr std::int64_t heavy_body = 600;              // its copies would cost more to compile than they save
constexpr std::int64_t long_run = 256;                // of neighbouring elements, for each thread of a CPU
constexpr std::int64_t vector_bytes = 16;
constexpr std::size_t most_finished = 3;  // reductions in one finishing sweep, which keeps it under `most_effort`
constexpr int tile_width = tile_side * tile_side / block_threads;

std::int64_t power_of_two(std::int64_t at_least) {
  return static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(at_least)));
}

void reorder(Pass& pass, const Dims& axes) {
  for (Access& access : pass.accesses) access.strides = permute({pass.extents, access.strides}, axes).strides;
  pass.extents = permute({pass.extents, pass.extents}, axes).shape;
}

// Neighbouring threads should touch neighbouring memory. A map follows what it writes, and a reduction what it
// reads.
void sort_kept_axes(Pass& pass) {
  const auto reach = [&](const Access& access) {
    const bool leads = access.written == (pass.reduced == 0) && access.place.kind != Place::Kind::position;
    return leads ? std::ranges::count_if(access.strides, [](std::int64_t stride) { return stride != 0; }) : -1;
  };
  const Dims strides = std::ranges::max_element(pass.accesses, {}, reach)->strides;
  Dims axes = strides;
  std::iota(axes.begin(), axes.end(), 0);
  if (std::find(strides.begin(), strides.end() - pass.reduced, 0) != strides.end() - pass.reduced) return;
  std::stable_sort(axes.begin(), axes.end() - pass.reduced,
                   [&](std::int64_t a, std::int64_t b) { return std::abs(strides[a]) > std::abs(strides[b]); });
  reorder(pass, axes);
}

bool is_worth_copying(const Pass& pass, int copies) {
  return cost(pass.body) <= heavy_body && effort(pass, copies) <= most_effort;
}

// The axis along which some operand is contiguous while it jumps along the last.
std::optional<std::size_t> transposed_axis(const Pass& pass) {
  constexpr std::int64_t shortest = tile_side / 2;
  if (pass.extents.back() < shortest || !is_worth_copying(pass, tile_width)) return std::nullopt;
  for (const Access& access : pass.accesses) {
    if (access.place.kind == Place::Kind::position || std::abs(access.strides.back()) < shortest) continue;
    for (std::size_t axis = 0; axis + 1 < pass.extents.size(); ++axis) {
      const std::int64_t step = std::abs(access.strides[axis]);
      if (step >= 1 && step <= 2 && pass.extents[axis] >= shortest) return axis;
    }
  }
  return std::nullopt;
}

int map_width(const Pass& pass, const Target& target) {
  if (target.is_cpu) return 1;
  const std::int64_t widest = itemsize(std::ranges::max(pass.body.streams, {}, itemsize));
  const auto width = static_cast<int>(std::min<std::int64_t>(4, vector_bytes / widest));
  return is_worth_copying(pass, width) ? width : 1;
}

// How many steps of a leaf are loaded before the first is used. More hide latency, and cost registers and code.
int reduction_width(const Sweep& sweep, const Target& target) {
  if (sweep.pairwise) return reduction_steps;
  const Body& body = sweep.pass.body;
  std::int64_t weight = cost(body) / 5;
  for (const Instr& instr : body.instrs) {
    if (instr.prim == Prim::load && varies(sweep.pass, instr.immediate))
      weight += itemsize(body.streams[instr.immediate]);
  }
  int width = weight <= 16 ? 16 : weight <= 32 ? 8 : weight <= 96 ? 4 : 1;
  if (target.is_cpu) width = std::min(width, 4);
  while (width > 1 && !is_worth_copying(sweep.pass, width)) width /= 2;
  return width;
}

// Adds rows until `threads` have work, keeping enough columns for whole cache lines, or until the leaves fit.
void arrange(Sweep& sweep, std::int64_t results, std::int64_t threads, bool in_one_chunk, const Target& target) {
  const std::int64_t wanted = results * sweep.lanes();
  const std::int64_t fewest_columns = std::min(warp, power_of_two(wanted));
  std::int64_t rows = 1;
  while (wanted * rows < threads && rows < sweep.leaf_count() && rows * fewest_columns < block_threads) rows *= 2;
  while (in_one_chunk && rows * most_leaves < sweep.leaf_count()) rows *= 2;
  sweep.width = reduction_width(sweep, target);
  sweep.columns = block_threads / rows;
  sweep.leaves = power_of_two(ceil_div(sweep.leaf_count(), rows));
}

bool fits_one_chunk(const Sweep& sweep) {
  return sweep.leaf_count() * sweep.lanes() <= block_threads * most_leaves;
}

// Gives each block `rows` of the `all_rows` into which axis 0 divides.
void share_by_rows(Sweep& sweep, std::int64_t rows, std::int64_t all_rows, const Target& target) {
  sweep.span = count(sweep.kept()) / all_rows * rows;
  if (sweep.pass.reduced == 0) {
    sweep.width = map_width(sweep.pass, target);
  } else {
    arrange(sweep, sweep.span, block_threads, true, target);
  }
}

class Cutter {
 public:
  Cutter(const Kernel& kernel, const Target& target) : kernel_(kernel), target_(target) {}

  Grids run() {
    if (const std::optional<std::int64_t> rows = rows_for_a_block()) {
      fuse(*rows);
    } else {
      run_apart();
    }
    return std::move(result_);
  }

 private:
  // How many rows a block takes through all the passes, if that keeps the GPU busy and its reads contiguous.
  std::optional<std::int64_t> rows_for_a_block() const {
    if (kernel_.passes.size() == 1) return std::nullopt;
    std::int64_t row = 1;
    bool is_contiguous = true;
    for (const Pass& pass : kernel_.passes) {
      row = std::max(row, count(pass.extents) / kernel_.rows);
      is_contiguous &= fewest_rows(pass, kernel_.rows) == 1;
      if (!fits_one_chunk({pass}) || effort(pass) > most_effort) return std::nullopt;
    }
    const std::int64_t rows = std::min(ceil_div(usual_block, row), kernel_.rows);
    const bool is_busy = row <= small_pass || kernel_.rows >= target_.multiprocessors;
    return row * kernel_.rows <= small_pass || (is_contiguous && is_busy) ? std::optional(rows) : std::nullopt;
  }

  // A temporary can be in shared memory if one launch alone uses it, and not as a table.
  void fuse(std::int64_t rows) {
    Grid whole{{}, ceil_div(kernel_.rows, rows)};
    for (const Pass& pass : kernel_.passes)
      share_by_rows(whole.sweeps.emplace_back(Sweep{pass}), rows, kernel_.rows, target_);
    result_.grids = divided(std::move(whole));
    std::vector<std::optional<Grid*>> users(kernel_.temporaries.size());  // null if it cannot be shared
    for (Grid& grid : result_.grids) {
      for (const Sweep& sweep : grid.sweeps) {
        for (const Access& access : sweep.pass.accesses) {
          if (access.place.kind != Place::Kind::temporary) continue;
          std::optional<Grid*>& user = users[access.place.id];
          user = !access.table && user.value_or(&grid) == &grid ? &grid : nullptr;
        }
      }
    }
    for (std::size_t id = 0; id < users.size(); ++id) {
      Grid* user = users[id].value_or(nullptr);
      const std::int64_t bytes = round_up(kernel_.temporaries[id] * rows, vector_bytes);
      if (user != nullptr && user->shared_bytes + bytes <= target_.shared_bytes - spare_shared_bytes) {
        result_.temporaries.push_back({true, std::exchange(user->shared_bytes, user->shared_bytes + bytes)});
      } else {
        add_scratch(kernel_.temporaries[id] * kernel_.rows);
      }
    }
  }

  void run_apart() {
    std::vector<std::int64_t> temporaries = kernel_.temporaries;
    for (std::int64_t& bytes : temporaries) bytes *= kernel_.rows;
    std::vector<Pass> passes;
    for (const Pass& pass : kernel_.passes)
      std::ranges::move(pieces_of(pass, temporaries), std::back_inserter(passes));
    for (const std::int64_t bytes : temporaries) add_scratch(bytes);
    has_several_passes_ = passes.size() > 1;
    for (Pass& pass : passes) add({std::move(pass)});
    for (Grid& grid : std::exchange(result_.grids, {}))
      std::ranges::move(divided(std::move(grid)), std::back_inserter(result_.grids));
  }

  Place add_scratch(std::int64_t bytes) {
    result_.temporaries.push_back({false, result_.scratch_bytes});
    result_.scratch_bytes += round_up(bytes, block_threads);
    return {Place::Kind::temporary, static_cast<std::int32_t>(result_.temporaries.size() - 1)};
  }

  // Small passes, such as the end of a reduction and the division after it, share a launch of one block.
  void add(Sweep sweep) {
    const bool is_small = count(sweep.pass.extents) <= (sweep.pairwise ? small_finish : small_pass);
    const bool follows_small = !result_.grids.empty() && ends_small_;
    ends_small_ = is_small && (has_several_passes_ || sweep.pairwise);
    if (!ends_small_) {
      sort_kept_axes(sweep.pass);
      return sweep.pass.reduced == 0 ? add_map(std::move(sweep)) : add_reduction(std::move(sweep));
    }
    share_by_rows(sweep, 1, 1, target_);
    (follows_small ? result_.grids.back() : result_.grids.emplace_back()).sweeps.push_back(std::move(sweep));
  }

  void add_map(Sweep sweep) {
    Pass& pass = sweep.pass;
    sweep.width = map_width(pass, target_);
    sweep.span = block_threads * (target_.is_cpu ? long_run : sweep.width);
    std::int64_t blocks = ceil_div(count(pass.extents), sweep.span);
    if (const std::optional<std::size_t> across = transposed_axis(pass)) {
      Dims axes = pass.extents;
      std::iota(axes.begin(), axes.end(), 0);
      std::rotate(axes.begin() + *across, axes.begin() + *across + 1, axes.end() - 1);
      reorder(pass, axes);
      sweep.tiled = true;
      sweep.width = tile_width;
      blocks = count(tile_counts(pass.extents));
    }
    result_.grids.push_back({{std::move(sweep)}, blocks});
  }

  void add_reduction(Sweep sweep) {
    const std::int64_t results = count(sweep.kept());
    const std::int64_t enough_blocks = target_.multiprocessors * resident_blocks;
    arrange(sweep, results, enough_blocks * block_threads, false, target_);
    sweep.span = sweep.columns / sweep.lanes();
    const std::int64_t groups = ceil_div(results, sweep.span);
    const auto chunks_with = [&](std::int64_t leaves) {
      return ceil_div(sweep.leaf_count(), leaves * block_threads / sweep.columns);
    };
    const bool is_worth_cutting = sweep.leaves > 4;
    while (sweep.leaves > most_leaves ||
           (is_worth_cutting && sweep.leaves > 1 && groups * chunks_with(sweep.leaves / 2) <= enough_blocks))
      sweep.leaves /= 2;
    sweep.chunks = chunks_with(sweep.leaves);
    std::vector<std::size_t> folds;  // the streams whose totals need a later sweep
    for (std::size_t stream = 0; sweep.chunks > 1 && stream < sweep.pass.accesses.size(); ++stream) {
      if (sweep.pass.accesses[stream].reduction) folds.push_back(stream);
    }
    std::vector<Sweep> finishes;
    for (std::size_t first = 0; first < folds.size(); first += most_finished)
      finishes.push_back(
          divert_results(sweep, std::span(folds).subspan(first, std::min(most_finished, folds.size() - first))));
    const std::int64_t blocks = groups * sweep.chunks;
    result_.grids.push_back({{std::move(sweep)}, blocks});
    for (Sweep& finish : finishes) add(std::move(finish));
  }

  // Has each chunk store the totals of some streams in scratch memory, and gives the sweep that combines them.
  Sweep divert_results(Sweep& sweep, std::span<const std::size_t> folds) {
    const Shape kept = sweep.kept();
    const std::int64_t length = sweep.chunks * sweep.lanes();
    sweep.chunk_stride = sweep.pass.laned ? reduction_lanes : count(kept);
    Dims strides = dense(kept).strides;
    for (std::int64_t& stride : strides) stride *= sweep.pass.laned ? length : 1;

    Sweep finish{.pass = {kept, 1, sweep.pass.laned, {}, {}, {}}, .pairwise = true};
    finish.pass.extents.push_back(length);
    Builder builder;
    for (const std::size_t stream : folds) {
      Access& access = sweep.pass.accesses[stream];
      const DType format = sweep.pass.body.streams[stream];
      Access totals{add_scratch(count(kept) * length * itemsize(format)), 0, strides, false, std::nullopt};
      totals.strides.push_back(sweep.pass.laned ? 1 : count(kept));
      const Value total = builder.load(builder.add_stream(format));
      builder.store(builder.add_stream(format), total);
      finish.pass.accesses.push_back(totals);
      finish.pass.accesses.emplace_back(access).strides = Dims(std::span(access.strides).first(kept.size() + 1));
      access.place = totals.place;
      access.offset = 0;
      std::ranges::copy(strides, access.strides.begin());
    }
    finish.pass.body = builder.finish();
    return finish;
  }

  const Kernel& kernel_;
  const Target& target_;
  Grids result_;
  bool has_several_passes_ = false;
  bool ends_small_ = false;
};

}  // namespace

bool varies(const Pass& pass, std::size_t stream) {
  return std::ranges::any_of(std::span(pass.accesses[stream].strides).last(pass.reduced),
                             [](std::int64_t stride) { return stride != 0; });
}

Shape tile_counts(Shape extents) {
  for (std::int64_t& extent : std::span(extents).last(2)) extent = ceil_div(extent, tile_side);
  return extents;
}

Grids make_grids(const Kernel& kernel, const Target& target) { return Cutter(kernel, target).run(); }

}  // namespace fusible::detail::gpu
