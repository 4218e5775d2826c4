#pragma once

#include "fusible/spec.h"
#include "ops/apply.h"

namespace fusible::detail {

/// The spec of a call's result, from the specs of its operands. It throws what executing the call would, as far as
/// specs can tell. Control flow is not handled here.
Spec infer(const Call& call);

}  // namespace fusible::detail
