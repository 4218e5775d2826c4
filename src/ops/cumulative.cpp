#include "ops/definition.h"

namespace fusible {

std::span<const detail::Definition> detail::cumulative_definitions() { return {}; }

}  // namespace fusible
