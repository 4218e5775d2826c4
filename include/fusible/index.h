#pragma once

#include <cstdint>
#include <optional>
#include <variant>

namespace fusible {

/// Python's `start:stop:step`. `Slice{}` takes a whole axis.
struct Slice {
  std::optional<std::int64_t> start = std::nullopt;
  std::optional<std::int64_t> stop = std::nullopt;
  std::int64_t step = 1;
};

/// The type of `newaxis`.
struct NewAxis {};

/// The type of `ellipsis`.
struct Ellipsis {};

/// In an index, inserts an axis of extent 1, as Python's `None` does.
inline constexpr NewAxis newaxis{};

/// In an index, stands for all the axes that are not named, as Python's `...` does.
inline constexpr Ellipsis ellipsis{};

/// One part of a basic index.
using Index = std::variant<std::int64_t, Slice, NewAxis, Ellipsis>;

}  // namespace fusible
