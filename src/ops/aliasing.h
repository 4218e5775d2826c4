#pragma once

#include "fusible/indexing.h"
#include "ops/apply.h"
#include "runtime/cell.h"

// Views and writes under a transform. Transforms see only pure values: a traced cell holds the value of a whole
// array, a view is an op on that value, and a write replaces it by an `update`. A view remembers how it was made,
// so that it can be made again after a write.
namespace fusible::detail {

struct ViewStep {
  ViewStep(Array of, const Call& call, std::optional<Array> known);
  ViewStep(const ViewStep&) = delete;
  ViewStep& operator=(const ViewStep&) = delete;
  ~ViewStep();

  Array parent;
  Op op;
  Attributes attributes;
  Selectors index;             ///< for `Op::gather`: a basic index in which some integers are traced
  const Cell* whole;           ///< the cell that writes go to, which `parent` keeps alive
  std::optional<Array> value;  ///< the view's value when that cell had `version`
  std::uint64_t version;
};

/// The present value of a view of a traced cell.
Array value_of_view(const Array& view);

/// The array that `x` is a view of, or `x` itself.
const Array& whole_of(const Array& x);

/// As `whole_of`, but it stops at a view that running the same ops would not give, such as one at a traced index.
const Array& strided_base(const Array& x);

/// If the first operand is part of an argument that may be written, makes this `update` or scatter in place.
bool write_to_argument(const Call& call);

Array view_transformed(const Call& call);
Array assign_transformed(const Call& call);

/// Throws ValueError if the array is read-only, or belongs to a transform's caller.
void check_writable(std::string_view function, const Array& target);

}  // namespace fusible::detail
