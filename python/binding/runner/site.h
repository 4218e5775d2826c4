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

  /// Opens every gate that has been closed.
  static void open_all();

 private:
  void close();
};

/// A method of a site of class S, which takes at least `fewest` arguments.
template <class S, auto function, std::size_t fewest>
PyMethodDef site_method(const char* name) {
  constexpr auto entry = +[](PyObject* self, PyObject* const* objects, Py_ssize_t count, PyObject* keywords) {
    return guarded([&] {
      if (std::cmp_less(count, fewest)) throw TypeError("a step has too few arguments");
      return function(*reinterpret_cast<S*>(self), Arguments::of(objects, count, keywords));
    });
  };
  return {name, reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(entry)), METH_FASTCALL | METH_KEYWORDS,
          nullptr};
}

}  // namespace fusible::python::runner
