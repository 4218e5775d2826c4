#pragma once

namespace fusible::detail {

/// The base of a class whose objects are neither copied nor moved.
struct Immovable {
  Immovable() = default;
  Immovable(const Immovable&) = delete;
  Immovable& operator=(const Immovable&) = delete;
};

}  // namespace fusible::detail
