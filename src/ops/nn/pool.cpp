// Pooling over the last axes, and the ops that carry its derivatives.
#include "ops/nn/geometry.h"
#include "ops/view/along_axis.h"
#include "ops/view/slabs.h"
#include "runtime/cell.h"

namespace fusible {

using namespace detail;

namespace {

constexpr std::int64_t most_unrolled_taps = 27;

struct Pooling : Geometry {
  Dims kernel = {};
  bool ceil_mode = false;

  Fields fields() {
    Fields all = Geometry::fields();
    all.insert(all.begin(), {"kernel", &kernel, required});
    all.push_back({"ceil_mode", &ceil_mode});
    return all;
  }

  // With `ceil_mode`, a last window may overhang, so long as it does not begin after the image.
  Geometry overhanging() const {
    Geometry longer = *this;
    for (std::size_t axis = 0; ceil_mode && axis < rank(); ++axis)
      longer.after[axis] = std::min(after[axis] + stride[axis], window(kernel, axis).span()) - 1;
    return longer;
  }

  Shape pooled_shape(std::string_view function, const Shape& shape) const {
    check(function, kernel);
    if (shape.size() < rank() || std::ranges::count(last_extents(shape, rank()), 0) > 0)
      fail<ValueError>("{}: an input of shape {} does not have {} spatial axes with elements", function,
                       describe(shape), rank());
    for (std::size_t axis = 0; axis < rank(); ++axis) {
      if (std::max(before[axis], after[axis]) >= window(kernel, axis).span())
        fail<ValueError>("{}: the padding must be shorter than the kernel of {}", function, describe(kernel));
    }
    return concatenated(
        {without_last(shape, rank()), overhanging().positions(function, last_extents(shape, rank()), kernel)});
  }

  // For an op that takes the cotangent of a pooling, and that pooling's input.
  Spec unpooled(std::string_view function, const Call& call) const {
    const Shape& shape = call.array(1).shape();
    if (!may_equal(pooled_shape(function, shape), call.array(0).shape()))
      fail<ValueError>("{}: shape {} is not a pooling of {}", function, describe(call.array(0).shape()),
                       describe(shape));
    return {shape, float_result(function, {call.array(0)})};
  }
};

// One pooling of ordinary arrays, which are worked on with their axes in the order of the model's memory.
class Pool {
 public:
  Pool(const Pooling& how, const Array& model)
      : how_(how),
        geometry_(how.overhanging()),
        is_turned_(has_channels_last(model, how.rank())),
        first_(model.ndim() - how.rank() - (is_turned_ ? 1 : 0)),
        image_(last_extents(model.shape(), how.rank())) {}

  Array inward(const Array& x) const { return is_turned_ ? channels_last(x, how_.rank()) : x; }

  Array outward(const Array& x, DType dtype) const {
    return is_turned_ ? channels_first(astype(x, dtype), how_.rank()) : astype(x, dtype);
  }

  Array windows(const Array& x, const Scalar& fill) const {
    return geometry_.windows(x, first_, how_.kernel, fill);
  }
  Array fold(const Array& windows) const { return geometry_.fold(windows, first_, image_); }

  // A value for each window, with axes of extent 1 for the taps.
  Array for_each_tap(const Array& x) const {
    std::vector<Index> index(first_ + how_.rank(), Slice{});
    index.resize(index.size() + how_.rank(), newaxis);
    return x[index];
  }

  Array repeated(const Array& x) const {
    Shape shape = for_each_tap(x).shape();
    std::ranges::copy(how_.kernel, shape.begin() + first_ + how_.rank());
    return broadcast_to(for_each_tap(x), shape);
  }

  // A few taps are written out, so that they fuse with their reader.
  Array combine(const Array& windows, Op op) const {
    const auto taps = static_cast<std::int64_t>(first_ + how_.rank());
    if (count(how_.kernel) > most_unrolled_taps) {
      Dims axes = c_order(how_.rank());
      for (std::int64_t& axis : axes) axis += taps;
      return op == Op::add ? sum(windows, axes) : op == Op::maximum ? max(windows, axes) : min(windows, axes);
    }
    std::optional<Array> total;
    for (std::int64_t tap = 0; tap < count(how_.kernel); ++tap) {
      Array term = windows;
      for (const std::int64_t step : dense(how_.kernel).strides)
        term = index_along(term, taps, tap / step % term.shape()[taps]);
      total = total ? elementwise(op, std::array<Operand, 2>{*total, term}) : term;
    }
    return total.value();
  }

