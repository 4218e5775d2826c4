#include "fusible/detail/numpy_rules.h"

#include <numeric>

#include "dispatch/dtype_rules.h"
#include "dispatch/op.h"
#include "dispatch/transform.h"
#include "graph/op_table.h"
#include "runtime/devices.h"
#include "runtime/write.h"

namespace fusible::detail {
namespace {

constexpr double nan = std::numeric_limits<double>::quiet_NaN();

// The size of a step along an axis of the result. It is 0 where the operand has no say.
std::int64_t step_along(const Array& x, std::int64_t axis, std::size_t rank) {
  const std::int64_t own = axis - static_cast<std::int64_t>(rank) + std::ssize(x.shape());
  return own < 0 || x.shape()[own] == 1 ? 0 : std::abs(Handle::layout(x).strides[own]);
}

// Whether the operands all want `outer` inside `inner`, or nothing if none has a say.
std::optional<bool> belongs_inside(std::span<const Array> operands, std::int64_t outer, std::int64_t inner,
                                   std::size_t rank) {
  std::optional<bool> verdict;
  for (const Array& x : operands) {
    const std::int64_t a = step_along(x, outer, rank);
    const std::int64_t b = step_along(x, inner, rank);
    if (a != 0 && b != 0) verdict = verdict.value_or(true) && a < b;
  }
  return verdict;
}

// NumPy multiplies complex numbers for a small whole exponent, which keeps exact results and infinities.
Array whole_power(const Array& base, int exponent) {
  if (exponent < 0) return where(base == 0, std::complex(nan, nan), 1 / whole_power(base, -exponent));
  if (exponent == 1) return base;
  const Array root = whole_power(base, exponent / 2);
  return exponent % 2 == 0 ? root * root : base * (root * root);
}

Array power(const Operand& base, const Operand& exponent) {
  const DType dtype = signature(Op::pow, std::array{base, exponent}).operand;
  const Array* array = exponent.array();
  if (array == nullptr && base.array() != nullptr) {
    const auto x = [&] { return base.array()->dtype() == dtype ? *base.array() : astype(*base.array(), dtype); };
    const std::complex<double> value = approximate(exponent.scalar());
    const bool is_whole = std::abs(value) < 100 && value == std::trunc(value.real());
    if (is_inexact(dtype) && value == 0.5) return sqrt(x());
    if (is_complex(dtype) && is_whole && (value.real() < 0 || value.real() > 2))
      return whole_power(x(), static_cast<int>(value.real()));
  }
  if (array == nullptr || !is_integer(dtype) || !is_signed(array->dtype()) || array->is_weak())
    return pow(base, exponent);
  const Array is_negative = array->ndim() > 0 ? any(*array < 0) : *array < 0;
  const std::optional<Array> known = is_negative.peek();
  // With no values to look at, only a gather can raise when they come. This one adds 0, or is out of bounds.
  if (!known) return pow(base, *array + take(zeros({1}, array->dtype()), astype(is_negative, DType::int64)));
  if (std::get<bool>(known->item().value()))
    fail<ValueError>("pow: {} cannot be raised to a negative power; cast it to a float first", name(dtype));
  return pow(base, exponent);
}

// NumPy takes the quotient from the remainder, which is NaN for an infinite x and infinite for some infinite y.
Array floor_quotient(const Operand& x, const Operand& y) {
  Array quotient = floor_divide(x, y);
  if (!is_float(quotient.dtype())) return quotient;
  const auto in_dtype = [&](const Operand& z) { return full({}, z, quotient.dtype()); };
  const Array a = x.array() != nullptr ? *x.array() : in_dtype(x);
  if (y.array() == nullptr && std::isnormal(approximate(y.scalar()).real())) return where(isinf(a), nan, quotient);
  const Array b = y.array() != nullptr ? *y.array() : in_dtype(y);
  quotient = where(isinf(a) & (b != 0), nan, quotient);
  return where(isinf(b) & (quotient == 0) & signbit(quotient) & (a != 0), -1, quotient);
}

}  // namespace

bool is_c_ordered(const Array& x) {
  std::int64_t inner = 0;
  for (std::int64_t axis = std::ssize(x.shape()); axis-- > 0;) {
    const std::int64_t step = step_along(x, axis, x.ndim());
    if (step != 0 && step < std::exchange(inner, step)) return false;
  }
  return true;
}

// An insertion sort from the innermost axis out, which passes over the pairs that no operand decides.
Dims memory_order(std::span<const Array> operands, std::size_t rank) {
  Dims order = c_order(rank);
  for (std::size_t moving = rank; moving-- > 0;) {
    std::size_t place = moving;
    for (std::size_t next = moving + 1; next < rank; ++next) {
      const std::optional<bool> moves = belongs_inside(operands, order[moving], order[next], rank);
      if (moves == false) break;
      if (moves) place = next;
    }
    std::rotate(order.begin() + moving, order.begin() + moving + 1, order.begin() + place + 1);
  }
  return order;
}

bool is_contiguous(const Array& x) {
  return is_fixed(x.shape()) && (x.size() == 0 || is_contiguous(Handle::layout(x)));
}

Dims copy_order(const Array& x) {
  const Layout& layout = Handle::layout(x);
  Dims order = c_order(x.ndim());
  if (!is_fixed(x.shape()) || is_contiguous(layout)) return order;
  std::ranges::reverse(order);
  return is_contiguous(permute(layout, order)) ? order : axes_by_stride(layout);
}

Array in_order(const Array& x, const Dims& order) {
  if (!is_fixed(x.shape()) || is_contiguous(permute(Handle::layout(x), permutation(order, x.shape())))) return x;
  return order == c_order(x.ndim()) ? copy(x) : permute_dims(copy(permute_dims(x, order)), inverse(order));
}

Array numpy_values(Op op, std::span<const Operand> operands) {
  if (op == Op::pow) return power(operands[0], operands[1]);
  return op == Op::floor_divide ? floor_quotient(operands[0], operands[1]) : elementwise(op, operands);
}

// The op is recorded with its axes in the order of the result, so that it is computed along memory.
Array numpy_elementwise(Op op, std::span<const Operand> operands) {
  const auto is_plain = [](const Operand& x) {
    return x.array() == nullptr || x.array()->ndim() < 2 || is_c_ordered(*x.array());
  };
  if (std::ranges::all_of(operands, is_plain)) return numpy_values(op, operands);
  const Shape shape = broadcast_shapes(name(op), operands);
  Arrays arrays;
  for (const Operand& x : operands) {
    if (x.array() != nullptr) arrays.push_back(*x.array());
  }
  const Dims order = memory_order(arrays, shape.size());
  if (!is_fixed(shape) || order == c_order(shape.size())) return numpy_values(op, operands);
  std::vector<Operand> turned(operands.begin(), operands.end());
  for (auto next = arrays.begin(); Operand & x : turned) {
    if (x.array() == nullptr) continue;
    Array& array = *next++;
    if (array.ndim() > 0 && array.ndim() < shape.size())
      array = array[std::vector<Index>(shape.size() - array.ndim(), newaxis)];
    if (array.ndim() > 0) x = array = permute_dims(array, order);
  }
  return permute_dims(numpy_values(op, turned), inverse(order));
}

Scalar scalar_at(const void* value, DType dtype) { return decode(static_cast<const std::byte*>(value), dtype); }

bool read_scalar(const Array& x, void* value) {
  if (x.is_traced()) return false;
  const EngineLock lock;
  if (!is_on_host(Handle::node(x))) return false;
  copy_element(static_cast<std::byte*>(value), read_element(x).bytes.data(), x.dtype());
  return true;
}

bool is_direct_on_host() {
  if (innermost_transform() != nullptr) return false;
  if (!Backend::has_other_devices) return true;
  const EngineLock lock;
  return is_host(default_device());
}

void run_directly_on_host(const std::function<void()>& body) {
  const TransformScope none(nullptr);
  const HostScope on_host;
  body();
}

}  // namespace fusible::detail
