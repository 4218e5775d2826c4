#pragma once

#include <numeric>

#include "../fronts.h"

// Under the runner, variables hold NumPy's own arrays. An op on large ones is only put off until the end of its
// expression, where the whole tree is computed, by Fusible or by NumPy. python/fusible/_runner/rewrite.py sees to
// it that a Deferred is never given to anything but a Site.
namespace fusible::python::runner {

/// How a result's shape follows from the operands'.
enum class Form : std::uint8_t {
  pointwise,   ///< they broadcast, and an element of the result reads only its own place in each
  cast,        ///< likewise, with one operand and a dtype
  power,       ///< likewise, and a square counts as a product
  rearranged,  ///< it has the first operand's shape
  outer,       ///< of two vectors
  reduced,     ///< any, so it is computed at once. It gains more if rows are short.
  rows,        ///< likewise, and only then
  selected,    ///< likewise, and the second operand sets the work
  other,       ///< likewise, and the first does
  product,     ///< likewise, but only one of integers, or of a stack of thin matrices, is taken
  stable,      ///< likewise, but only a stable sort is taken
  harmless,    ///< NumPy or Python always computes it, and it changes no array
};

enum class Values : std::uint8_t { unstated, floats, booleans };

/// What an op does with complex operands.
enum class Complex : std::uint8_t { left_to_numpy, exact, inexact, real };

/// A row of python/fusible/_runner/operations.py.
struct Operation {
  std::string name;
  nb::handle theirs;
  Form form;
  std::size_t operands;  ///< how many arguments may be arrays
  double least;          ///< the number of elements from which it gains by itself
  double overhead;       ///< of recording it, in evaluations
  bool is_exact;         ///< whether both libraries give the same bits
  bool takes_narrow;     ///< whether it gains on 8- and 16-bit elements too
  Values gives;          ///< whatever the operands are
  Values refuses;        ///< NumPy raises for these, and should do that at the op's own place
  Complex complex;
  mutable nb::handle ours = {};
};

inline constexpr std::size_t most_arguments = 6;
using Held = std::array<nb::object, most_arguments>;

/// What is known of an array's elements, short of working out its dtype.
struct Contents {
  std::int64_t width = 0;  ///< of the widest element on the way to it, in bytes
  bool is_whole = false;   ///< integers or booleans
  bool is_mask = false;    ///< booleans
  bool is_complex = false;
};

/// What is known of an op before it runs.
struct Estimate {
  Shape shape;
  Contents contents = {};
  double worth = 0;             ///< the time that Fusible saves on the tree, in units of what an evaluation costs
  std::uint64_t signature = 0;  ///< a hash of what its plan depends on
  bool is_due = false;          ///< whether it has an inexact op that is Fusible's whatever it saves

  std::int64_t size() const { return std::reduce(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies()); }
};

struct Deferred {
  const Operation* operation = nullptr;  ///< null once it has a value
  nb::object value;
  Held held;
  std::size_t count = 0;
  nb::object keywords;
  Estimate estimate;
  const Operation* method = nullptr;  ///< which is about to be called on it

  /// Its place among those that are pending: on Python's stack, and no operand of another.
  Deferred* next = nullptr;
  Deferred** link = nullptr;

  void unlink();
  std::span<const nb::object> arguments() const { return {held.data(), count}; }
};

struct DeferredObject {
  PyObject head;
  Deferred deferred;
};

inline constinit PyTypeObject* deferred_type = nullptr;
inline constinit PyTypeObject* numpy_type = nullptr;
inline constinit thread_local Deferred* first_pending = nullptr;

/// Set for `--profile` and `--check`. See python/fusible/_runner/profile.py and check.py.
inline constinit PyObject* observer = nullptr;
inline constinit PyObject* checker = nullptr;

inline Deferred* deferred_in(nb::handle object) {
  return Py_TYPE(object.ptr()) == deferred_type ? &reinterpret_cast<DeferredObject*>(object.ptr())->deferred
                                                : nullptr;
}

inline bool is_numpys(nb::handle object) { return Py_TYPE(object.ptr()) == numpy_type; }

/// The value of a Deferred that has one, or else the object itself.
inline nb::handle current(nb::handle object) {
  const Deferred* deferred = deferred_in(object);
  return deferred != nullptr && deferred->operation == nullptr ? nb::handle(deferred->value) : object;
}

void make_deferred_type();

/// A pending op.
nb::object defer(const Operation& operation, const Arguments& arguments, Estimate estimate);

/// A Deferred that has this value.
nb::object already(nb::handle value);

/// The value of a Deferred, or else the object itself. `cause` says why it is needed before its expression ends.
nb::object computed(nb::handle object, const char* cause = nullptr);

/// Calls a function with the values of these arguments.
nb::object call_on_values(nb::handle function, const Arguments& arguments, const char* cause = nullptr);

/// Computes all that is pending, since code is about to run that could change its operands.
void settle();

/// Tells the profile who computed an op, and why.
void note(std::string_view event, std::string_view name, std::string_view reason);

}  // namespace fusible::python::runner
