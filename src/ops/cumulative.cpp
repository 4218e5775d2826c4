#include "ops/cumulative.h"

#include "backend/cpu/running_totals.h"
#include "fusible/creation.h"
#include "fusible/indexing.h"
#include "fusible/reduction.h"
#include "ops/along_axis.h"
#include "ops/definition.h"
#include "ops/dtype_rules.h"
#include "ops/host.h"

namespace fusible {

using namespace detail;

namespace {

constexpr double cycles_per_element = 3;

// A narrow integer wraps alike in a wider one. Booleans are counted, so theirs must not wrap.
DType working_dtype(DType dtype) { return dtype == DType::boolean ? DType::int64 : at_least_32_bits(dtype); }

Specs infer_running(const Call& call) {
  axis_of(call);
  const Array& x = call.array(0);
  if (call.operands.size() > 1) {
    const Array& factors = call.array(1);
    if (factors.dtype() != x.dtype() || !is_inexact(x.dtype()) || !may_equal(factors.shape(), x.shape())) {
      fail<ValueError>("{}: the terms and their factors must be floats of one dtype and shape, not {} and {}",
                       name(call.op), to_string(x.spec()), to_string(factors.spec()));
    }
  }
  return {{x.shape(), x.dtype()}};
}

Arrays execute_running(const Call& call, const Specs& results) {
  const Array& x = call.array(0);
  if (x.size() == 0) return {uninitialized(results[0])};
  const DType dtype = working_dtype(x.dtype());
  // Terms that must be computed or copied first go straight into the result.
  const bool is_ready = dtype == x.dtype() && Handle::node(x).is_data() && is_contiguous(Handle::layout(x));
  const Array terms = is_ready ? contiguous(x) : writable_copy(x, dtype);
  const Array totals = is_ready ? uninitialized(results[0]) : terms;
  std::optional<Array> factors;
  if (call.operands.size() > 1) factors = contiguous(in_dtype(call.array(1), dtype));
  const std::size_t axis = axis_of(call);
  const std::int64_t inner = dense(x.shape()).strides[axis];
  const std::int64_t length = x.shape()[axis];
  begin_host_work(cycles_per_element * static_cast<double>(x.size()));
  cpu::run({.dtype = dtype,
            .to = elements(totals),
            .from = elements(terms),
            .factors = factors ? elements(*factors) : nullptr,
            .outer = x.size() / (length * inner),
            .length = length,
            .inner = inner,
            .multiplies = call.op == Op::cumulative_prod,
            .reverse = call.attributes.options[1] != 0});
  return {in_dtype(totals, x.dtype())};
}

Array cumulative(Op op, const Array& x, std::optional<std::int64_t> axis, std::optional<DType> wanted,
                 bool include_initial) {
  if (x.ndim() == 0) return cumulative(op, x[newaxis], axis, wanted, include_initial);
  if (!axis && x.ndim() > 1)
    fail<ValueError>("{}: an array of shape {} needs an axis", name(op), describe(x.shape()));
  const std::int64_t along = from_end(name(op), axis.value_or(0), x);
  const DType dtype = wanted.value_or(total_dtype(x.dtype()));
  check_cast(name(op), x.dtype(), dtype);
  // Widening float16 here, in sight of the transforms, keeps its derivatives in float32 too.
  const Array terms = in_dtype(in_dtype(x, dtype), is_float(dtype) ? working_dtype(dtype) : dtype);
  Array totals = in_dtype(running(op, {terms}, {along}), dtype);
  if (!include_initial) return totals;
  const Array none = stop_gradient(totals[slicing(along, {.stop = 0})]);
  return concat({(op == Op::cumulative_sum ? sum : prod)(none, along, true, dtype), totals}, along);
}

}  // namespace

std::span<const Definition> detail::cumulative_definitions() {
  constexpr std::array<Definition::Option, 3> options{{{"axis"}, {"reverse", true}}};
  static constexpr auto rows = std::to_array<Definition>({
      {Op::cumulative_sum, "cumulative_sum", Definition::Runs::on_host, infer_running, execute_running, 1, 2,
       options},
      {Op::cumulative_prod, "cumulative_prod", Definition::Runs::on_host, infer_running, execute_running, 1, 1,
       options},
  });
  return rows;
}

Array detail::running(Op op, const Arrays& operands, Direction direction) {
  return apply_all(op, operands, {direction.axis, direction.reverse ? 1 : 0})[0];
}

Array detail::delayed(const Array& x, Direction direction, const Scalar& first) {
  std::vector<Index> from = slicing(direction.axis, {.stop = -1});
  std::vector<Index> to = slicing(direction.axis, {.start = 1});
  if (direction.reverse) std::swap(from, to);
  return updated(full_like(x, first), std::move(to), x[from]);
}

Array detail::product_in_order(const Array& x) {
  const Operand operand = x;
  const Spec spec{{x.shape()[0], x.shape()[2]}, x.dtype()};
  return compute_at_once({Op::prod, std::span(&operand, 1), no_attributes}, {spec}, [&](const Call& call) {
    const Array factors = contiguous(call.array(0));
    const Shape& shape = factors.shape();
    const Array products = uninitialized(spec);
    begin_host_work(cycles_per_element * static_cast<double>(factors.size()));
    cpu::run({.dtype = factors.dtype(),
              .to = elements(products),
              .from = elements(factors),
              .outer = shape[0],
              .length = shape[1],
              .inner = shape[2],
              .multiplies = true,
              .only_last = true});
    return Arrays{products};
  })[0];
}

Array cumulative_sum(const Array& x, std::optional<std::int64_t> axis, std::optional<DType> dtype,
                     bool include_initial) {
  return cumulative(Op::cumulative_sum, x, axis, dtype, include_initial);
}

Array cumulative_prod(const Array& x, std::optional<std::int64_t> axis, std::optional<DType> dtype,
                      bool include_initial) {
  return cumulative(Op::cumulative_prod, x, axis, dtype, include_initial);
}

}  // namespace fusible
