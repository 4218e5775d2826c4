#pragma once

#include "loops/write/inputs.h"
#include "loops/write/writer.h"

namespace fusible::detail::loops {

/// Compiles a loop for the types that its inputs have in the frame. It reads those that are new.
Program compile(const Form& form, Inputs& inputs, const Lessons& lessons, Host& host);

}  // namespace fusible::detail::loops
