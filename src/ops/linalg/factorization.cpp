#include "ops/linalg/factorization.h"

#include "runtime/devices.h"

namespace fusible::detail {
namespace {

// Each matrix costs several launches, so the host is quicker with many small ones.
constexpr std::int64_t many_matrices = 16;
constexpr std::int64_t small_matrix = 1024;

bool suits_a_device(const Call& call) {
  const Array& x = call.array(0);
  if (count(stacked(x)) > many_matrices && rows(x) * columns(x) < small_matrix) return false;
  return std::ranges::all_of(call.operands, [](const Operand& operand) {
    const Array& a = *operand.array();
    return rows(a) * columns(a) <= std::numeric_limits<int>::max() &&
           holds_everywhere(isfinite(is_complex(a.dtype()) ? abs(a) : a));
  });
}

}  // namespace

Array Factorization::reached(const Step& step, Array mask, bool /*backward*/) {
  while (mask.ndim() + 2 > step.array(0).ndim()) mask = any(mask, -1);
  return mask;
}

const Array& square_operand(const Call& call) {
  check_square(call.op.name(), call.array(0));
  return call.array(0);
}

const Array& matrix_operand(const Call& call) {
  check_matrices(call.op.name(), call.array(0));
  return call.array(0);
}

std::int64_t shorter_side(const Array& x) {
  const auto [least, greatest] = std::minmax({rows(x), columns(x)});
  return least >= 0 || least == greatest ? least : greatest == 0 ? 0 : unknown_extent;
}

DeviceStacks::DeviceStacks(const DeviceCall& call)
    : dtype(working(call.operands.size() > 1 ? call.results[0].dtype : call.array(0).dtype())),
      call_(call),
      faults_(suits_a_device(call) ? room({}, DType::int32) : throw Refused()) {}

Array DeviceStacks::room(const Dims& sides, DType type) const {
  return uninitialized({stacked(call_.array(0), sides), type}, call_.device);
}

void DeviceStacks::run(Routine routine, Arrays stacks, bool option) const {
  Factoring job{routine, faults_.size(), {}, option};
  for (const Array& x : stacks) job.stacks.push_back({x.dtype(), columns(x), rows(x)});
  stacks.push_back(faults_);
  call_library(std::move(job), stacks, call_.device);
}

void DeviceStacks::check() const {
  if (!holds_everywhere(faults_ == 0)) throw Refused();
}

std::pair<Array, Array> DeviceStacks::lu() const {
  const Array a = in_columns(call_.array(0));
  const Array pivots = room({1, rows(a)}, DType::int64);
  run(Routine::lu, {a, pivots});
  check();
  return {a, pivots};
}

bool holds_everywhere(const Array& condition) { return std::get<bool>(all(condition).item().value()); }

Array matmul(const Array& a, const Array& b, const Array& c) { return matmul(matmul(a, b), c); }

Array lower_half(const Array& x) { return where(on_diagonal(x), 0.5 * x, tril(x)); }

Array from_lower(const Array& x) {
  const Array half = lower_half(x);
  return half + adjoint(half);
}

Array masked_quotient(const Array& mask, const Array& x, const Array& y) {
  return where(mask, x / where(mask, y, 1), 0);
}

// Rounding pulls repeated values a little apart, and a quotient by such a gap would be any number at all, so it is
// NaN.
Array over_gaps(const Array& x, const Array& values) {
  if (columns(values) == 0) return x;
  const double rounding = component(values.dtype()) == DType::float64 ? 0x1p-49 : 0x1p-20;
  const Array gaps = as_row(values) - as_column(values);
  const Array least = rounding * as_column(max(abs(stop_gradient(values)), -1, true));
  const Array is_distinct = abs(stop_gradient(gaps)) > least;
  return masked_quotient(!on_diagonal(x), x, where(is_distinct, gaps, std::numeric_limits<double>::quiet_NaN()));
}

Build build_of(const Step& step) {
  const Array& x = step.array(0);
  if (rows(x) == columns(x) && rows(x) != unknown_extent) return Build::square;
  if (rows(x) < 0 || columns(x) < 0) {
    fail<TypeError>("{}: its derivative must know which side of a traced {} is the longer", step.op->name(),
                    to_string(x.spec()));
  }
  return rows(x) > columns(x) ? Build::tall : Build::wide;
}

Array completed(const Array& whole, const Array& change) {
  const std::int64_t k = columns(change);
  const Array rest = whole[{ellipsis, Slice{k}}];
  return concat({change, -matmul(first_columns(whole, k), matmul(adjoint(change), rest))}, -1);
}

}  // namespace fusible::detail
