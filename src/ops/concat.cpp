#include "ops/definition.h"

namespace fusible {

std::span<const detail::Definition> detail::concat_definitions() { return {}; }

}  // namespace fusible
