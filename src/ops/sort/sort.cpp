#include "fusible/sorting.h"

#include "backend/cpu/library/search.h"
#include "dispatch/op.h"
#include "fusible/detail/numpy_rules.h"
#include "ops/sort/on_device.h"
#include "ops/sort/rows.h"
#include "runtime/settings.h"

namespace fusible {

using namespace detail;

namespace {

template <bool gives_positions>
struct Sort {
  static constexpr std::string_view name = gives_positions ? "argsort" : "sort";
  static constexpr Nature nature{.only_moves = true};
  std::int64_t axis = 0;
  bool descending = false;
  std::optional<Dims> ranks = {};  // from one up to another, if only these must be in their places

  Fields fields() { return {{"axis", &axis}, {"descending", &descending}, {"ranks", &ranks}}; }

  Spec infer(const Call& call) const {
    const std::int64_t length = call.array(0).shape()[axis_of(call, axis)];
    if (ranks && (ranks->size() != 2 || (*ranks)[0] < 0 || (*ranks)[0] >= ranks->back() ||
                  (length >= 0 && ranks->back() > length)))
      fail<ValueError>("{}: the ranks {} are not a range in shape {}", name, describe(*ranks),
                       describe(call.array(0).shape()));
    return {call.array(0).shape(), gives_positions ? DType::int64 : call.array(0).dtype()};
  }

  Array compute(const Call& call, const Specs& results) const {
    const Array& x = call.array(0);
    if (x.size() == 0) return uninitialized(results[0]);
    const Array source = as_rows(x, axis);
    const Array sorted = uninitialized({source.shape(), gives_positions ? DType::int64 : source.dtype()});
    const cpu::Isa isa = settings().isa;
    run_on_host({source, sorted}, cpu::sort_cycles * static_cast<double>(x.size()), [&](Buffers at) {
      cpu::Rows rows{source.dtype(), at[0], x.size() / source.shape().back(), source.shape().back()};
      rows.isa = isa;
      if (ranks) std::tie(rows.first_rank, rows.end_rank) = std::pair((*ranks)[0], (*ranks)[1]);
      gives_positions ? cpu::argsort_rows(rows, descending, at.as<std::int64_t>(1))
                      : cpu::sort_rows(rows, descending, at[1]);
    });
    return from_rows(sorted, axis, results[0].dtype);
  }

  // A whole sort puts any ranks in their places.
  Arrays on_device(const DeviceCall& call) const {
    const Array places =
        swapped_with_last(order_on_device(swapped_with_last(call.array(0), axis), descending, call.device), axis);
    return {gives_positions ? places : take_along_axis(call.array(0), places, axis, Bounds::clamp)};
  }

  Array order(const Step& step) const { return apply_all(Sort<true>{axis, descending, ranks}, {step.array(0)})[0]; }

  // Derivatives move with their elements.
  Sparse push(const Step& step, const Sparse& tangents) const {
    return {take_along_axis(tangents[0].value(), order(step), axis, Bounds::clamp)};
  }

  Sparse pull(const Step& step, const Active& /*active*/, const Sparse& cotangents) const {
    return {take_along_axis(cotangents[0].value(), argsort(order(step), axis), axis, Bounds::clamp)};
  }
};

// The dtypes to search in and for. Both hold their operands exactly, unless one is complex.
std::pair<DType, DType> search_dtypes(DType sorted, DType values) {
  const DType own = at_least_32_bits(sorted);
  const DType common = promote_types(own, values);
  if (is_complex(common)) return {common, common};
  if (at_least_32_bits(values) == own) return {own, own};
  return {own, is_float(values) ? DType::float64 : values == DType::uint64 ? values : DType::int64};
}

struct Searchsorted {
  static constexpr std::string_view name = "searchsorted";
  static constexpr Nature nature{.fewest = 2, .most = 2};
  bool right = false;

  Fields fields() { return {{"right", &right}}; }

  // Under vmap, each of a batch of vectors has values of its own.
  static Specs infer(const Call& call) {
    const Shape& sorted = call.array(0).shape();
    const Shape& values = call.array(1).shape();
    bool fits = !sorted.empty() && sorted.size() <= values.size() + 1;
    for (std::size_t axis = 0; fits && axis + 1 < sorted.size(); ++axis)
      fits = may_equal(sorted[axis], values[axis]);
    if (!fits) {
      fail<ValueError>("searchsorted: cannot search an array of shape {} for values of shape {}", describe(sorted),
                       describe(values));
    }
    return {{values, DType::int64}};
  }

  Arrays compute(const Call& call, const Specs& results) const {
    if (call.array(0).size() == 0 || call.array(1).size() == 0) return {zeros(results[0].shape, DType::int64)};
    const Array places = uninitialized(results[0]);
    const auto [searched, sought] = search_dtypes(call.array(0).dtype(), call.array(1).dtype());
    const Array sorted = contiguous(in_dtype(call.array(0), searched));
    const Array values = contiguous(in_dtype(call.array(1), sought));
    const std::int64_t rows = sorted.size() / sorted.shape().back();
    run_on_host({sorted, values, places}, cpu::search_cycles * static_cast<double>(values.size()), [&](Buffers at) {
      cpu::search_rows({searched, at[0], rows, sorted.shape().back()}, {sought, at[1], rows, values.size() / rows},
                       right, at.as<std::int64_t>(2));
    });
    return {places};
  }

  std::optional<Arrays> on_device(const DeviceCall& call) const {
    const std::optional<Array> places = search_on_device(call.array(0), call.array(1), right);
    return places ? std::optional(Arrays{*places}) : std::nullopt;
  }

  // One vector serves a whole batch of values as it is.
  Arrays batch(const Batched& batched) const {
    return apply_all(*this, {batched.array(0).ndim() == 1 ? batched.array(0) : batched.batch(0), batched.batch(1)});
  }
};

// A scalar takes the dtype that a comparison would give it. An integer that does not fit is beyond every element.
Array as_values(const Array& sorted, const Operand& values) {
  if (values.array() != nullptr && !values.array()->is_weak()) return *values.array();
  const DType dtype = result_type(std::array<Operand, 2>{sorted, values});
  if (values.array() != nullptr) return is_inexact(dtype) ? astype(*values.array(), dtype) : *values.array();
  const int side = range_side(values.scalar(), dtype);
  return side == 0 ? full({}, values, dtype) : full({}, side * std::numeric_limits<double>::infinity());
}

}  // namespace

Array sort(const Array& x, std::int64_t axis, bool descending) {
  return apply_all(Sort<false>{from_end("sort", axis, x), descending}, {x})[0];
}

Array argsort(const Array& x, std::int64_t axis, bool descending) {
  return apply_all(Sort<true>{from_end("argsort", axis, x), descending}, {x})[0];
}

Array detail::partition(const Array& x, std::int64_t axis, bool descending, const Dims& ranks,
                        bool gives_positions) {
  axis = from_end("partition", axis, x);
  return gives_positions ? apply_all(Sort<true>{axis, descending, ranks}, {x})[0]
                         : apply_all(Sort<false>{axis, descending, ranks}, {x})[0];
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
  return apply_all(Searchsorted{side == Side::right},
                   {sorter ? take(sorted, *sorter, 0) : sorted, as_values(sorted, values)})[0];
}

}  // namespace fusible
