#pragma once

#include "dispatch/call.h"

// The one door. Every op, view and write that a user calls comes through it, with its arguments as written.
namespace fusible::detail {

/// Hands a call of an op that has `record` to the transform that it belongs to, or else executes it.
Array apply(const Call& call);

/// Likewise for any op but control flow. A 0-d result of a library op stands for a scalar.
Arrays apply_all(const Call& call);

/// `Operation::transformed` for an op that has none.
Array transformed_as_usual(const Call& call);

/// The two on ordinary arrays.
Array execute(const Call& call);
Arrays execute_all(const Call& call);

/// `Operation::infer`, with a check that such arrays could exist.
Specs infer_all(const Call& call);

/// The dtype of a result, and the errors of dtypes, from executing the op on constants of the shape that `model`
/// gives for each operand. That computes nothing.
DType dtype_by_trial(const Call& call, Shape (*model)(const Array&) = nullptr);

inline Shape shape_of(const Operand& x) { return x.array() != nullptr ? x.array()->shape() : Shape(); }

}  // namespace fusible::detail
