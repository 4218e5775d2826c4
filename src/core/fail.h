#pragma once

#include <fmt/core.h>

#include <source_location>
#include <string_view>

#include "fusible/error.h"

namespace fusible::detail {

/// Throws the user error E with a formatted message.
template <class E, class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw E(fmt::format(format, std::forward<Args>(args)...));
}

/// Reports a broken invariant, which no input should be able to cause.
[[noreturn]] inline void internal_error(std::string_view what,
                                        std::source_location where = std::source_location::current()) {
  fail<InternalError>("a fault in Fusible, in {}: {}", where.function_name(), what);
}

}  // namespace fusible::detail
