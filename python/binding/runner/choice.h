#pragma once

#include "deferred.h"

// Which library computes what. No clock is read, so a program takes the same choices in every run.
namespace fusible::python::runner {

/// An op on fewer elements than this is always NumPy's.
inline constexpr std::int64_t fewest_elements = 1024;

/// A reason to leave a call to NumPy. Such a call may write to its operand.
inline constexpr std::string_view other_arguments = "of its arguments";

/// Whether using this runs no code that could write to an array: a number, a string, a dtype and their like.
bool is_inert(nb::handle object, int depth = 2);

/// Whether the call has nothing but NumPy's arrays of numbers where operands go, and inert objects.
bool is_understood(const Operation& operation, const Arguments& arguments);

/// Why NumPy should compute a call that is understood at once. Otherwise null, and `estimate` is filled in.
const char* why_not_deferred(const Operation& operation, const Arguments& arguments, Estimate& estimate);

enum class Casting : std::uint8_t { assignment, in_place };

/// The estimate for computing a tree straight into an array.
Estimate written(Estimate estimate, Casting casting);

/// Whether Fusible should compute such a tree once it is compiled.
inline bool pays(const Estimate& estimate) { return estimate.is_due || estimate.worth >= 1; }

/// Why NumPy should compute a tree that was deferred, or null. Each asking counts towards compiling it.
const char* why_not_now(const Estimate& estimate);

}  // namespace fusible::python::runner
