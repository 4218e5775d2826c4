#include "backend/cpu/library/search.h"

#include <algorithm>

#include "backend/cpu/library/order.h"
#include "backend/cpu/share_out.h"
#include "core/fail.h"

namespace fusible::detail::cpu {
namespace {

// This many searches go step by step together, so that their cache misses overlap.
constexpr std::int64_t lanes = 16;

static_assert(std::numeric_limits<long double>::digits >= 64, "it must hold every real element exactly");

long double exact_value(const Rows& values, std::int64_t i) {
  if (values.dtype == DType::int64) return static_cast<const std::int64_t*>(values.data)[i];
  if (values.dtype == DType::uint64) return static_cast<const std::uint64_t*>(values.data)[i];
  return static_cast<const double*>(values.data)[i];
}

// A T with no other between it and `value`, and whether the elements that equal it count as lesser.
template <class T>
std::pair<T, bool> neighbour(long double value, bool right) {
  using Limits = std::numeric_limits<T>;
  if (std::isnan(value))
    return {Limits::has_quiet_NaN ? Limits::quiet_NaN() : Limits::max(), right || Limits::is_integer};
  const auto near = static_cast<T>(std::isinf(value) && Limits::has_infinity
                                       ? value
                                       : std::clamp<long double>(value, Limits::lowest(), Limits::max()));
  return {near, near == value ? right : near < value};
}

// Searches for `count` values, which start at `first`, in one row.
template <class T>
void search_some(const T* row, std::int64_t length, const Rows& values, std::int64_t first, std::int64_t count,
                 bool right, std::int64_t* to) {
  if constexpr (std::is_arithmetic_v<T>) {
    // NaN sorts last, so a search for it passes infinity and, from the right, everything.
    std::array<T, lanes> limits;
    std::array<bool, lanes> passes_equal;
    std::array<bool, lanes> passes_all;
    std::array<const T*, lanes> places;
    for (std::int64_t i = 0; i < count; ++i) {
      const auto [value, inclusive] = values.dtype == dtype_of<T>()
                                          ? std::pair(static_cast<const T*>(values.data)[first + i], right)
                                          : neighbour<T>(exact_value(values, first + i), right);
      const bool is_nan = std::isnan(value);
      limits[i] = is_nan ? std::numeric_limits<T>::infinity() : value;
      passes_equal[i] = inclusive || is_nan;
      passes_all[i] = inclusive && is_nan;
      places[i] = row;
    }
    const auto search = [&](auto passes) {
      for (std::int64_t rest = length; rest > 1; rest -= rest / 2) {
        const std::int64_t half = rest / 2;
        for (std::int64_t i = 0; i < count; ++i) places[i] += half & -std::int64_t{passes(places[i][half], i)};
      }
      for (std::int64_t i = 0; i < count; ++i)
        to[first + i] = passes_all[i] ? length : places[i] - row + std::int64_t{passes(*places[i], i)};
    };
    const auto inclusive = std::count(passes_equal.begin(), passes_equal.begin() + count, true);
    if (inclusive == 0) return search([&](T x, std::int64_t i) { return x < limits[i]; });
    if (inclusive == count) return search([&](T x, std::int64_t i) { return x <= limits[i]; });
    search([&](T x, std::int64_t i) { return passes_equal[i] ? x <= limits[i] : x < limits[i]; });
  } else {
    for (std::int64_t i = first; i < first + count; ++i) {
      const auto key = key_of(static_cast<const T*>(values.data)[i]);
      to[i] =
          std::partition_point(row, row + length, [&](T x) { return right ? key_of(x) <= key : key_of(x) < key; }) -
          row;
    }
  }
}

template <class T>
void search_as(const Rows& sorted, const Rows& values, bool right, std::int64_t* to) {
  const std::int64_t total = values.count * values.length;
  share_out(total, total * search_cycles, [&](std::int64_t begin, std::int64_t end) {
    while (begin < end) {
      const std::int64_t row = begin / values.length;
      const std::int64_t count = std::min({lanes, end - begin, (row + 1) * values.length - begin});
      search_some(static_cast<const T*>(sorted.data) + row * sorted.length, sorted.length, values, begin, count,
                  right, to);
      begin += count;
    }
  });
}

}  // namespace

void search_rows(const Rows& sorted, const Rows& values, bool right, std::int64_t* to) {
  switch (sorted.dtype) {
    case DType::int32: return search_as<std::int32_t>(sorted, values, right, to);
    case DType::int64: return search_as<std::int64_t>(sorted, values, right, to);
    case DType::uint32: return search_as<std::uint32_t>(sorted, values, right, to);
    case DType::uint64: return search_as<std::uint64_t>(sorted, values, right, to);
    case DType::float32: return search_as<float>(sorted, values, right, to);
    case DType::float64: return search_as<double>(sorted, values, right, to);
    case DType::complex64: return search_as<std::complex<float>>(sorted, values, right, to);
    case DType::complex128: return search_as<std::complex<double>>(sorted, values, right, to);
    default: internal_error("a search has an unsupported dtype");
  }
}

}  // namespace fusible::detail::cpu
