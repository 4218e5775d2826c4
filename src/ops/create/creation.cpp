// New arrays. None takes memory until something needs it stored.

#include <cmath>

#include "dispatch/dtype_rules.h"
#include "dispatch/op.h"
#include "dispatch/placement.h"
#include "dispatch/transform.h"
#include "runtime/small/small.h"

namespace fusible {

using namespace detail;

namespace {

Array positions(const Shape& shape) {
  if (count(shape) == 0) return zeros(shape, DType::int64);
  return Handle::make(Node::make({.kind = NodeKind::position}, DType::int64, shape));
}

Array make_full(const Shape& shape, const Operand& value, std::optional<DType> wanted) {
  const DType dtype = wanted ? *wanted : promote(std::span(&value, 1));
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

struct Full {
  static constexpr std::string_view name = "full";
  static constexpr Nature nature{.first_scalar = 0, .broadcasts = true, .gives_scalar = false};
  Dims shape = {};
  std::optional<DType> dtype = {};

  Fields fields() { return {{"shape", &shape, required}, {"dtype", &dtype}}; }
  Dims* extents() { return &shape; }
  Array record(const Call& call) const { return make_full(shape, call.operands[0], dtype); }

  Spec infer(const Call& call) const {
    check_shape(name, with_symbols_as_one(shape), DType::boolean);
    check_broadcasts_to(name, shape_of(call.operands[0]), shape);
    return {shape, dtype_by_trial({Described(Full{{}, dtype}), call.operands})};
  }

  Array batch(const Batched& batched) const {
    return full(batched.result_shape(), batched.aligned(0, shape.size()), batched.results[0].dtype);
  }

  static Derivative forward(const Step& step, const Derivatives& tangents) {
    return as_result(step, tangents.back().value());
  }
  static constexpr auto backward = unchanged;
};

// Its operands are a model and a value.
struct FullLike {
  static constexpr std::string_view name = "full_like";
  static constexpr Nature nature{
      .fewest = 2, .most = 2, .first_scalar = 1, .broadcasts = true, .gives_scalar = false};
  std::optional<DType> dtype = {};

  Fields fields() { return {{"dtype", &dtype}}; }

  Spec infer(const Call& call) const {
    check_broadcasts_to(name, shape_of(call.operands[1]), call.array(0).shape());
    return {call.array(0).shape(), dtype_by_trial(call)};
  }

  Array record(const Call& call) const {
    return make_full(call.array(0).shape(), call.operands[1], dtype.value_or(call.array(0).dtype()));
  }

  static Array batch(const Batched& batched) {
    return full_like(batched.batch(0), batched.aligned(1, batched.call.array(0).ndim()), batched.results[0].dtype);
  }

  static bool depends_on(const Call& /*call*/, std::size_t operand) { return operand == 1; }
  static constexpr auto forward = Full::forward;
  static constexpr auto backward = Full::backward;
};

// An op on so many scalars alone. Recording it computes nothing, so that shows its spec.
template <std::size_t operands>
struct FromScalars {
  static constexpr Nature nature{
      .fewest = operands, .most = operands, .first_scalar = 0, .takes_arrays = false, .gives_scalar = false};

  static Spec infer(const Call& call) {
    const NothingSmall recorded;
    return execute(call).spec();
  }
};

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
    if (gap == 1 && origin == 0) return astype(positions(shape), dtype);
    return astype(positions(shape) * static_cast<std::int64_t>(gap) + static_cast<std::int64_t>(origin), dtype);
  }
  const double origin = approximate(first).real();
  const Array steps = astype(positions(shape), promote_types(component(dtype), DType::float32));
  return astype(steps * (approximate(second()).real() - origin) + origin, dtype);
}

struct Arange : FromScalars<3> {
  static constexpr std::string_view name = "arange";
  std::optional<DType> dtype = {};

  Fields fields() { return {{"dtype", &dtype}}; }
  Array record(const Call& call) const { return make_arange(call.operands, dtype); }
};

struct Linspace : FromScalars<2> {
  static constexpr std::string_view name = "linspace";
  Dims shape = {};
  std::optional<DType> dtype = {};
  bool endpoint = true;

  Fields fields() { return {{"shape", &shape, required}, {"dtype", &dtype}, {"endpoint", &endpoint}}; }
  Dims* extents() { return &shape; }

  void check_text(const Call& /*call*/) const {
    if (shape.size() != 1) fail<ValueError>("linspace needs one number for shape");
  }

  Array record(const Call& call) const {
    const DType own = promote_types(promote(call.operands), DType::float64);
    const DType to = dtype.value_or(own);
    check_shape("linspace", shape, own);
    check_cast("linspace", own, to);
    const Array start = full({}, call.operands[0], own);
    const Array stop = full({}, call.operands[1], own);
    const std::int64_t intervals = std::max<std::int64_t>(shape[0] - (endpoint ? 1 : 0), 1);
    const Array position = positions(shape);
    const Array step = (stop - start) / intervals;
    Array values = where(step == 0, position / intervals * (stop - start), position * step) + start;
    if (endpoint && shape[0] > 1) values = where(position == intervals, stop, values);
    return astype(is_integer(to) ? floor(values) : values, to);
  }
};

// Its operand is the number of the diagonal.
struct Eye : FromScalars<1> {
  static constexpr std::string_view name = "eye";
  Dims shape = {};
  DType dtype = DType::float64;

  Fields fields() { return {{"shape", &shape, required}, {"dtype", &dtype, required}}; }
  Dims* extents() { return &shape; }

  void check_text(const Call& /*call*/) const {
    if (shape.size() != 2) fail<ValueError>("eye needs two numbers for shape");
  }

  Array record(const Call& call) const {
    check_shape("eye", shape, dtype);
    return astype(positions({1, shape[1]}) - positions({shape[0], 1}) == call.operands[0], dtype);
  }
};

}  // namespace

Array full(const Shape& shape, const Operand& value, std::optional<DType> dtype) {
  if (value.array() != nullptr || innermost_transform() != nullptr) return apply(Full{shape, dtype}, {value});
  const EngineLock lock;
  return make_full(shape, value, dtype);
}

// The model is an operand only where its shape cannot be written down.
Array full_like(const Array& x, const Operand& value, std::optional<DType> dtype) {
  if (has_unknown(x.shape())) return apply(FullLike{dtype}, {x, value});
  return placed_like(full(x.shape(), value, dtype.value_or(x.dtype())), {&x, 1});
}

Array from_scalar(const Scalar& value) {
  const DType dtype = default_dtype(value);
  const EngineLock lock;
  Array array = Handle::make_result(Node::constant(encode(value, dtype, "from_scalar"), dtype, {}));
  return Handle::with_weak(std::move(array), dtype != DType::boolean && dtype != DType::uint64);
}

Array arange(const Scalar& start, const Scalar& stop, const Scalar& step, std::optional<DType> dtype) {
  return apply(Arange{{}, dtype}, {start, stop, step});
}

Array linspace(const Scalar& start, const Scalar& stop, std::int64_t count, bool endpoint,
               std::optional<DType> dtype) {
  return apply(Linspace{{}, {count}, dtype, endpoint}, {start, stop});
}

Array eye(std::int64_t rows, std::int64_t columns, std::int64_t diagonal, DType dtype) {
  return apply(Eye{{}, {rows, columns}, dtype}, {diagonal});
}

}  // namespace fusible
