#pragma once

#include "backend/gpu/source/target.h"
#include "kernel/kernel.h"

// How a kernel is cut into launches, and each launch into blocks of threads. None of these choices changes a bit of
// any result: a reduction keeps the order of kernel/kernel.h, so it matches the CPU's too.
namespace fusible::detail::gpu {

inline constexpr std::int64_t block_threads = 256;
inline constexpr std::int64_t tile_side = 32;
inline constexpr int tree_levels = 8;  ///< a thread combines at most 2^(tree_levels - 1) leaves

/// One pass, as the blocks of a grid share it out.
struct Sweep {
  Pass pass;
  std::int64_t span = 0;  ///< for each block: its elements, or the results of its reductions
  int width = 1;          ///< the elements that a thread loads at a time, for each of which the body is written out

  // With no reduction.
  bool tiled = false;  ///< whether a block takes a square of the last two axes, since an operand is transposed

  // With reductions. A leaf is `reduction_steps` elements of one lane. A block's threads stand in rows: a column is
  // one lane of one result, and each row takes the next `leaves` leaves. What one block covers is a chunk.
  std::int64_t columns = block_threads;
  std::int64_t leaves = 1;
  std::int64_t chunks = 1;        ///< if there are several, each stores its lanes for a later sweep to combine
  std::int64_t chunk_stride = 0;  ///< in those streams
  bool pairwise = false;          ///< whether this is that later sweep, whose leaves are trees

  std::int64_t lanes() const { return pass.laned ? reduction_lanes : 1; }
  Shape kept() const { return Shape(std::span(pass.extents).first(pass.extents.size() - pass.reduced)); }
  Shape folded() const { return Shape(std::span(pass.extents).last(pass.reduced)); }
  std::int64_t leaf_count() const { return ceil_div(count(folded()), lanes() * reduction_steps); }
};

/// One launch. Each block runs its part of every sweep, with a barrier between them.
struct Grid {
  std::vector<Sweep> sweeps;
  std::int64_t blocks = 1;
  std::int64_t shared_bytes = 0;
};

/// Where a temporary lies, in bytes: in the launch's scratch memory, or with a block's rows in its shared memory.
struct Temporary {
  bool is_shared;
  std::int64_t offset;
};

struct Grids {
  std::vector<Grid> grids;
  std::vector<Temporary> temporaries;
  std::int64_t scratch_bytes = 0;
};

/// Whether a stream moves along the reduced axes.
bool varies(const Pass& pass, std::size_t stream);

/// The extents, with the last two counted in tiles.
Shape tile_counts(Shape extents);

Grids make_grids(const Kernel& kernel, const Target& target);

}  // namespace fusible::detail::gpu
