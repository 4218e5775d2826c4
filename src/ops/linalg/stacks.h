#pragma once

#include "backend/cpu/library/lapack.h"
#include "core/fail.h"
#include "dispatch/library.h"

// Runs LAPACK on stacks of matrices. The caller holds the engine lock.
namespace fusible::detail {

/// A new computed stack whose matrices are in column order, as an array of their transposes. LAPACK overwrites its
/// operand, so a copy is needed anyway, and this one also casts and computes what was pending.
Array in_column_order(const Array& x, DType dtype);

/// The reverse of that. It is lazy, so it fuses into its reader.
Array from_column_order(const Array& transposes, DType dtype);

/// `x` with extent 1 along each leading axis that only repeats a matrix.
Array without_repeats(const Array& x);

/// Runs the routine for each position of `batch`. Each operand is computed, and has those leading axes or 1 for
/// one. The outcome is `done` only if all are.
lapack::Outcome run_on_stacks(const lapack::Routine& routine, const Shape& batch, const Arrays& operands);

/// Throws LinAlgError unless the outcome is `done`.
void check_outcome(const Call& call, lapack::Outcome outcome);

/// The two together, for each matrix of the call's first operand.
void run_routine(const Call& call, const lapack::Routine& routine, const Arrays& operands);

/// A routine is made before any operand is copied, so a size that LAPACK cannot take is refused at no cost.
template <class Make, class... Arguments>
lapack::Routine routine_for(const Call& call, Make make, Arguments... arguments) {
  try {
    return make(arguments...);
  } catch (const ValueError& error) {
    fail<ValueError>("{}: shape {} is too large: {}", call.op.name(), describe(call.array(0).shape()),
                     error.what());
  }
}

/// Memory for a result, in the dtype that it is computed in.
Array room(const Spec& result);
Array room_in_column_order(Spec result);

/// The results for a matrix with no elements: zeros, and a square factor.
Arrays nothing(const Specs& results);
Array identities(const Spec& spec);

}  // namespace fusible::detail
