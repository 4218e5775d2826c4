#pragma once

#include <bitset>

#include "fusible/array.h"

// Sums of products of arrays whose axes have labels, which is what einsum and tensordot have in common.
namespace fusible::detail {

inline constexpr std::size_t label_count = 128;
using Labels = std::bitset<label_count>;

Labels set_of(const Dims& labels);

/// An array with a different label on each axis.
struct Term {
  Array array;
  Dims labels;
};

/// The dtype in which products that give `dtype` are summed.
DType summing_dtype(DType dtype);

/// A view whose axes are in the order of `labels`, with extent 1 for each label that the term lacks.
Array arranged(const Term& term, const Dims& labels);

/// The sum over each label that is not kept, in the term's own dtype.
Term summed(const Term& term, const Labels& kept);

/// The product of two terms of one dtype, summed over each label that is not kept. Its labels are the shared ones,
/// then those of `a`, then those of `b`.
Term contracted(const Term& a, const Term& b, const Labels& kept);

}  // namespace fusible::detail
