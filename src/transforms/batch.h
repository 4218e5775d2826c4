#pragma once

#include "dispatch/rules.h"

// What vmap and control flow share.
namespace fusible::detail {

/// The results of `f` as batches. The arguments that are `mapped` are batches.
Arrays map_over(const Function& f, const Arrays& arguments, const std::vector<bool>& mapped, const Items& items,
                std::vector<bool>* varies = nullptr);

Array axis_to_front(const Array& x, std::size_t axis);

/// `yes` for the items whose flag is true, and `no` for the others.
Array for_items(const Array& flags, const Array& yes, const Operand& no);

}  // namespace fusible::detail
