#pragma once

#include "../convert.h"

namespace fusible::python::runner {

/// Makes `function.__code__` give the code that Python would have compiled, so that Numba, cloudpickle and their
/// kin never see rewritten code. `plain_codes` has that by the `id` of the rewritten.
void show_plain_code(const nb::dict& plain_codes);

/// The code that a function runs, gates and all.
nb::object own_code(nb::handle function);

}  // namespace fusible::python::runner
