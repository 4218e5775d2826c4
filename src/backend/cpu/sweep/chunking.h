#pragma once

#include "backend/cpu/sweep/sweep.h"

// How a pass with reductions is cut into the pieces that are folded at a time.
namespace fusible::detail::cpu {

/// The terms that are folded from left to right, in all lanes together.
inline std::int64_t block_length(const Pass& pass) { return reduction_steps * (pass.laned ? reduction_lanes : 1); }
inline std::size_t kept_axes(const Pass& pass) { return pass.extents.size() - pass.reduced; }

/// A chunk holds `length` reduced elements of each of `results` results, which are neighbours along `batch_axis`.
/// With lanes each result's elements are contiguous in it, and without them each element's results are.
/// It is filled in boxes that span `outer_axis` and the last axis.
///
/// If the box folds, no terms are stored. Its rows are then one block of each result, or the blocks of the only
/// one.
struct Chunking {
  std::size_t batch_axis;
  std::size_t outer_axis;
  std::int64_t results;
  std::int64_t length;
  bool along_outer;  ///< whether the vector axis is the outer one
  Box box;
  double cycles;
  /// The stream that each reduction copies, if the body does nothing else and they lie in memory as they would in a
  /// chunk. Folds then read them where they are.
  std::vector<std::size_t> sources;
};

Chunking choose_chunking(const Pass& pass, const Shape& extents, Isa isa);

/// Whether all that a pass finds is whether any of some booleans is true.
bool only_seeks_truth(const Pass& pass);

}  // namespace fusible::detail::cpu
