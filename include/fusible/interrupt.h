#pragma once

#include <exception>

namespace fusible {

/// Long work was stopped on request. Every array is as it was before the call, and what was pending still is.
/// It is no Error, since nothing went wrong.
struct Interrupted : std::exception {
  const char* what() const noexcept override { return "interrupted"; }
};

/// Has a thread that is in a long evaluation or a program's loop call `check` about ten times a second. If that
/// gives true, the work stops and throws Interrupted. If it throws, the work stops likewise and throws that.
/// `check` may use Fusible, and the work then goes on from where it was. Null removes it.
void set_interrupt_check(bool (*check)());

}  // namespace fusible
