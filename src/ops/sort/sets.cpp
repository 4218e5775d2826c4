// Set functions. In a sorted array, equal elements make runs.
#include "backend/backend.h"
#include "core/symbols.h"
#include "dispatch/transform.h"
#include "fusible/detail/numpy_rules.h"
#include "fusible/runtime.h"
#include "fusible/sorting.h"
#include "ops/index/index_arrays.h"
#include "ops/view/along_axis.h"
#include "ops/view/slabs.h"

namespace fusible {

using namespace detail;

namespace {

// Up to this many comparisons with each element are faster than a search, and they fuse.
constexpr std::int64_t few_members = 16;

// Integers that lie close together are marked in a table, which has an empty place at each end.
std::optional<Array> by_table(const Array& x, const Array& members) {
  constexpr std::int64_t most_places_each = 6;  // bytes, for each element of the operands
  const auto suits = [](const Array& y) {
    return is_ordinary(y) && is_integer(y.dtype()) && y.dtype() != DType::uint64;
  };
  if (!suits(x) || !suits(members) || innermost_transform() != nullptr || Backend::has_other_devices)
    return std::nullopt;
  const Array known = snapshot(members);
  const Arrays ends{known.min(), known.max()};
  eval({known, ends[0], ends[1]});
  const auto [low, high] =
      std::pair(std::get<std::int64_t>(ends[0].item().value()), std::get<std::int64_t>(ends[1].item().value()));
  if (__int128_t{high} - low > __int128_t{most_places_each} * (x.size() + known.size()) ||
      low == lowest(DType::int64) || std::cmp_equal(high, highest(DType::int64)))
    return std::nullopt;
  const auto place = [low = low, high = high](const Array& y) {
    return clip(in_dtype(y, DType::int64), low - 1, high + 1) - (low - 1);
  };
  const Array table = zeros({high - low + 3}, DType::boolean);
  set_at(table, {place(known)}, true);
  return take(table, place(x), 0, Bounds::clamp);
}

Array is_member(const Operand& x, const Operand& set) {
  if (set.array() == nullptr || set.array()->is_weak()) return x == set;
  if (x.array() == nullptr || x.array()->is_weak()) return any(x == set);
  const Array members = flattened(*set.array());
  if (is_fixed(members.shape()) && members.size() <= few_members) {
    Array found = full_like(*x.array(), false, DType::boolean);
    for (std::int64_t i = 0; i < members.size(); ++i) found = found | (x == members[i]);
    return found;
  }
  if (std::optional<Array> found = by_table(*x.array(), members)) return *std::move(found);
  // `equal` compares integers by their true values, as a search does, and anything else once it is promoted.
  const DType common = result_type(std::array{x, set});
  const bool promotes = is_inexact(x.array()->dtype()) || is_inexact(members.dtype());
  const Array values = promotes ? in_dtype(*x.array(), common) : *x.array();
  const Array sorted = sort(promotes ? in_dtype(members, common) : members);
  return (searchsorted(sorted, values) != searchsorted(sorted, values, Side::right)) & !isnan(values);
}

}  // namespace

Array isin(const Operand& x, const Operand& set, bool invert) { return is_member(x, set) != invert; }

Arrays detail::unique(const Array& x, bool gives_indices, bool gives_inverse, bool gives_counts,
                      bool nan_is_equal) {
  const Array elements = flattened(x);
  const std::optional order = gives_indices || gives_inverse ? std::optional(argsort(elements)) : std::nullopt;
  const Array sorted = order ? take(elements, *order, 0, Bounds::clamp) : sort(elements);
  const Array before = sorted[Slice{.stop = -1}];
  const Array differs = sorted[Slice{.start = 1}] != before;
  const Array is_first = concat({full_like(sorted[Slice{.stop = 1}], true, DType::boolean),
                                 nan_is_equal ? differs & !isnan(before) : differs});
  const Array starts = true_positions(gives_indices   ? "unique_all"
                                      : gives_inverse ? "unique_inverse"
                                      : gives_counts  ? "unique_counts"
                                                      : "unique_values",
                                      is_first);
  Arrays results{take(sorted, starts, 0, Bounds::clamp)};
  if (gives_indices) results.push_back(take(*order, starts, 0, Bounds::clamp));
  if (gives_inverse) {
    const Array runs = zeros(order->shape(), DType::int64);
    set_at(runs, {*order}, cumulative_sum(is_first) - 1);
    results.push_back(reshape(runs, x.shape()));
  }
  if (gives_counts) results.push_back(concat({starts, full({1}, is_first.size())})[Slice{.start = 1}] - starts);
  return results;
}

Array unique_values(const Array& x) { return unique(x, false, false, false, false)[0]; }

UniqueCounts unique_counts(const Array& x) {
  const Arrays found = unique(x, false, false, true, false);
  return {found[0], found[1]};
}

UniqueInverse unique_inverse(const Array& x) {
  const Arrays found = unique(x, false, true, false, false);
  return {found[0], found[1]};
}

UniqueAll unique_all(const Array& x) {
  const Arrays found = unique(x, true, true, true, false);
  return {found[0], found[1], found[2], found[3]};
}

}  // namespace fusible
