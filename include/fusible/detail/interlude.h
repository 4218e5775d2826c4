#pragma once

#include <functional>

// For Fusible's own Python binding, and no part of the API.
namespace fusible::detail {

/// For the check of `set_interrupt_check`, and on only one thread of the process. Runs `body`, which may use
/// Fusible. If it does, the work that made the check waits, and afterwards goes on from where it was.
void run_interlude(const std::function<void()>& body);

}  // namespace fusible::detail
