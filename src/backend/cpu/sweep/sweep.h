#pragma once

#include "backend/cpu/sweep/tiler.h"

namespace fusible::detail::cpu {

/// One run of a pass over some leading part of axis 0.
struct Invocation {
  const Address* bases;  ///< for each stream, its element (0, 0, ...)
  const std::uint64_t* parameters;
  std::int64_t leading;  ///< the extent of axis 0
  bool parallel;         ///< whether to use the pool; if not, all work is done by `worker`
  int worker;
  std::byte* shared;  ///< `shared_bytes` of memory for a parallel run
  Traffic traffic;
};

/// How many terms each result of a pass has.
inline std::int64_t reduced_length(const Pass& pass) {
  return count(Shape(std::span(pass.extents).last(pass.reduced)));
}

/// Walks a pass's loop nest box by box.
class Sweep : Immovable {
 public:
  virtual ~Sweep() = default;

  virtual void run(const Invocation& invocation) const = 0;
  virtual std::int64_t shared_bytes() const { return 0; }

  /// The estimated cycles for one element of the loop nest.
  double cycles = 0;
};

/// `extents` are those of the pass, with axis 0 cut to the most that one invocation takes.
std::unique_ptr<Sweep> make_map_sweep(const Pass& pass, const Shape& extents, Isa isa, ScratchLayout& scratch);
std::unique_ptr<Sweep> make_reduce_sweep(const Pass& pass, const Shape& extents, Isa isa, ScratchLayout& scratch);

/// The `cycles` that those sweeps would have, without generating code.
double map_cycles(const Pass& pass, Isa isa);
double reduce_cycles(const Pass& pass, Isa isa);

/// The boxes that cover the first axes of a loop nest, numbered in C order.
class BoxGrid {
 public:
  /// `steps` has the extent of a box along each of those axes.
  BoxGrid(const Pass& pass, const Shape& extents, Dims steps);

  std::int64_t count(std::int64_t leading) const { return ceil_div(leading, steps_[0]) * inner_count_; }

  /// Sets each stream's origin to the corner of a box, and returns the box's extents.
  Dims locate(std::int64_t box, const Invocation& invocation, Address* origins) const;

  /// A stream's stride along any axis of the nest, in bytes.
  std::int64_t stride(std::size_t axis, std::size_t stream) const { return strides_[axis * streams_ + stream]; }

 private:
  Shape extents_;
  Dims steps_;
  Dims counts_;
  std::int64_t inner_count_ = 1;
  std::size_t streams_;
  std::vector<std::int64_t> strides_;
};

/// How many elements of a box fit in the first-level cache beside its other data, at this many scratch bytes each.
std::int64_t box_capacity(std::int64_t scratch_bytes_per_element);

/// For each stream, how many boxes in a row it stays still for, when the axes from `first` up to `end` vary
/// fastest.
std::vector<std::int64_t> box_reuse(const Pass& pass, std::size_t first, std::size_t end);

}  // namespace fusible::detail::cpu
