#pragma once

#include "fusible/array.h"

// The three ops behind every Fourier transform. Their options are an axis, counted from the end, a Scale, and a
// last one of their own: `inverse` for fft, and for irfft the length `n` of the result, where 0 is the even one.
namespace fusible::detail {

/// What a transform's result is divided by.
enum class Scale : std::uint8_t { none, root_of_length, length };

/// The elements of `x` at `positions` along an axis, and zero past its end. The extents may be symbolic.
Array zero_extended(const Array& x, const Array& positions, std::int64_t axis);

}  // namespace fusible::detail