  Array greatest(const Array& x) const { return combine(windows(inward(x), least(x.dtype())), Op::maximum); }

  // For each tap, whether it is the first greatest of its window, or the first NaN.
  Array chosen(const Array& x) const {
    const Array values = windows(inward(x), least(x.dtype()));
    const Array numbers = reshape(arange(0, count(how_.kernel), 1, DType::int32), with_channels(how_.kernel));
    const Array is_best = (values == for_each_tap(greatest(x))) | isnan(values);
    return numbers == for_each_tap(combine(where(is_best, numbers, count(how_.kernel)), Op::minimum));
  }

  // How many taps of each window lie on the image, or on that and its padding.
  Array counts(bool with_padding, DType dtype) const {
    Geometry rest = geometry_;
    Shape counted = image_;
    for (std::size_t axis = 0; with_padding && axis < how_.rank(); ++axis) {
      counted[axis] += std::exchange(rest.before[axis], 0) + how_.after[axis];
      rest.after[axis] -= how_.after[axis];
    }
    const Shape shape = concatenated({Shape::filled(first_, 1), with_channels(counted)});
    return combine(rest.windows(ones(shape, dtype), first_, how_.kernel), Op::add);
  }

 private:
  static Scalar least(DType dtype) {
    return is_float(dtype) ? Scalar(-std::numeric_limits<double>::infinity()) : Scalar(lowest(dtype));
  }

  Shape with_channels(const Shape& shape) const { return is_turned_ ? concatenated({shape, {1}}) : shape; }

  const Pooling& how_;
  Geometry geometry_;
  bool is_turned_;
  std::size_t first_;
  Shape image_;
};

// A linear op that has no negative factors moves a mask as it moves numbers.
Derivative through(const Derivative& derivative, const auto& linear) {
  if (!derivative.mask) return {linear(derivative.value)};
  return {linear(derivative.value), linear(astype(derivative.full_mask(), DType::float32)) != 0};
}

// The cotangent of a max_pool's input, from that of its result and the input.
struct MaxUnpool : Pooling {
  static constexpr std::string_view name = "max_unpool";
  static constexpr Nature nature{.fewest = 2, .most = 2};

  Spec infer(const Call& call) const {
    float_result(name, {call.array(1)});
    return unpooled(name, call);
  }

  Array record(const Call& call) const {
    const DType dtype = infer_all(call)[0].dtype;
    const Pool pool(*this, call.array(1));
    const Array given = pool.for_each_tap(widened_for(dtype, pool.inward(call.array(0))));
    return pool.outward(pool.fold(where(pool.chosen(call.array(1)), given, 0)), dtype);
  }

  static bool depends_on(const Call& /*call*/, std::size_t operand) { return operand == 0; }

  Derivative forward(const Step& step, const Derivatives& tangents) const {
    return through(tangents[0].value(), [&](const Array& x) { return apply(*this, {x, step.array(1)}); });
  }

  Derivative backward(const Step& step, std::size_t operand, const Derivative& cotangent) const;
};

// With a second operand, it gives the elements of the first where those of the second are greatest.
struct MaxPool : Pooling {
  static constexpr std::string_view name = "max_pool";
  static constexpr Nature nature{.fewest = 1, .most = 2};

  Spec infer(const Call& call) const {
    const Array& x = call.array(0);
    if (call.operands.size() > 1 || !is_integer(x.dtype())) float_result(name, {x});
    if (call.operands.size() > 1 &&
        !(may_equal(x.shape(), call.array(1).shape()) && is_float(call.array(1).dtype())))
      fail<ValueError>("{}: {} cannot choose from {}", name, to_string(call.array(1).spec()), to_string(x.spec()));
    return {pooled_shape(name, x.shape()), x.dtype()};
  }

  Array record(const Call& call) const {
    const DType dtype = infer_all(call)[0].dtype;
    const Array& guide = call.array(call.operands.size() - 1);
    const Pool pool(*this, guide);
    if (call.operands.size() == 1) return pool.outward(pool.greatest(guide), dtype);
    return pool.outward(
        pool.combine(where(pool.chosen(guide), pool.windows(pool.inward(call.array(0)), 0), 0), Op::add), dtype);
  }

  static bool depends_on(const Call& /*call*/, std::size_t operand) { return operand == 0; }

