#pragma once

#include "kernel/kernel.h"

// The kernel IR as text, for `explain` and for tests.
namespace fusible::detail {

std::string_view name(Prim prim);
std::string_view name(Type type);
std::string_view name(Reduction reduction);

/// One line for each instruction and store, each starting with `indent`.
std::string print(const Body& body, std::string_view indent = "");

/// The streams of a pass, then its body.
std::string print(const Pass& pass, std::string_view indent = "");

}  // namespace fusible::detail
