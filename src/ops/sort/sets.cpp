// Set functions. In a sorted array, equal elements make runs.
#include "core/symbols.h"
#include "fusible/creation.h"
#include "fusible/indexing.h"
#include "fusible/reduction.h"
#include "fusible/sorting.h"
#include "ops/index/index_arrays.h"
#include "ops/view/along_axis.h"
#include "ops/view/slabs.h"

namespace fusible {

using namespace detail;

namespace {

// Up to this many comparisons with each element are faster than a search, and they fuse.
constexpr std::int64_t few_members = 16;

// The runs of equal elements in a sorted vector.
struct Runs {
  Runs(std::string_view function, const Array& sorted)
      : is_first(concat({full_like(sorted[Slice{.stop = 1}], true, DType::boolean),
                         sorted[Slice{.start = 1}] != sorted[Slice{.stop = -1}]})),
        starts(true_positions(function, is_first)) {}

  // A run's first element, from any vector in the same order.
  Array firsts(const Array& vector) const { return take(vector, starts, 0, Bounds::clamp); }

  Array lengths() const { return concat({starts, full({1}, is_first.size())})[Slice{.start = 1}] - starts; }

  // The run of each element, from before `order` sorted them.
  Array numbers(const Array& order, const Shape& shape) const {
    const Array result = zeros(order.shape(), DType::int64);
    set_at(result, {order}, cumulative_sum(is_first) - 1);
    return reshape(result, shape);
  }

  Array is_first;
  Array starts;
};

UniqueAll unique_by_positions(std::string_view function, const Array& x) {
  const Array elements = flattened(x);
  const Array order = argsort(elements);
  const Array sorted = take(elements, order, 0, Bounds::clamp);
  const Runs runs(function, sorted);
  return {runs.firsts(sorted), runs.firsts(order), runs.numbers(order, x.shape()), runs.lengths()};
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
  // `equal` compares integers by their true values, as a search does, and anything else once it is promoted.
  const DType common = result_type(std::array{x, set});
  const bool promotes = is_inexact(x.array()->dtype()) || is_inexact(members.dtype());
  const Array values = promotes ? in_dtype(*x.array(), common) : *x.array();
  const Array sorted = sort(promotes ? in_dtype(members, common) : members);
  return (searchsorted(sorted, values) != searchsorted(sorted, values, Side::right)) & !isnan(values);
}

}  // namespace

Array isin(const Operand& x, const Operand& set, bool invert) { return is_member(x, set) != invert; }

Array unique_values(const Array& x) {
  const Array sorted = sort(flattened(x));
  return Runs("unique_values", sorted).firsts(sorted);
}

UniqueCounts unique_counts(const Array& x) {
  const Array sorted = sort(flattened(x));
  const Runs runs("unique_counts", sorted);
  return {runs.firsts(sorted), runs.lengths()};
}

UniqueInverse unique_inverse(const Array& x) {
  UniqueAll all = unique_by_positions("unique_inverse", x);
  return {std::move(all.values), std::move(all.inverse_indices)};
}

UniqueAll unique_all(const Array& x) { return unique_by_positions("unique_all", x); }

}  // namespace fusible
