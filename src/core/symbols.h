#pragma once

#include <optional>

#include "fusible/spec.h"

// Extents that are not numbers. They are negative, and only traced values have them.
namespace fusible::detail {

/// Symbols count down from here, far from any negative number that is passed as an extent by mistake.
inline constexpr std::int64_t first_symbol = -(std::int64_t{1} << 62);

constexpr bool is_symbol(std::int64_t extent) {
  return extent <= first_symbol && extent > first_symbol - (1 << 30);
}

inline bool has_symbol(const Shape& shape) { return std::ranges::any_of(shape, is_symbol); }
inline bool has_unknown(const Shape& shape) { return std::ranges::count(shape, unknown_extent) > 0; }

/// Whether every extent is a number.
inline bool is_fixed(const Shape& shape) {
  return std::ranges::all_of(shape, [](std::int64_t extent) { return extent >= 0; });
}

/// Whether two extents could be equal when a program runs.
constexpr bool may_equal(std::int64_t a, std::int64_t b) { return a == b || a < 0 || b < 0; }

inline bool may_equal(const Shape& a, const Shape& b) {
  return std::ranges::equal(a, b, [](std::int64_t x, std::int64_t y) { return may_equal(x, y); });
}

/// Letters, digits and underscores, with no digit first. Every byte outside ASCII counts as a letter.
bool is_name_byte(char c);
bool is_identifier(std::string_view text);

/// An extent that follows from two others. It is a symbol too, whose name is its formula.
struct ExtentFormula {
  std::int64_t left;
  std::string_view op;
  std::int64_t right;

  /// A number if both sides are. Throws ValueError if that would be negative, or does not exist.
  std::int64_t extent() const;
};

std::optional<ExtentFormula> formula_of(std::int64_t extent);

/// A number, a symbol's name, or "?".
std::string describe_extent(std::int64_t extent);

}  // namespace fusible::detail
