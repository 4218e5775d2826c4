#pragma once

#include "backend/cpu/lapack.h"
#include "ops/definition.h"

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

/// Each computes one op, once its operands are checked.
Arrays execute_adjugate(const Call& call, const Specs& results);
Arrays execute_cholesky(const Call& call, const Specs& results);
Arrays execute_det(const Call& call, const Specs& results);
Arrays execute_eig(const Call& call, const Specs& results);
Arrays execute_eigh(const Call& call, const Specs& results);
Arrays execute_inv(const Call& call, const Specs& results);
Arrays execute_pinv(const Call& call, const Specs& results);
Arrays execute_qr(const Call& call, const Specs& results);
Arrays execute_solve(const Call& call, const Specs& results);
Arrays execute_solve_triangular(const Call& call, const Specs& results);
Arrays execute_svd(const Call& call, const Specs& results);

}  // namespace fusible::detail
