#pragma once

#include "fronts.h"

namespace fusible::python {

/// An elementwise op or matmul of these operands, as `fusible.numpy` gives it.
nb::object numpy_op(Op op, Objects operands);

/// Has NumPy run one of Python's operators, by its name in the module `operator`. `cause` is None for an operand
/// that we do not understand, True if floating-point errors are to be reported, and otherwise the error that we
/// raised.
nb::object hand_over_operator(const std::string& name, Objects operands, nb::handle cause);

/// What `attempt` gives for an ndarray, unless NumPy must run the operator.
template <class Attempt>
nb::object or_numpy(const char* name, Objects operands, bool computes, Attempt attempt) {
  const auto hand_over = [&](nb::handle cause) { return hand_over_operator(name, operands, cause); };
  return computes && is_strict() ? hand_over(Py_True) : or_else(attempt, hand_over);
}

}  // namespace fusible::python
