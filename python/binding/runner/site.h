#pragma once

#include "deferred.h"

namespace fusible::python::runner {

/// One rewritten expression or store. Its steps cost some tens of nanoseconds each, so if they keep gaining nothing
/// it closes its gate, and the plain code runs. It starts as zeros, and lasts as long as the process.
struct Site {
  static constexpr std::int64_t most_idle_steps = 1000;

  PyObject head;
  PyObject* gate;
  std::int64_t idle_steps;
  std::int64_t most_elements;  ///< of an op that it has deferred
  Site* next_closed;

  /// Counts steps as having gained nothing, until `meet` finds otherwise.
  void idle(std::int64_t steps = 1) {
    if (idle_steps > most_idle_steps) return;
    idle_steps += steps;
    if (idle_steps > most_idle_steps) close();
  }

  /// It has deferred an op.
  void meet(const Estimate& estimate);

  /// NumPy computes an elementwise op of these operands.
  void leave_to_numpy(Objects operands);

 private:
  void close();
};

}  // namespace fusible::python::runner
