#include "ops/reduce/cumulative.h"

#include "backend/cpu/library/running_totals.h"
#include "dispatch/dtype_rules.h"
#include "dispatch/library.h"
#include "dispatch/op.h"
#include "dispatch/transform.h"
#include "fusible/detail/numpy_rules.h"
#include "ops/index/assign.h"
#include "ops/view/along_axis.h"

namespace fusible {

using namespace detail;

namespace {

constexpr double cycles_per_element = 3;

// A narrow integer wraps alike in a wider one. Booleans are counted, so theirs must not wrap.
DType working_dtype(DType dtype) { return dtype == DType::boolean ? DType::int64 : at_least_32_bits(dtype); }

Array running_sum(const Arrays& operands, Direction direction);

// The odd places get the sums of pairs, whose running sum is final there. The even places follow from those.
void accumulate(const Array& terms, std::int64_t axis) {
  const std::int64_t n = terms.shape()[terms.ndim() + axis];
  if (n == 1) return;
  Array odd = terms[slicing(axis, {1, n, 2})];
  odd += terms[slicing(axis, {0, n - 1, 2})];
  accumulate(odd, axis);
  Array even = terms[slicing(axis, {2, n, 2})];
  even += terms[slicing(axis, {1, n - 1, 2})];
}

Array run_along(const Call& call, std::size_t along, Reduction reduction, bool reverse) {
  const Array& x = call.array(0);
  if (x.size() == 0) return uninitialized(x.spec());
  const DType dtype = working_dtype(x.dtype());
  // Terms that must be computed or copied first go straight into the result.
  const bool is_ready = dtype == x.dtype() && Handle::node(x).is_data() && is_contiguous(Handle::layout(x));
  const Array terms = is_ready ? contiguous(x) : writable_copy(x, dtype);
  const Array totals = is_ready ? uninitialized(x.spec()) : terms;
  const bool has_factors = call.operands.size() > 1;
  const Array factors = has_factors ? contiguous(in_dtype(call.array(1), dtype)) : terms;
  const std::int64_t inner = dense(x.shape()).strides[along];
  const std::int64_t length = x.shape()[along];
  run_on_host({totals, terms, factors}, cycles_per_element * static_cast<double>(x.size()), [&](Buffers at) {
    cpu::run({.dtype = dtype,
              .to = at[0],
              .from = at[1],
              .factors = has_factors ? at[2] : nullptr,
              .outer = x.size() / (length * inner),
              .length = length,
              .inner = inner,
              .reduction = reduction,
              .reverse = reverse});
  });
  return in_dtype(totals, x.dtype());
}

// A sum may have factors as its second operand, and is then y[i] = factors[i] * y[i - 1] + x[i]. In a product the
// elements are the factors. A change in any total therefore travels on as a sum with those factors, which needs no
// division and so is right at zeros, to any order.
template <bool multiplies>
struct Running {
  static constexpr std::string_view name = multiplies ? "cumulative_prod" : "cumulative_sum";
  static constexpr Nature nature{.most = multiplies ? 1 : 2};
  std::int64_t axis = 0;
  bool reverse = false;

  Fields fields() { return {{"axis", &axis}, {"reverse", &reverse}}; }

  Specs infer(const Call& call) const {
    axis_of(call, axis);
    const Array& x = call.array(0);
    if (call.operands.size() > 1) {
      const Array& factors = call.array(1);
      if (factors.dtype() != x.dtype() || !is_inexact(x.dtype()) || !may_equal(factors.shape(), x.shape())) {
        fail<ValueError>("{}: the terms and their factors must be floats of one dtype and shape, not {} and {}",
                         name, to_string(x.spec()), to_string(factors.spec()));
      }
    }
    return {{x.shape(), x.dtype()}};
  }

  Arrays compute(const Call& call, const Specs& /*results*/) const {
    return {run_along(call, axis_of(call, axis), multiplies ? Reduction::product : Reduction::sum, reverse)};
  }

  // A plain sum is generated kernels: two for each halving of the axis.
  std::optional<Arrays> on_device(const DeviceCall& call) const {
    if (multiplies || call.operands.size() > 1) return std::nullopt;
    const Array& x = call.array(0);
    const Array totals =
        writable_copy(x, is_float(x.dtype()) ? at_least_32_bits(x.dtype()) : x.dtype(), call.device);
    accumulate(reverse ? totals[slicing(axis, {.step = -1})] : totals, axis);
    return Arrays{totals};
  }

  // What each factor multiplies.
  Array totals_before(const Step& step) const {
    return delayed(step.results[0], {axis, reverse}, multiplies ? 1 : 0);
  }

  Sparse push(const Step& step, const Sparse& tangents) const {
    if (!multiplies && tangents.size() == 1) return push_linear(step, tangents);
    std::optional<Array> change;
    if (tangents.back()) change = tangents.back().value() * totals_before(step);
    if (!multiplies && tangents[0]) change = change ? *change + *tangents[0] : *tangents[0];
    return {running_sum({change.value(), step.arrays().back()}, {axis, reverse})};
  }

