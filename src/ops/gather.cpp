#include "ops/definition.h"

namespace fusible {

std::span<const detail::Definition> detail::gather_definitions() { return {}; }

}  // namespace fusible
