// New arrays. None takes memory until something needs it stored.
#include "fusible/creation.h"

#include <cmath>

#include "core/fail.h"
#include "fusible/elementwise.h"
#include "ops/apply.h"
#include "ops/dtype_rules.h"
#include "ops/placement.h"
#include "ops/shape_rules.h"
#include "runtime/record.h"

namespace fusible {

using namespace detail;

namespace {

Array positions(const Shape& shape) {
  if (count(shape) == 0) return zeros(shape, DType::int64);
  return Handle::make(Node::make({.kind = NodeKind::position}, DType::int64, shape));
}

Array make_full(const Shape& shape, const Operand& value, std::optional<DType> wanted) {
  const DType dtype = wanted.value_or(promote(std::span(&value, 1)));
  check_shape("full", shape, dtype);
  if (value.array() == nullptr)
    return Handle::make(Node::constant(encode(value.scalar(), dtype, "full"), dtype, shape));
  check_cast("full", value.array()->dtype(), dtype);
  check_broadcasts_to("full", value.array()->shape(), shape);
  return Handle::make(record_cast(*value.array(), dtype, shape));
}

// The exact value of an integer or bool scalar.
std::optional<__int128_t> exact(const Scalar& scalar) {
  return std::visit(
      []<class T>(const T& value) -> std::optional<__int128_t> {
        if constexpr (std::is_integral_v<T>) return value;
        return std::nullopt;
      },
      scalar.value());
}

std::int64_t range_length(const Scalar& start, const Scalar& stop, const Scalar& step) {
  if (approximate(step) == 0.0) fail<ValueError>("arange: the step cannot be zero");
  long double length = std::ceil((approximate(stop).real() - approximate(start).real()) / approximate(step).real());
  if (const auto first = exact(start), last = exact(stop), stride = exact(step); first && last && stride) {
    const __int128_t steps = (*last - *first + *stride - (*stride > 0 ? 1 : -1)) / *stride;
    length = static_cast<long double>(steps);
  } else if (length == 0 && !std::signbit(length) && approximate(stop) != approximate(start)) {
    length = 1;  // the quotient underflowed
  }
  if (!(length < 0x1p63L)) {
    fail<ValueError>("arange: the length from {} to {} by {} is not a 64-bit integer", describe(start),
                     describe(stop), describe(step));
  }
  return length > 0 ? static_cast<std::int64_t>(length) : 0;
}

// As in NumPy, the step that is used is the gap between the first two elements once they have the result's dtype.
Array make_arange(std::span<const Operand> operands, std::optional<DType> wanted) {
  const Scalar& start = operands[0].scalar();
  const Scalar& step = operands[2].scalar();
  const DType own = promote_types(promote(operands), DType::int64);
  const DType dtype = wanted.value_or(own);
  if (is_complex(own) || dtype == DType::boolean)
    fail<TypeError>("arange: it needs real bounds and a dtype that is a number");
  const Shape shape{range_length(start, operands[1].scalar(), step)};
  check_shape("arange", shape, promote_types(dtype, DType::int64));
  if (shape[0] == 0) return zeros(shape, dtype);
  const auto narrowed = [&](const Scalar& value) {
    return decode(encode(value, dtype, "arange").bytes.data(), dtype);
  };
  const Scalar first = narrowed(start);
  if (shape[0] == 1) return full(shape, first, dtype);
  const auto second = [&] { return narrowed(approximate(start).real() + approximate(step).real()); };

  if (is_integer(dtype)) {
    const __int128_t origin = exact(first).value();
    const __int128_t gap = exact(start) && exact(step) ? exact(step).value() : exact(second()).value() - origin;
    const __int128_t last = origin + gap * (shape[0] - 1);
    if (last < lowest(dtype) || last > highest(dtype)) {
      fail<OverflowError>("arange: values up to {} are out of bounds for {}", describe(operands[1].scalar()),
                          name(dtype));
    }
    return astype(positions(shape) * static_cast<std::int64_t>(gap) + static_cast<std::int64_t>(origin), dtype);
  }
  const double origin = approximate(first).real();
  const Array steps = astype(positions(shape), promote_types(component(dtype), DType::float32));
  return astype(steps * (approximate(second()).real() - origin) + origin, dtype);
}

Array make_linspace(std::span<const Operand> operands, const Attributes& attributes) {
  const Shape& shape = attributes.dims.value();
  const DType own = promote_types(promote(operands), DType::float64);
  const DType dtype = attributes.dtype.value_or(own);
  check_shape("linspace", shape, own);
  check_cast("linspace", own, dtype);
  const Array start = full({}, operands[0], own);
  const Array stop = full({}, operands[1], own);
  const std::int64_t intervals = std::max<std::int64_t>(shape[0] - (attributes.endpoint ? 1 : 0), 1);
  const Array position = positions(shape);
  const Array step = (stop - start) / intervals;
  Array values = where(step == 0, position / intervals * (stop - start), position * step) + start;
  if (attributes.endpoint && shape[0] > 1) values = where(position == intervals, stop, values);
  return astype(is_integer(dtype) ? floor(values) : values, dtype);
}

Array make_eye(const Shape& shape, const Operand& diagonal, DType dtype) {
  check_shape("eye", shape, dtype);
  return astype(positions({1, shape[1]}) - positions({shape[0], 1}) == diagonal, dtype);
}

}  // namespace

Array detail::execute_creation(const Call& call) {
  const Attributes& attributes = call.attributes;
  switch (call.op) {
    case Op::constant: return as_constant(*attributes.constant);
    case Op::full_like:
      return make_full(call.array(0).shape(), call.operands[1], attributes.dtype.value_or(call.array(0).dtype()));
    case Op::full: return make_full(attributes.dims.value(), call.operands[0], attributes.dtype);
    case Op::arange: return make_arange(call.operands, attributes.dtype);
    case Op::linspace: return make_linspace(call.operands, attributes);
    default: return make_eye(attributes.dims.value(), call.operands[0], attributes.dtype.value());
  }
}

Array full(const Shape& shape, const Operand& value, std::optional<DType> dtype) {
  return apply(Op::full, {value}, {.dims = shape, .dtype = dtype});
}

// The model is an operand only where its shape cannot be written down.
Array full_like(const Array& x, const Operand& value, std::optional<DType> dtype) {
  if (has_unknown(x.shape())) return apply(Op::full_like, {x, value}, {.dtype = dtype});
  return placed_like(full(x.shape(), value, dtype.value_or(x.dtype())), {&x, 1});
}

Array from_scalar(const Scalar& value) {
  const DType dtype = default_dtype(value);
  const EngineLock lock;
  Array array = Handle::make_result(Node::constant(encode(value, dtype, "from_scalar"), dtype, {}));
  return Handle::with_weak(std::move(array), dtype != DType::boolean && dtype != DType::uint64);
}

Array arange(const Scalar& start, const Scalar& stop, const Scalar& step, std::optional<DType> dtype) {
  return apply(Op::arange, {start, stop, step}, {.dtype = dtype});
}

Array linspace(const Scalar& start, const Scalar& stop, std::int64_t count, bool endpoint,
               std::optional<DType> dtype) {
  return apply(Op::linspace, {start, stop}, {.dims = Dims{count}, .dtype = dtype, .endpoint = endpoint});
}

Array eye(std::int64_t rows, std::int64_t columns, std::int64_t diagonal, DType dtype) {
  return apply(Op::eye, {diagonal}, {.dims = Dims{rows, columns}, .dtype = dtype});
}

}  // namespace fusible
