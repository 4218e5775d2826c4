#pragma once

#include "backend/cpu/library/fourier.h"
#include "fusible/array.h"

namespace fusible::detail {

/// One transform of an ordinary array with some elements, whose dtype is real only for `from_real`. `length` is
/// that of the real side, if there is one. The caller holds the engine lock.
Array transform_on_host(const Array& x, std::size_t axis, cpu::Transforms::Kind kind, bool inverse,
                        std::int64_t length, double scale);

}  // namespace fusible::detail
