#pragma once

#include "fusible/array.h"

// How the layout of a constant survives a program's text.
namespace fusible::detail {

/// The smallest strides that keep all that an op can tell of this layout: the order of its axes in memory, their
/// directions, which repeat and which merge. The order of a reduction depends on those.
Dims compact_strides(const Layout& layout);

/// The shape of the elements that a constant's text lists. Those along an axis of stride 0 are listed once.
Shape listed_shape(const Layout& layout);

/// An array with these strides, from its listed elements in C order.
Array laid_out(const std::vector<std::byte>& elements, DType dtype, Layout layout);

/// What a file of weights holds for a constant: itself if it is in C order, and otherwise a vector, in which its
/// elements lie as `compact_strides` says.
Array packed(const Array& constant);

}  // namespace fusible::detail
