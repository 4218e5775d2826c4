#include "ops/definition.h"

namespace fusible {

std::span<const detail::Definition> detail::sorting_definitions() { return {}; }

}  // namespace fusible
