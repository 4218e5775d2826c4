#pragma once

#include "dispatch/rules.h"
#include "dispatch/transform.h"

// In 1 / (1 + exp(-x)) far to the left, the exponential overflows, and the chain rule would multiply 0 by infinity.
// The quotient is flat there. That is not so at a pole, as in 1 / (1 + 1 / x) at 0, so both modes follow where an
// infinity may have come from.
namespace fusible::detail {

/// What a derivative knows about a value, beside the value itself and its tangent.
struct Marks {
  std::optional<Array> mask = {};  ///< of the tangent
  /// For each exponential, or product of one, that it is made from by arithmetic and views: where that overflowed.
  std::vector<std::function<Array()>> exponentials = {};
  int distance = 0;  ///< how many ops lie between, at most
};

/// Sets `step.saturated` if that applies, and gives the marks of the result of `call`, which `transform` is
/// handling.
Marks follow_overflow(const Transform& transform, const Call& call, Step& step);

}  // namespace fusible::detail
