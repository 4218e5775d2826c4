#include "fusible/dtype.h"

#include <algorithm>
#include <utility>

namespace fusible {
namespace {

// NumPy's "safe" cast, which counts float64 as holding every integer.
constexpr bool holds(DType wide, DType narrow) {
  using detail::component;
  using detail::kind;
  if (narrow == DType::boolean) return true;
  if (kind(wide) < kind(narrow)) return false;
  if (detail::is_half(wide) && detail::is_half(narrow)) return wide == narrow;
  const std::int64_t have = itemsize(component(wide));
  const std::int64_t need = itemsize(component(narrow));
  if (kind(wide) == kind(narrow) || detail::is_float(narrow)) return have >= need;
  return have > need || (detail::is_inexact(wide) && have == 8);
}

constexpr DType narrowest_holding(DType a, DType b) {
  DType best = DType::complex128;
  const auto rank = [](DType type) { return std::pair(detail::kind(type), itemsize(type)); };
  for (const detail::DTypeRow& row : detail::dtype_table) {
    if (holds(row.dtype, a) && holds(row.dtype, b) && rank(row.dtype) < rank(best)) best = row.dtype;
  }
  return best;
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

std::string_view name(DType dtype) { return detail::dtype_table[static_cast<std::size_t>(dtype)].name; }

DType promote_types(DType a, DType b) {
  return promotions[static_cast<std::size_t>(a)][static_cast<std::size_t>(b)];
}

}  // namespace fusible
