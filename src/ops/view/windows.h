#pragma once

#include "fusible/array.h"

// Windows that slide along an axis, and the reverse: adding up what lies in them.
namespace fusible::detail {

/// Tap k of window i is element `i * stride + k * dilation`.
struct Window {
  std::int64_t taps;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;

  std::int64_t span() const { return (taps - 1) * dilation + 1; }
};

/// An ordinary array with so many more elements at the ends of an axis. A negative number takes some away.
Array resized(const Array& x, std::size_t axis, std::int64_t before, std::int64_t after, const Scalar& value = 0);

/// For each of `length` elements, the sum of the taps that lie on it. `axis` counts the windows of an ordinary
/// array, and `taps` is a later axis, which goes away.
Array overlap_add(const Array& x, std::size_t axis, std::size_t taps, const Window& window, std::int64_t length);

}  // namespace fusible::detail
