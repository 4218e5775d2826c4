#include "ops/definition.h"

namespace fusible {

std::span<const detail::Definition> detail::fft_definitions() { return {}; }

}  // namespace fusible
