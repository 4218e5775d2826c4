#pragma once

#include "transforms/derive/steps.h"

// The sum of the cotangents of one value. Those of reads from it wait, and are then added all together, so that a
// loop of reads costs what it read and not a whole array each time.
namespace fusible::detail {

/// The cotangent of a read: of some views, followed by a `gather` unless there are no indices.
struct Read {
  std::vector<AnyOp> views;  ///< none of which broadcasts
  Arrays indices;
  Bounds bounds;
  Derivative cotangent;
};

/// A cotangent as a sum. With neither part it is zero.
struct Gradient {
  std::optional<Derivative> whole = {};
  std::vector<Read> reads = {};
};

class Total {
 public:
  /// With `needs_mask`, elements that are never read are masked like a branch that `where` did not take.
  explicit Total(bool needs_mask) : needs_mask_(needs_mask) {}

  bool needs_mask() const { return needs_mask_; }

  void add(const Derivative& cotangent);
  /// `model` is like the value.
  void add(Read read, const Array& model);
  void add(Gradient gradient, const Array& model);
  /// Adds a cotangent that nothing else can see, so that it may be written to.
  void add_private(const Derivative& cotangent);

  /// These leave the total at zero.
  std::optional<Derivative> take();
  std::optional<Derivative> take_private();
  /// Reads stay apart if they are a small part of the value, and behind few views.
  Gradient take_with_reads();

  /// Whether a slice is known to need no mask, as the interior of a stencil's grid is.
  bool reaches_all_of(const std::vector<Index>& index);

 private:
  void settle();
  void add_lookups(std::span<const Read> reads, const Array& model);
  void add_slices(const std::vector<Read>& slices, const Array& model);
  void add_slice(const Read& slice);
  Derivative& writable();

  bool needs_mask_;
  bool is_private_ = false;
  std::optional<Derivative> whole_;
  std::vector<Layout> unmasked_;  // some slices on which its mask is true
  std::vector<Read> reads_;
  std::int64_t elements_read_ = 0;
  std::int64_t slices_ = 0;  // the reads that are one basic index
  std::shared_ptr<const Array> model_;
};

/// The index, such that it gives a view even of a single element.
std::vector<Index> as_view(std::vector<Index> index);

}  // namespace fusible::detail
