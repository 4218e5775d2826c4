#pragma once

#include <string_view>
#include <vector>

#include "fusible/array.h"

namespace fusible {

/// Python's `a @ b`: the matrix product over the last two axes, with the others broadcast.
/// A vector is a row on the left and a column on the right.
Array matmul(const Array& a, const Array& b);

/// The sum of `conj(a) * b` along an axis of each. The other axes broadcast.
Array vecdot(const Array& a, const Array& b, std::int64_t axis = -1);

/// The sum of products over each of `a_axes` paired with one of `b_axes`. The other axes of `a` come first in the
/// result, and then those of `b`.
Array tensordot(const Array& a, const Array& b, const Dims& a_axes, const Dims& b_axes);

/// `tensordot` over so many of the last axes of `a` and the first of `b`.
Array tensordot(const Array& a, const Array& b, std::int64_t axes = 2);

/// The sum of products that NumPy's subscripts describe, such as "ij,jk->ik". Operands are taken two at a time,
/// in an order that keeps what lies between small. With one operand and no sum, the result is a view.
Array einsum(std::string_view subscripts, const std::vector<Array>& operands);

}  // namespace fusible
