#pragma once

#include <optional>
#include <vector>

#include "fusible/array.h"

// Rearranging elements. Each function gives a new array unless it says otherwise, and fuses into its reader.
namespace fusible {

/// The shape that all of these broadcast to.
Shape broadcast_shapes(const std::vector<Shape>& shapes);

/// Views of the arrays with the shape that they broadcast to. One that had another shape is read-only.
std::vector<Array> broadcast_arrays(const std::vector<Array>& arrays);

/// A view with an axis of extent 1 at each of these positions of the result.
Array expand_dims(const Array& x, const Axes& axis);

/// A view without these axes, whose extents must be 1. By default they are all the axes of extent 1.
Array squeeze(const Array& x, const Axes& axis = {});

/// A view with the elements in reverse order along these axes.
Array flip(const Array& x, const Axes& axis = {});

/// A view with the axes `source` at the positions `destination`, and the others in their old order.
Array moveaxis(const Array& x, const Axes& source, const Axes& destination);

/// `x` indexed by each position along an axis. As with any index, a vector gives 0-d copies, and others give views.
std::vector<Array> unstack(const Array& x, std::int64_t axis = 0);

/// The elements at i along `axis1` and i + `offset` along `axis2`, in a last axis that replaces those two.
/// It is a read-only view. Under a transform it is a copy unless the two axes can be reshaped into one.
Array diagonal(const Array& x, std::int64_t offset = 0, std::int64_t axis1 = -2, std::int64_t axis2 = -1);

/// A read-only view of each run of `sizes[i]` elements along `axes[i]`. The runs are new last axes, and those axes
/// count where they start. An axis may be given twice.
Array sliding_window_view(const Array& x, const Dims& sizes, const Dims& axes);

/// Arrays of one shape, joined along a new axis of the result. Their dtypes are promoted.
Array stack(const std::vector<Array>& arrays, std::int64_t axis = 0);

/// `x` with its elements moved `shift` places along each axis, and those that fall off the end put at the start.
/// One shift or one axis serves for all of the other list. With no axes, the elements move in C order.
Array roll(const Array& x, const Dims& shift, const Axes& axis = {});

/// Each element `count` times in a row along an axis. With no axis, the elements are first put in C order.
Array repeat(const Array& x, std::int64_t count, std::optional<std::int64_t> axis = {});

/// `repeat`, with a count for each position along the axis, or one for all. The shape depends on the counts, so
/// they are computed at once, and cannot be traced or mapped.
Array repeat(const Array& x, const Array& counts, std::optional<std::int64_t> axis = {});

/// Copies of the whole of `x`, side by side, so many along each axis. The shorter of the shape and `repetitions`
/// gets leading ones.
Array tile(const Array& x, const Dims& repetitions);

/// The order of a grid's axes.
enum class GridOrder : std::uint8_t {
  xy,  ///< the first array runs along axis 1 and the second along axis 0, as in a picture
  ij,  ///< array i runs along axis i
};

/// Each array's elements, repeated to fill the grid that they all span.
std::vector<Array> meshgrid(const std::vector<Array>& arrays, GridOrder order = GridOrder::xy);

/// The matrices in the last two axes, with zeros above the diagonal that lies `k` places right of the main one.
Array tril(const Array& x, std::int64_t k = 0);

/// The matrices in the last two axes, with zeros below the diagonal that lies `k` places right of the main one.
Array triu(const Array& x, std::int64_t k = 0);

/// What `pad` puts around `a b c`.
enum class PadMode : std::uint8_t {
  constant,   ///< v v | a b c | v v
  edge,       ///< a a | a b c | c c
  reflect,    ///< c b | a b c | b a
  symmetric,  ///< b a | a b c | c b
  wrap,       ///< b c | a b c | a b
};

/// How `pad` extends one axis.
struct Padding {
  std::int64_t before = 0;
  std::int64_t after = 0;
  Operand value_before = 0;  ///< for `PadMode::constant`: a number, or a 0-d array that outlives this
  Operand value_after = 0;
};

/// `x` with more elements at the ends of its axes. `padding` has an entry for each axis, or one for all. In the
/// corners, the value for a later axis wins.
Array pad(const Array& x, const std::vector<Padding>& padding, PadMode mode = PadMode::constant);

}  // namespace fusible
