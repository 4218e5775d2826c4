#include "core/dtype.h"

#include <algorithm>
#include <array>

namespace fusible {
namespace {

struct Row {
  std::string_view name;
  std::int64_t size;
};

constexpr std::array<Row, dtype_count> rows{{{"bool", 1},
                                             {"int8", 1},
                                             {"int16", 2},
                                             {"int32", 4},
                                             {"int64", 8},
                                             {"uint8", 1},
                                             {"uint16", 2},
                                             {"uint32", 4},
                                             {"uint64", 8},
                                             {"float16", 2},
                                             {"float32", 4},
                                             {"float64", 8},
                                             {"complex64", 8},
                                             {"complex128", 16}}};

// NumPy's "safe" cast, which counts float64 as holding every integer.
bool holds(DType wide, DType narrow) {
  using detail::component;
  using detail::kind;
  if (narrow == DType::boolean) return true;
  if (kind(wide) < kind(narrow)) return false;
  const std::int64_t have = itemsize(component(wide));
  const std::int64_t need = itemsize(component(narrow));
  if (kind(wide) == kind(narrow) || detail::is_float(narrow)) return have >= need;
  return have > need || (detail::is_inexact(wide) && have == 8);
}

}  // namespace

std::string_view name(DType dtype) { return rows[static_cast<std::size_t>(dtype)].name; }

std::int64_t itemsize(DType dtype) { return rows[static_cast<std::size_t>(dtype)].size; }

DType promote_types(DType a, DType b) {
  if (a == b) return a;
  using enum DType;
  constexpr std::array narrowest_first{uint8,  int8,  uint16,  int16,   uint32,  int32,
                                       uint64, int64, float16, float32, float64, complex64};
  const auto* found = std::ranges::find_if(narrowest_first, [&](DType t) { return holds(t, a) && holds(t, b); });
  return found == narrowest_first.end() ? complex128 : *found;
}

std::int64_t detail::lowest(DType dtype) {
  return is_signed(dtype) ? -static_cast<std::int64_t>(highest(dtype)) - 1 : 0;
}

std::uint64_t detail::highest(DType dtype) {
  return ~std::uint64_t{0} >> (64 - 8 * itemsize(dtype) + (is_signed(dtype) ? 1 : 0));
}

}  // namespace fusible
