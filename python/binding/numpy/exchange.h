#pragma once

#include <fusible/detail/elements.h>

#include "../fronts.h"

// Calls one of NumPy's functions on the memory of our arrays, with no Python on the way, and gives ndarrays back.
// It takes plain arguments on the host, outside any transform. `Exchange` in _fallback.py takes all the others.
namespace fusible::python {

/// When NumPy's own routine runs in the place of ours. `Routine` in _routines.py describes the fields.
struct Routine {
  std::int64_t most_elements = detail::most_small_elements;
  bool takes_any_mask = false;
  std::int64_t largest_integer = 0;
  std::uint32_t tables = 0;  ///< a bit for each position
  bool is_exact = true;
  bool is_quiet = false;
  bool casts = false;
  bool writes = false;
};

/// Null if the call does not suit the routine, or if NumPy refuses it.
nb::object try_routine(nb::handle function, const Routine& routine, const Arguments& call);

/// Null if the arguments are not plain, or if someone must hear of the fallback. The first `kept` are passed as
/// they are.
nb::object try_fallback(nb::handle function, const Arguments& call, bool is_counted, std::size_t kept = 0);

}  // namespace fusible::python
