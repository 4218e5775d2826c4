#pragma once

#include "fusible/array.h"

namespace fusible {

/// Python's `a @ b`: the matrix product over the last two axes, with the others broadcast.
/// A vector is a row on the left and a column on the right.
Array matmul(const Array& a, const Array& b);

}  // namespace fusible
