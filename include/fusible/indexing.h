#pragma once

#include <variant>
#include <vector>

#include "fusible/array.h"

// Reading and writing through arrays of indices. An index out of range throws IndexError, and nothing is written.
namespace fusible {

/// One part of any index that NumPy takes. An array holds integers, or booleans that select where they are true.
using Selector = std::variant<std::int64_t, Slice, NewAxis, Ellipsis, Array>;
using Selectors = std::vector<Selector>;

/// Python's `x[index]`. With an array in the index, the result is new and C-ordered.
Array get_at(const Array& x, const Selectors& index);

/// Python's `x[index] = value`. Where an element is selected more than once, the last value wins.
void set_at(const Array& x, const Selectors& index, const Operand& value);

/// NumPy's `add.at(x, index, value)`, which adds once for each time that an element is selected.
void add_at(const Array& x, const Selectors& index, const Operand& value);

/// What to do with an index that is out of range.
enum class Bounds : std::uint8_t {
  check,  ///< a negative index counts from the end, and any other throws; the indices are computed at once
  clamp,  ///< it becomes the first or the last, so the indices may stay pending
};

/// The elements at `indices` along an axis, or in C order if there is none. The axis gives way to those of
/// `indices`.
Array take(const Array& x, const Array& indices, std::optional<std::int64_t> axis = {},
           Bounds bounds = Bounds::check);

/// For each position of `indices`, the element of `x` there, but with that index along `axis`. The other axes
/// broadcast.
Array take_along_axis(const Array& x, const Array& indices, std::int64_t axis = -1, Bounds bounds = Bounds::check);

/// 0, 1, 2, ... as int64 along one axis of `x`, with extent 1 along the others. The extent may be symbolic.
Array coordinates(const Array& x, std::int64_t axis);

/// For each axis, the coordinates of the nonzero elements in C order. The shape depends on the values, so they are
/// computed at once, and it cannot be traced or mapped.
std::vector<Array> nonzero(const Array& x);

/// The arrays joined along an axis, or with none, their elements in C order. Their dtypes are promoted.
Array concat(const std::vector<Array>& arrays, std::optional<std::int64_t> axis = 0);

}  // namespace fusible
