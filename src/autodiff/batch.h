#pragma once

#include "autodiff/op_rules.h"

// What the two halves of vmap share.
namespace fusible::detail {

/// The items of a batch.
struct Items {
  std::int64_t size;
  /// In a branch or a loop, those that are there. At least one is, wherever an op may fail. The others compute too,
  /// but what they give is dropped.
  std::optional<Array> present = {};
};

/// The results of `f` as batches. The arguments that are `mapped` are batches.
Arrays map_over(const Function& f, const Arrays& arguments, const std::vector<bool>& mapped, const Items& items,
                std::vector<bool>* varies = nullptr);

Array axis_to_front(const Array& x, std::size_t axis);

/// Gives the absent items operands on which the op cannot raise or loop, unless it does so for a present one.
void protect_absent(Batched& batched, const Items& items);

/// The results of a control op, as batches.
Arrays batch_control(const Batched& batched, const Items& items);

}  // namespace fusible::detail
