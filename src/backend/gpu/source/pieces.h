#pragma once

#include "kernel/kernel.h"

namespace fusible::detail::gpu {

/// Passes that do the work of one in order, none of which takes long to compile. Only the last writes what the pass
/// wrote, so it may still run in place. The others leave values in new temporaries, whose bytes are added to
/// `temporaries`. A pass stays whole if it is short, or if those would dwarf its operands.
std::vector<Pass> pieces_of(const Pass& pass, std::vector<std::int64_t>& temporaries);

}  // namespace fusible::detail::gpu
