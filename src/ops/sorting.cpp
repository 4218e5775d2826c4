#include "fusible/sorting.h"

#include <numeric>

#include "backend/cpu/search.h"
#include "backend/cpu/sort.h"
#include "core/element.h"
#include "fusible/creation.h"
#include "fusible/indexing.h"
#include "ops/along_axis.h"
#include "ops/definition.h"
#include "ops/host.h"

namespace fusible {

using namespace detail;

namespace {

Specs infer_sort(const Call& call) {
  axis_of(call);
  const Array& x = call.array(0);
  return {{x.shape(), call.op == Op::sort ? x.dtype() : DType::int64}};
}

Arrays execute_sort(const Call& call, const Specs& results) {
  const Array& x = call.array(0);
  if (x.size() == 0) return {uninitialized(results[0])};
  const std::size_t axis = axis_of(call);
  Dims swap = Dims::filled(x.ndim(), 0);
  std::iota(swap.begin(), swap.end(), 0);
  std::swap(swap[axis], swap.back());
  const Array source = contiguous(in_dtype(permute_dims(x, swap), at_least_32_bits(x.dtype())));
  const Array sorted = uninitialized({source.shape(), call.op == Op::sort ? source.dtype() : DType::int64});
  const cpu::Rows rows{source.dtype(), elements(source), x.size() / x.shape()[axis], x.shape()[axis]};
  const bool descending = call.attributes.options[1] != 0;
  begin_host_work(cpu::sort_cycles * static_cast<double>(x.size()));
  if (call.op == Op::sort) {
    cpu::sort_rows(rows, descending, elements(sorted));
  } else {
    cpu::argsort_rows(rows, descending, elements<std::int64_t>(sorted));
  }
  const DType dtype = results[0].dtype;
  return {axis + 1 == x.ndim() ? in_dtype(sorted, dtype) : astype(permute_dims(sorted, swap), dtype)};
}

// Under vmap, each of a batch of vectors has values of its own.
Specs infer_search(const Call& call) {
  const Shape& sorted = call.array(0).shape();
  const Shape& values = call.array(1).shape();
  bool fits = !sorted.empty() && sorted.size() <= values.size() + 1;
  for (std::size_t axis = 0; fits && axis + 1 < sorted.size(); ++axis) fits = may_equal(sorted[axis], values[axis]);
  if (!fits) {
    fail<ValueError>("searchsorted: cannot search an array of shape {} for values of shape {}", describe(sorted),
                     describe(values));
  }
  return {{values, DType::int64}};
}

// The dtypes to search in and for. Both hold their operands exactly, unless one is complex.
std::pair<DType, DType> search_dtypes(DType sorted, DType values) {
  const DType own = at_least_32_bits(sorted);
  const DType common = promote_types(own, values);
  if (is_complex(common)) return {common, common};
  if (at_least_32_bits(values) == own) return {own, own};
  return {own, is_float(values) ? DType::float64 : values == DType::uint64 ? values : DType::int64};
}

Arrays execute_search(const Call& call, const Specs& results) {
  const Array places = uninitialized(results[0]);
  if (call.array(0).size() == 0 || places.size() == 0) {
    std::fill_n(elements<std::int64_t>(places), places.size(), 0);
    return {places};
  }
  const auto [searched, sought] = search_dtypes(call.array(0).dtype(), call.array(1).dtype());
  const Array sorted = contiguous(in_dtype(call.array(0), searched));
  const Array values = contiguous(in_dtype(call.array(1), sought));
  const std::int64_t rows = sorted.size() / sorted.shape().back();
  begin_host_work(cpu::search_cycles * static_cast<double>(values.size()));
  cpu::search_rows({searched, elements(sorted), rows, sorted.shape().back()},
                   {sought, elements(values), rows, values.size() / rows}, call.attributes.options[0] != 0,
                   elements<std::int64_t>(places));
  return {places};
}

// A scalar takes the dtype that a comparison would give it. An integer that does not fit is beyond every element.
Array as_values(const Array& sorted, const Operand& values) {
  if (values.array() != nullptr && !values.array()->is_weak()) return *values.array();
  const DType dtype = result_type(std::array<Operand, 2>{sorted, values});
  if (values.array() != nullptr) return is_inexact(dtype) ? astype(*values.array(), dtype) : *values.array();
  const int side = range_side(values.scalar(), dtype);
  return side == 0 ? full({}, values, dtype) : full({}, side * std::numeric_limits<double>::infinity());
}

Array sort_along(Op op, const Array& x, std::int64_t axis, bool descending) {
  return apply_all(op, {x}, {from_end(name(op), axis, x), descending ? 1 : 0})[0];
}

}  // namespace

std::span<const Definition> detail::sorting_definitions() {
  constexpr auto on_host = Definition::Runs::on_host;
  constexpr std::array<Definition::Option, 3> options{{{"axis"}, {"descending", true}}};
  static constexpr auto rows = std::to_array<Definition>({
      {Op::sort, "sort", on_host, infer_sort, execute_sort, 1, 1, options},
      {Op::argsort, "argsort", on_host, infer_sort, execute_sort, 1, 1, options},
      {Op::searchsorted, "searchsorted", on_host, infer_search, execute_search, 2, 2, {{{"right", true}}}},
  });
  return rows;
}

Array sort(const Array& x, std::int64_t axis, bool descending) { return sort_along(Op::sort, x, axis, descending); }

Array argsort(const Array& x, std::int64_t axis, bool descending) {
  return sort_along(Op::argsort, x, axis, descending);
}

Array searchsorted(const Array& sorted, const Operand& values, Side side, const std::optional<Array>& sorter) {
  if (sorted.ndim() != 1)
    fail<ValueError>("searchsorted: the sorted array must be a vector, not of shape {}", describe(sorted.shape()));
  if (sorter && !is_integer(sorter->dtype()))
    fail<TypeError>("searchsorted: the sorter must hold integers, not {}", name(sorter->dtype()));
  if (sorter && !may_equal(sorter->shape(), sorted.shape())) {
    fail<ValueError>("searchsorted: a sorter of shape {} does not match an array of shape {}",
                     describe(sorter->shape()), describe(sorted.shape()));
  }
  return apply_all(Op::searchsorted, {sorter ? take(sorted, *sorter, 0) : sorted, as_values(sorted, values)},
                   {side == Side::right ? 1 : 0})[0];
}

}  // namespace fusible
