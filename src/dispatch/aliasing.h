#pragma once

#include "dispatch/transform.h"

// Views and writes under a transform. Transforms see only pure values: a traced cell holds the value of a whole
// array, a view is an op on that value, and a write replaces it by an `update`. A view remembers how it was made,
// so that it can be made again after a write.
namespace fusible::detail {

struct ViewStep : Immovable {
  /// How a view that strides cannot make, such as one at a traced index, is read from its parent and written to it.
  struct Computed {
    std::function<Array(const Array& parent)> read;
    std::function<void(const Array& parent, const Array& value)> write;
  };

  ViewStep(Array of, AnyOp op, std::optional<Array> known);
  ~ViewStep();

  Array parent;
  AnyOp op;  ///< null if it is computed
  Computed computed;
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

Array view_transformed(const Call& call);

/// A view of `x` whose `value` is not made by strides, so it has a cell of its own.
Array computed_view(const Array& x, Array value, const Layout& layout, ViewStep::Computed how);

/// Makes `value` the value of `target`, by undoing each step that led to it from its whole array.
void replace(const Array& target, Array value);

/// Likewise, with an `update` of `target`, which may then overwrite the value that is replaced.
void replace_with(const Array& target, const std::function<Array()>& new_value);

/// If the first operand is part of an argument that may be written, makes this `update` or scatter in place.
bool write_to_argument(const Call& call);

/// Throws ValueError if the array is read-only, or belongs to a transform's caller.
void check_writable(std::string_view function, const Array& target);

}  // namespace fusible::detail
