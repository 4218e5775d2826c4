#include "ops/definition.h"

namespace fusible {

std::span<const detail::Definition> detail::linalg_definitions() { return {}; }

}  // namespace fusible
