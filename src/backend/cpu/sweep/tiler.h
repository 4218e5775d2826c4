#pragma once

#include "backend/cpu/program.h"
#include "kernel/kernel.h"

namespace fusible::detail::cpu {

/// Hands out offsets in scratch memory, each aligned to a cache line.
class ScratchLayout {
 public:
  std::int64_t take(std::int64_t bytes) { return std::exchange(size_, size_ + round_up(bytes, 64)); }
  std::int64_t size() const { return size_; }

 private:
  std::int64_t size_ = 0;
};

/// The bytes that one step of an access's strides stands for. Positions are counted, not addressed.
std::int64_t stride_unit(const Pass& pass, std::size_t stream);

/// How to lay a pass's body over a two-dimensional box of its loop nest.
struct Box {
  struct Strides {
    std::int64_t row;
    std::int64_t column;
  };
  std::int64_t rows;
  std::int64_t columns;                  ///< along the vector axis
  std::vector<Strides> strides;          ///< for each stream, in elements
  std::vector<std::int64_t> reuse = {};  ///< for each stream, how many boxes in a row read the same elements
  bool flat = false;   ///< whether streams are staged so that the whole box is one row, which suits short rows
  bool folds = false;  ///< whether the Program folds each row of a reduction's stream into its lanes

  Box transposed() const;

  /// The stream's `Walk::part`, if a Program can walk it as one of a pair.
  std::uint8_t part(const Pass& pass, std::size_t stream) const;

  /// Likewise its `Walk::spacing`.
  std::uint8_t spacing(const Pass& pass, std::size_t stream) const;

  /// Whether a stream must pass through scratch memory, since a Program cannot walk it.
  bool is_staged(const Pass& pass, std::size_t stream) const;

  /// The estimated cycles for one element. The choice of vector axis rests on this.
  double cycles(const Pass& pass, Isa isa) const;
};

/// Runs a body over boxes with any strides, by gathering and scattering the streams that a Program cannot walk.
class Tiler {
 public:
  /// No box that is run may be larger than `box`.
  Tiler(const Pass& pass, const Box& box, Isa isa, ScratchLayout& scratch);

  /// Starts a run of boxes in which the inputs do not change.
  void begin(std::byte* scratch) const;

  /// Where the caller puts the address of each stream's first element, before each `run`.
  Address* origins(std::byte* scratch) const { return reinterpret_cast<Address*>(scratch + origins_); }

  void run(std::int64_t rows, std::int64_t columns, const std::uint64_t* parameters, Traffic traffic,
           std::byte* scratch) const;

 private:
  struct Stream {
    std::int64_t row_stride;
    std::int64_t column_stride;
    std::int64_t size;
    std::int64_t stage;  // its offset in scratch, or -1 if it is not staged
    bool written;
    std::int64_t
        joins;      // how many outputs, from this one on, are all the channels of an array; 0 for the later ones
    bool expanded;  // whether its stage repeats the elements that a stride of zero shares
  };
  // What a stage holds, so that an input which several boxes share is gathered once.
  struct Staged {
    Address origin;
    std::int64_t rows;
    std::int64_t columns;
    friend bool operator==(const Staged&, const Staged&) = default;
  };

  void stage_channels(std::int64_t rows, std::int64_t columns, std::byte* scratch) const;
  void scatter(std::int64_t rows, std::int64_t columns, std::byte* scratch) const;

  std::vector<Stream> streams_;
  std::vector<std::size_t> channels_;  // staged inputs that step as interleaved channels do, if there are several
  std::shared_ptr<const Program> program_;
  Isa isa_;
  bool scatters_ = false;
  bool folds_;
  std::int64_t origins_;
  std::int64_t cursors_;
  std::int64_t staged_;
  std::int64_t program_scratch_;
};

}  // namespace fusible::detail::cpu