  Derivative forward(const Step& step, const Derivatives& tangents) const {
    return through(tangents[0].value(), [&](const Array& x) { return apply(*this, {x, step.arrays().back()}); });
  }

  Derivative backward(const Step& step, std::size_t /*operand*/, const Derivative& cotangent) const {
    return through(cotangent, [&](const Array& g) { return apply(MaxUnpool{*this}, {g, step.arrays().back()}); });
  }
};

Derivative MaxUnpool::backward(const Step& step, std::size_t /*operand*/, const Derivative& cotangent) const {
  return through(cotangent, [&](const Array& g) { return apply(MaxPool{*this}, {g, step.array(1)}); });
}

struct Averaging : Pooling {
  bool count_include_pad = true;
  std::int64_t divisor = 0;  // in place of the count, unless it is 0

  Fields fields() {
    Fields all = Pooling::fields();
    all.insert(all.end(), {{"count_include_pad", &count_include_pad}, {"divisor", &divisor}});
    return all;
  }

  Array divided(const Pool& pool, const Array& sums) const {
    const bool is_padded = std::ranges::max(before) > 0 || std::ranges::max(after) > 0;
    if (divisor != 0) return sums / divisor;
    if (!ceil_mode && (count_include_pad || !is_padded)) return sums / count(kernel);
    return sums / pool.counts(count_include_pad, sums.dtype());
  }
};

// The cotangent of an avg_pool's input, from that of its result. The second operand gives only the shape.
struct AvgUnpool : Averaging {
  static constexpr std::string_view name = "avg_unpool";
  static constexpr Nature nature = MaxUnpool::nature;

  Spec infer(const Call& call) const { return unpooled(name, call); }

  Array record(const Call& call) const {
    const DType dtype = infer_all(call)[0].dtype;
    const Pool pool(*this, call.array(1));
    return pool.outward(pool.fold(pool.repeated(divided(pool, widened_for(dtype, pool.inward(call.array(0)))))),
                        dtype);
  }

  static constexpr auto depends_on = MaxUnpool::depends_on;

  Derivative forward(const Step& step, const Derivatives& tangents) const {
    return through(tangents[0].value(), [&](const Array& x) { return apply(*this, {x, step.array(1)}); });
  }

  Derivative backward(const Step& step, std::size_t operand, const Derivative& cotangent) const;
};

struct AvgPool : Averaging {
  static constexpr std::string_view name = "avg_pool";

  Spec infer(const Call& call) const {
    return {pooled_shape(name, call.array(0).shape()), float_result(name, call.arrays())};
  }

  Array record(const Call& call) const {
    const DType dtype = infer_all(call)[0].dtype;
    const Pool pool(*this, call.array(0));
    const Array sums = pool.combine(pool.windows(widened_for(dtype, pool.inward(call.array(0))), 0), Op::add);
    return pool.outward(divided(pool, sums), dtype);
  }

  Derivative forward(const Step& /*step*/, const Derivatives& tangents) const {
    return through(tangents[0].value(), [&](const Array& x) { return apply(*this, {x}); });
  }

  Derivative backward(const Step& step, std::size_t /*operand*/, const Derivative& cotangent) const {
    return through(cotangent, [&](const Array& g) { return apply(AvgUnpool{*this}, {g, step.array(0)}); });
  }
};

Derivative AvgUnpool::backward(const Step& /*step*/, std::size_t /*operand*/, const Derivative& cotangent) const {
  return through(cotangent, [&](const Array& g) { return apply(AvgPool{*this}, {g}); });
}

}  // namespace

Array nn::max_pool(const Array& input, const Dims& kernel_size, const Sliding& sliding, bool ceil_mode) {
  return apply(MaxPool{{Geometry::from("max_pool", sliding, kernel_size), kernel_size, ceil_mode}}, {input});
}

Array nn::avg_pool(const Array& input, const Dims& kernel_size, const Sliding& sliding, bool ceil_mode,
                   bool count_include_pad, std::optional<std::int64_t> divisor_override) {
  if (divisor_override == 0) fail<ValueError>("avg_pool: the divisor cannot be 0");
  const Pooling how{Geometry::from("avg_pool", sliding, kernel_size), kernel_size, ceil_mode};
  return apply(AvgPool{{how, count_include_pad, divisor_override.value_or(0)}}, {input});
}

}  // namespace fusible
