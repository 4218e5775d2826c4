#include "core/dtype.h"

#include <algorithm>
#include <array>

namespace fusible {
namespace {

constexpr std::array<std::string_view, dtype_count> names{"bool",    "int8",    "int16",     "int32",     "int64",
                                                          "uint8",   "uint16",  "uint32",    "uint64",    "float16",
                                                          "float32", "float64", "complex64", "complex128"};

// NumPy's "safe" cast, which counts float64 as holding every integer.
constexpr bool holds(DType wide, DType narrow) {
  using detail::component;
  using detail::kind;
  if (narrow == DType::boolean) return true;
  if (kind(wide) < kind(narrow)) return false;
  const std::int64_t have = itemsize(component(wide));
  const std::int64_t need = itemsize(component(narrow));
  if (kind(wide) == kind(narrow) || detail::is_float(narrow)) return have >= need;
  return have > need || (detail::is_inexact(wide) && have == 8);
}

constexpr DType narrowest_holding(DType a, DType b) {
  using enum DType;
  for (const DType type :
       {boolean, uint8, int8, uint16, int16, uint32, int32, uint64, int64, float16, float32, float64, complex64}) {
    if (holds(type, a) && holds(type, b)) return type;
  }
  return complex128;
}

constexpr auto promotions = [] {
  std::array<std::array<DType, dtype_count>, dtype_count> table{};
  for (int a = 0; a < dtype_count; ++a) {
    for (int b = 0; b < dtype_count; ++b)
      table[a][b] = narrowest_holding(static_cast<DType>(a), static_cast<DType>(b));
  }
  return table;
}();

}  // namespace

std::string_view name(DType dtype) { return names[static_cast<std::size_t>(dtype)]; }

DType promote_types(DType a, DType b) {
  return promotions[static_cast<std::size_t>(a)][static_cast<std::size_t>(b)];
}

}  // namespace fusible
