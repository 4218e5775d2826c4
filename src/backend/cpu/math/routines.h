#pragma once

#include <cmath>
#include <limits>

#include "backend/cpu/isa.h"
#include "kernel/body.h"

namespace fusible::detail::cpu {

/// A function that a body calls by name. Every back end gets the same bits from it.
struct Routine {
  using Function = void (*)();

  /// `lanes` holds each argument for `count` lanes, one argument after another. The results overwrite the first
  /// one or two. A vector back end passes whole vectors.
  void (*run)(const Routine* self, void* lanes, std::int64_t count) = nullptr;
  Function fast = nullptr;
  Function exact = nullptr;
  /// The first arguments for which `fast` is accurate.
  double lowest = -std::numeric_limits<double>::infinity();
  double highest = std::numeric_limits<double>::infinity();
  /// What computes the few results of a rare call.
  decltype(run) inner = nullptr;

  bool is_rare() const { return inner != nullptr; }
};

/// SLEEF overflows early in places, as in asinh(1e20f), so libm has the last word on every result that is not
/// finite, and outside the trusted range.
template <class T, int Arity>
T checked(const Routine& routine, T result, T x, T y) {
  if (std::isfinite(result) && x >= routine.lowest && x <= routine.highest) return result;
  if constexpr (Arity == 1) return static_cast<T>(reinterpret_cast<double (*)(double)>(routine.exact)(x));
  return static_cast<T>(reinterpret_cast<double (*)(double, double)>(routine.exact)(x, y));
}

/// The routine for a call. Its name is that of a real function of one or two arguments in libm, or of a complex one
/// with "complex_" for its "c", or of one of the loops over integers.
/// "rare_f" takes (value, x, flag), and gives f(x) where the flag is not zero and `value` elsewhere. Generated code
/// skips the call when no flag is set.
Routine find_routine(const Body& body, const Instr& call, Isa isa);

}  // namespace fusible::detail::cpu
