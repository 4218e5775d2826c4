#pragma once

#include "core/layout.h"
#include "kernel/body.h"
#include "kernel/parameter.h"

// The outer half of the kernel IR: loop nests around bodies, and the library calls that run between them.
namespace fusible::detail {

enum class Reduction : std::uint8_t { sum, min, max, product };

/// The order of every reduction, which each CPU back end reproduces.
///
/// Number the reduced elements in C order. With L lanes (1, or `reduction_lanes`), element j goes to lane j % L.
/// A lane folds `reduction_steps` of its elements at a time from left to right, starting from the identity.
/// It combines those blocks as a tree: neighbours pair up at each level, and an odd one at the end moves up.
/// Last, lane i is combined with lane i + L/2, then with i + L/4, and so on.
inline constexpr std::int64_t reduction_lanes = 32;
inline constexpr std::int64_t reduction_steps = 16;

/// Where the elements of a stream lie.
struct Place {
  enum class Kind : std::uint8_t {
    buffer,     ///< one of the run's buffers
    temporary,  ///< scratch memory that lives as long as the kernel
    position,   ///< nowhere: each element is its own position
  };
  Kind kind = Kind::buffer;
  std::int32_t id = 0;

  friend bool operator==(const Place&, const Place&) = default;
};

/// How a loop nest walks one stream. Offsets and strides count elements of the stream's format.
struct Access {
  Place place;
  std::int64_t offset = 0;
  Dims strides;
  bool written = false;
  std::optional<Reduction> reduction;  ///< if set, what is stored is folded over the reduced axes
  bool table = false;  ///< whether `gather` reads it, counting from the offset; its strides are then zero
};

/// One sweep of a body over a loop nest. Axis 0 is never reduced.
struct Pass {
  Shape extents;
  std::size_t reduced = 0;  ///< how many of the last axes are reduced
  bool laned = false;       ///< whether reductions use `reduction_lanes` lanes or one
  Body body;
  std::vector<Access> accesses;  ///< one for each stream of the body
  std::vector<Parameter> parameters;
  bool calls_on_float64 = false;  ///< whether an op with float64 operands calls a library function
};

/// A stack of float32 matrix products that the host computes itself, written in C order. Its rows are those of all
/// items, one after another.
///
/// Every term is added with one rounding. A sum takes `block` terms at a time from left to right, starting from
/// zero, and adds up the blocks of a group in order. With lanes, term j of a group goes to lane j % `lanes`
/// instead, and they are combined as a reduction's are. The groups are summed as a reduction with one lane.
struct TiledProduct {
  static constexpr std::int64_t block = 256;
  static constexpr std::int64_t lanes = 16;
  static constexpr std::int64_t most_laned_rows = 4;

  /// Each side counts its positions in C order, and has no offset. `outer` or `inner` ends with a stride of 1.
  struct Factor {
    Place place;
    DType dtype;  ///< float32, a float of 16 bits, or int8
    std::int64_t offset;
    Layout items;
    Layout outer;  ///< the left factor's rows, or the right one's columns
    Layout inner;
  };

  Factor left;
  Factor right;
  Place result;
  bool laned;  ///< if so, each side of the right factor has one axis, and its terms are adjacent
  std::int64_t group;
  std::optional<Factor> scales = {};  ///< a float32 for each column of a right factor of int8, which multiplies it
  std::size_t before = 0;             ///< the pass of its kernel that it precedes

  std::vector<Place*> places();
  std::int64_t items() const { return count(left.items.shape); }
  std::int64_t item_rows() const { return count(left.outer.shape); }
  std::int64_t rows() const { return items() * item_rows(); }
  std::int64_t columns() const { return count(right.outer.shape); }
  std::int64_t terms() const { return count(left.inner.shape); }
  std::int64_t groups() const { return ceil_div(terms(), group); }
};

/// Passes that run in order. Axis 0 of each divides into `rows` equal parts, and a row reads only the same row of
/// what earlier passes wrote. So a back end may take a few rows through every pass while they are in cache.
/// Only the host's kernels have products between their passes. There the rows may span several axes of a pass.
struct Kernel {
  std::int64_t rows = 1;
  std::vector<Pass> passes;
  std::vector<std::int64_t> temporaries;  ///< the bytes of each for one row
  std::vector<TiledProduct> products = {};
};

/// The last axis that a kernel's rows span in a loop nest, and how many of them lie along it.
struct RowAxis {
  std::size_t axis;
  std::int64_t rows;
};

/// There is none if the first `kept` axes do not divide into so many rows.
std::optional<RowAxis> row_axis(const Shape& extents, std::size_t kept, std::int64_t rows);

/// The fewest of a kernel's `rows` that a pass should take at a time. It is more than one where a row is only a few
/// neighbouring elements of some stream, since less would waste vectors and cache lines.
std::int64_t fewest_rows(const Pass& pass, std::int64_t rows);

/// A batch of float or complex matrix products, written in C order.
struct MatrixProduct {
  struct Factor {
    std::int32_t buffer;
    Layout layout;  ///< the batch axes, then two that `fits_blas`
  };
  DType dtype;
  Factor left;
  Factor right;
  std::int32_t result;
  bool symmetric = false;  ///< whether it is one real matrix times its own transpose, so that half may be mirrored
};

/// Whether BLAS can read the last two axes of this layout in place, transposed or not.
bool fits_blas(const Layout& layout);

/// The product in tiles, unless BLAS or the loops for tiny matrices are quicker. That rests on its layouts alone,
/// so fusion changes no bit.
std::optional<TiledProduct> in_tiles(const MatrixProduct& product);

}  // namespace fusible::detail