  Sparse pull(const Step& step, const Active& active, const Sparse& cotangents) const {
    const Direction back{axis, !reverse};
    Arrays operands{spread(cotangents[0].value(), step.results[0])};
    if (!multiplies && active.size() == 1) return {running_sum(operands, back)};
    operands.push_back(delayed(conj(step.arrays().back()), back, 0));
    const Array influence = running_sum(operands, back);
    Sparse gradients(active.size(), influence);
    if (active.back()) gradients.back() = influence * conj(totals_before(step));
    return gradients;
  }

  Array reached(const Step& /*step*/, const Array& mask, bool backward) const {
    return running_sum({astype(mask, DType::float32)}, {axis, reverse != backward}) > 0;
  }
};

Array running_sum(const Arrays& operands, Direction direction) {
  return apply_all(Running<false>{direction.axis, direction.reverse}, operands)[0];
}

// It is a part of `prod`, and no transform sees it.
struct ProductInOrder {
  static constexpr std::string_view name = "prod";
  static constexpr Nature nature{.has_text = false};

  static Spec infer(const Call& call) {
    const Array& x = call.array(0);
    return {{x.shape()[0], x.shape()[2]}, x.dtype()};
  }

  static Array compute(const Call& call, const Specs& results) {
    const Array factors = contiguous(call.array(0));
    const Shape& shape = factors.shape();
    Array products = uninitialized(results[0]);
    run_on_host({products, factors}, cycles_per_element * static_cast<double>(factors.size()), [&](Buffers at) {
      cpu::run({.dtype = factors.dtype(),
                .to = at[0],
                .from = at[1],
                .outer = shape[0],
                .length = shape[1],
                .inner = shape[2],
                .reduction = Reduction::product,
                .only_last = true});
    });
    return products;
  }
};

// Transforms do not see this either.
struct RunningExtreme {
  static constexpr std::string_view name = "accumulate";
  static constexpr Nature nature{.has_text = false};
  std::size_t axis;
  Reduction reduction;

  static Spec infer(const Call& call) { return call.array(0).spec(); }
  Array compute(const Call& call, const Specs& /*results*/) const {
    return run_along(call, axis, reduction, false);
  }
};

template <bool multiplies>
Array cumulative(const Array& x, std::optional<std::int64_t> axis, std::optional<DType> wanted,
                 bool include_initial) {
  if (x.ndim() == 0) return cumulative<multiplies>(x[newaxis], axis, wanted, include_initial);
  if (!axis && x.ndim() > 1)
    fail<ValueError>("{}: an array of shape {} needs an axis", Running<multiplies>::name, describe(x.shape()));
  const std::int64_t along = from_end(Running<multiplies>::name, axis.value_or(0), x);
  const DType dtype = wanted.value_or(total_dtype(x.dtype()));
  check_cast(Running<multiplies>::name, x.dtype(), dtype);
  // Widening float16 here, in sight of the transforms, keeps its derivatives in float32 too.
  const Array terms = in_dtype(in_dtype(x, dtype), is_float(dtype) ? working_dtype(dtype) : dtype);
  Array totals = in_dtype(apply_all(Running<multiplies>{along}, {terms})[0], dtype);
  if (!include_initial) return totals;
  const Array none = stop_gradient(totals[slicing(along, {.stop = 0})]);
  return concat({(multiplies ? prod : sum)(none, along, true, dtype), totals}, along);
}

}  // namespace

Array detail::running_product(const Array& x, Direction direction) {
  return apply_all(Running<true>{direction.axis, direction.reverse}, {x})[0];
}

Array detail::delayed(const Array& x, Direction direction, const Scalar& first) {
  std::vector<Index> from = slicing(direction.axis, {.stop = -1});
  std::vector<Index> to = slicing(direction.axis, {.start = 1});
  if (direction.reverse) std::swap(from, to);
  return updated(full_like(x, first), std::move(to), x[from]);
}

Array detail::product_in_order(const Array& x) {
  return execute_all({Described(ProductInOrder{}), std::array<Operand, 1>{x}})[0];
}

Array detail::running_extreme(const Array& x, std::int64_t axis, bool greatest) {
  if (is_complex(x.dtype())) fail<TypeError>("accumulate: it takes real numbers, not {}", name(x.dtype()));
  const RunningExtreme op{normalize_axis("accumulate", axis, x.shape()),
                          greatest ? Reduction::max : Reduction::min};
  return execute_all({Described(op), std::array<Operand, 1>{ordinary("accumulate", x)}})[0];
}

Array cumulative_sum(const Array& x, std::optional<std::int64_t> axis, std::optional<DType> dtype,
                     bool include_initial) {
  return cumulative<false>(x, axis, dtype, include_initial);
}

Array cumulative_prod(const Array& x, std::optional<std::int64_t> axis, std::optional<DType> dtype,
                      bool include_initial) {
  return cumulative<true>(x, axis, dtype, include_initial);
}

}  // namespace fusible
