#include "ops/definition.h"

namespace fusible {

std::span<const detail::Definition> detail::scatter_definitions() { return {}; }

}  // namespace fusible
