#pragma once

#include <memory>

#include "backend/cpu/isa.h"
#include "fusible/detail/immovable.h"
#include "kernel/kernel.h"

namespace fusible::detail::cpu {

/// An address, as a number so that stepping outside an array on the way to an element is defined.
using Address = std::int64_t;

inline Address address_of(const void* pointer) { return reinterpret_cast<Address>(pointer); }

template <class T = std::byte>
T* pointer_to(Address address) {
  return reinterpret_cast<T*>(address);
}

/// Some positions along an axis.
struct Range {
  std::int64_t begin;
  std::int64_t end;

  std::int64_t size() const { return end - begin; }
  /// So many from `first` on, or all that are left.
  Range part(std::int64_t first, std::int64_t most) const { return {first, std::min(first + most, end)}; }
};

/// Where a stream's first row starts, and the bytes from one row to the next.
struct Cursor {
  Address address;
  std::int64_t row_stride;
  std::int64_t step = 0;  ///< for a stream of positions, what each column adds
};

/// How a Program walks a stream along a row.
struct Walk {
  bool repeated = false;  ///< whether it is one element, rather than contiguous ones
  bool position = false;  ///< whether each element is its own "address", and no memory is read
  bool counts = false;    ///< whether such positions go up by one
  bool distant = false;   ///< whether it may lie outside the cache, so that reading `ahead` helps
  /// 1 and 2 for neighbouring streams of 4- or 8-byte elements that alternate in memory, as a complex number's
  /// parts do. Both are written, or neither.
  std::uint8_t part = 0;
  /// If not zero, it is an input of narrow integers that lie this many bytes apart, at most 4, as the channels of a
  /// pixel do. The bytes between them may be read.
  std::uint8_t spacing = 0;
  /// Whether what is stored is folded by `reduction`, from its identity and from left to right. Column j goes to
  /// lane j % `reduction_lanes`, and a row writes only those lanes.
  bool folds = false;
  Reduction reduction = Reduction::sum;
};

/// Whether a Program can fold values of this format.
inline bool can_fold(Reduction reduction, DType format) {
  return reduction == Reduction::sum || (reduction != Reduction::product && format != DType::uint64);
}

/// The bits of the value that such a fold starts from.
std::uint64_t identity_bits(Reduction reduction, DType format);

/// How to treat data that is too large for the caches.
struct Traffic {
  std::int64_t streaming = 0;  ///< nonzero if stores should go past the cache
  std::int64_t ahead = 0;      ///< if not zero, how many columns ahead inputs are prefetched
};

/// One call of a Program. Generated code reads these fields by their offsets.
struct Tile {
  Cursor* cursors;  ///< one for each stream; the call may change them
  const std::uint64_t* parameters;
  std::int64_t rows;
  std::int64_t columns;
  Traffic traffic;
  std::byte* scratch;
};

/// A body, ready to run over rows and columns. Along a row, a stream moves as its Walk says.
/// Everything else about layouts is left to the Tiler, so few programs serve all shapes.
class Program : Immovable {
 public:
  virtual ~Program() = default;

  virtual void run(const Tile& tile) const = 0;
  virtual std::int64_t scratch_bytes() const { return 0; }
};

/// The program for a body, from the cache if it is there. `walks` has one for each stream.
std::shared_ptr<const Program> get_program(const Body& body, const std::vector<Walk>& walks, Isa isa);

/// The evaluator that runs anywhere.
std::unique_ptr<Program> make_portable(const Body& body, const std::vector<Walk>& walks);

}  // namespace fusible::detail::cpu
