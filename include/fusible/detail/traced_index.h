#pragma once

#include "fusible/indexing.h"

// For Fusible's own Python binding, and no part of the API.
namespace fusible::detail {

/// `value`, which is `x[index]`, where a traced 0-d array of integers stands for Python's integer. So with no other
/// array in the index the result is a view, as it is in the direct code.
Array view_at(const Array& x, const Selectors& index, Array value);

}  // namespace fusible::detail
