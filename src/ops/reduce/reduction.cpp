#include "dispatch/op.h"
#include "ops/reduce/reducer.h"

namespace fusible {

using namespace detail;

namespace {

// The axes of one call.
struct Along {
  const std::optional<Dims>& list;
  bool keepdims;

  Axes axes() const { return list ? Axes(*list) : Axes(); }
  std::uint32_t mask(const Shape& shape) const { return axis_mask("reduce", list, shape); }

  // A result, or its cotangent, with the reduced axes back at extent 1.
  Array widened(const Step& step, const Array& result) const {
    const Shape& shape = step.array(0).shape();
    if (keepdims || shape.empty()) return result;
    std::vector<Index> index(shape.size(), Slice{});
    for (std::uint32_t rest = mask(shape); rest != 0; rest &= rest - 1) index[std::countr_zero(rest)] = newaxis;
    return result[index];
  }

  // The count that a mean divides by. If an extent is symbolic, it is counted when the program runs.
  Held divisor(const Array& x, double less) const {
    Shape reduced;
    for (std::size_t axis = 0; axis < x.ndim(); ++axis)
      reduced.push_back((mask(x.shape()) >> axis & 1U) != 0 ? x.shape()[axis] : 1);
    if (is_fixed(reduced)) {
      const double freedom = static_cast<double>(count(reduced)) - less;
      return Scalar(freedom > 0 ? freedom : std::numeric_limits<double>::quiet_NaN());
    }
    const Array ones = full_like(x, 1, promote_types(component(x.dtype()), DType::float32));
    const Array freedom = sum(ones, axes(), true) - less;
    return where(freedom > 0, freedom, std::numeric_limits<double>::quiet_NaN());
  }

  Array centred(const Array& x) const { return x - mean(x, axes(), true); }

  Derivative push(const Step& step, Derivative tangent, const Array& weights, bool selects) const {
    tangent.value = (is_complex(weights.dtype()) ? conj(weights) : weights) * tangent.value;
    std::optional<Array> counts = tangent.mask;
    // What min and max did not take counts for nothing, even if its tangent is NaN.
    if (selects) counts = counts ? *counts & (weights != 0) : weights != 0;
    if (counts) tangent.value = where(*counts, tangent.value, 0);
    if (tangent.mask) tangent.mask = counts;
    return total(step, tangent, std::nullopt);
  }

  Derivative total(const Step& step, const Derivative& tangent, std::optional<DType> dtype) const {
    return as_result(step,
                     {sum(tangent.value, axes(), keepdims, dtype),
                      tangent.mask ? std::optional(any(tangent.full_mask(), axes(), keepdims)) : std::nullopt});
  }

  Derivative pull(const Step& step, const Derivative& cotangent, const std::optional<Array>& weights) const {
    Derivative wide = moved(cotangent, [&](const Array& x) { return widened(step, x); });
    if (weights) wide.value = wide.value * *weights;
    if (weights && wide.mask) wide.value = where(*wide.mask, wide.value, 0);
    return {spread(wide.value, step.array(0)), wide.mask};
  }
};

// An empty axis stays empty, since some reductions refuse it.
Shape model_of(const Array& x) {
  Shape shape = x.shape();
  for (std::int64_t& extent : shape) extent = extent == 0 ? 0 : 1;
  return shape;
}

Dims in_batch(std::uint32_t mask) {
  Dims axes;
  for (; mask != 0; mask &= mask - 1) axes.push_back(std::countr_zero(mask) + 1);
  return axes;
}

// `Self` has `reduce`, whose result keeps the reduced axes.
template <class Self>
struct Reduce {
  static constexpr Nature nature{.kind = Nature::Kind::reduction};
  std::optional<Dims> axis = {};
  bool keepdims = false;

  Fields fields() { return {{"axis", &axis}, {"keepdims", &keepdims}}; }
  const Self& self() const { return static_cast<const Self&>(*this); }
  Along along() const { return {axis, keepdims}; }

  Spec infer(const Call& call) const {
    const Shape& shape = call.array(0).shape();
    return {reduced_shape(shape, axis_mask(Self::name, axis, shape), keepdims), dtype_by_trial(call, model_of)};
  }

  Array record(const Call& call) const {
    const Reducer over(Self::name, call.array(0).shape(), axis);
    return over.finish(self().reduce(over, call.array(0)), keepdims);
  }

  Array batch(const Batched& batched) const {
    Self each = self();
    each.axis = in_batch(along().mask(batched.call.array(0).shape()));
    return apply(each, {batched.array(0)});
  }
};

// `Self` also has `weights`: its result changes by the sum of those times the change in its operand. They get that
// operand as float32 or wider, so that a count is never narrowed to float16.
template <class Self, bool selects = false>
struct Weighted : Reduce<Self> {
  Array weights_of(const Step& step) const {
    return this->self().weights(step,
                                projected(step.array(0), promote_types(step.array(0).dtype(), DType::float32)));
  }

  Derivative forward(const Step& step, const Derivatives& tangents) const {
    return this->along().push(step, tangents[0].value(), weights_of(step), selects);
  }

  Derivative backward(const Step& step, std::size_t /*operand*/, const Derivative& cotangent) const {
    return this->along().pull(step, cotangent, weights_of(step));
  }
};

struct Sum : Reduce<Sum> {
  static constexpr std::string_view name = "sum";
  std::optional<DType> dtype = {};

  Fields fields() { return {{"axis", &axis}, {"dtype", &dtype}, {"keepdims", &keepdims}}; }
  Array reduce(const Reducer& over, const Array& x) const { return over.total(x, Reduction::sum, dtype); }

  Derivative forward(const Step& step, const Derivatives& tangents) const {
    return along().total(step, tangents[0].value(), dtype);
  }

  Derivative backward(const Step& step, std::size_t /*operand*/, const Derivative& cotangent) const {
    return along().pull(step, cotangent, std::nullopt);
  }
};

struct Prod : Weighted<Prod> {
  static constexpr std::string_view name = "prod";
  std::optional<DType> dtype = {};

  Fields fields() { return {{"axis", &axis}, {"dtype", &dtype}, {"keepdims", &keepdims}}; }
  Array reduce(const Reducer& over, const Array& x) const { return over.total(x, Reduction::product, dtype); }

  // For each element, the product of the others. Nothing is divided, so it and its derivatives are right at zeros.
  Array weights(const Step& step, Array x) const {
    x = projected(x, promote_types(x.dtype(), step.results[0].dtype()));
    const std::uint32_t axes = along().mask(x.shape());
    Array others = ones({}, x.dtype());
    for (std::int64_t one = -1, bit = std::ssize(x.shape()) - 1; bit >= 0; --one, --bit) {
      if ((axes >> bit & 1U) == 0) continue;
      for (const bool reverse : {false, true}) {
        const Direction direction{one, reverse};
        others = others * delayed(running_product(x, direction), direction, 1);
      }
      if (std::countr_zero(axes) < bit) x = prod(x, one, true);
    }
    return conj(others);
  }
};

struct Mean : Weighted<Mean> {
  static constexpr std::string_view name = "mean";

  static Array reduce(const Reducer& over, const Array& x) {
    return in_dtype(over.mean(x), Reducer::average_dtype(x));
  }
  Array weights(const Step& /*step*/, const Array& x) const {
    return ones({}, component(x.dtype())) / along().divisor(x, 0);
  }
};

struct Var : Weighted<Var> {
  static constexpr std::string_view name = "var";
  double correction = 0;

  Fields fields() { return {{"axis", &axis}, {"correction", &correction}, {"keepdims", &keepdims}}; }
  Array reduce(const Reducer& over, const Array& x) const {
    return in_dtype(over.variance(x, correction), component(Reducer::average_dtype(x)));
  }

  Array weights(const Step& /*step*/, const Array& x) const {
    return 2 * (along().centred(x) / along().divisor(x, correction));
  }
};

struct Std : Weighted<Std> {
  static constexpr std::string_view name = "std";
  double correction = 0;

  Fields fields() { return {{"axis", &axis}, {"correction", &correction}, {"keepdims", &keepdims}}; }
  Array reduce(const Reducer& over, const Array& x) const {
    return in_dtype(sqrt(over.variance(x, correction)), component(Reducer::average_dtype(x)));
  }

  // The mean of equal values may round, and centring again removes that. They are at the tip of a cone, where the
  // slope is taken to be 0 and has no derivative, just as the sign of a complex 0.
  Array weights(const Step& step, const Array& x) const {
    const Array result = along().widened(step, step.results[0]);
    const Array slope = along().centred(along().centred(x)) / along().divisor(x, correction);
    const Array is_flat = result == 0;
    const Array tip = where(is_flat, real(sign(make_complex(result, 0))), 0);
    return slope / where(is_flat & (slope == 0), 1, result) + tip;
  }
};

template <Reduction which>
struct Extreme : Weighted<Extreme<which>, true> {
  static constexpr std::string_view name = which == Reduction::min ? "min" : "max";

  static Array reduce(const Reducer& over, const Array& x) { return over.extreme(x, which); }

  Array weights(const Step& step, const Array& x) const {
    const Array is_taken =
        astype((x == this->along().widened(step, step.results[0])) | isnan(x), component(x.dtype()));
    return is_taken / sum(is_taken, this->along().axes(), true);
  }
};

template <Reduction which>
struct ArgExtreme : Reduce<ArgExtreme<which>> {
  static constexpr std::string_view name = which == Reduction::min ? "argmin" : "argmax";

  void check_text(const Call& /*call*/) const {
    if (this->axis && this->axis->size() != 1) fail<ValueError>("{} needs one number for axis", name);
  }

  static Array reduce(const Reducer& over, const Array& x) { return over.position_of_extreme(x, which); }

  Array batch(const Batched& batched) const {
    if (this->axis) return Reduce<ArgExtreme>::batch(batched);
    const Shape& item = batched.call.array(0).shape();
    const Array flat = reshape(batched.array(0), {batched.items.size, is_fixed(item) ? count(item) : -1});
    return with_rank(apply(ArgExtreme{{Dims{1}}}, {flat}), batched.results[0].shape.size());
  }
};

struct All : Reduce<All> {
  static constexpr std::string_view name = "all";

  static Array reduce(const Reducer& over, const Array& x) { return logical_not(over.any(logical_not(x))); }
};

struct Any : Reduce<Any> {
  static constexpr std::string_view name = "any";

  static Array reduce(const Reducer& over, const Array& x) { return over.any(in_dtype(x, DType::boolean)); }
};

template <class Self, class... Others>
Array reduced(const Array& x, const Axes& axis, bool keepdims, Others... others) {
  return apply(Self{{Reduce<Self>{axis.list(), keepdims}}, others...}, {x});
}

Axes one_or_all(std::optional<std::int64_t> axis) { return axis ? Axes(*axis) : Axes(); }

}  // namespace

Array sum(const Array& x, const Axes& axis, bool keepdims, std::optional<DType> dtype) {
  return reduced<Sum>(x, axis, keepdims, dtype);
}
Array prod(const Array& x, const Axes& axis, bool keepdims, std::optional<DType> dtype) {
  return reduced<Prod>(x, axis, keepdims, dtype);
}
Array mean(const Array& x, const Axes& axis, bool keepdims) { return reduced<Mean>(x, axis, keepdims); }
Array var(const Array& x, const Axes& axis, bool keepdims, double correction) {
  return reduced<Var>(x, axis, keepdims, correction);
}
Array std(const Array& x, const Axes& axis, bool keepdims, double correction) {
  return reduced<Std>(x, axis, keepdims, correction);
}
Array min(const Array& x, const Axes& axis, bool keepdims) {
  return reduced<Extreme<Reduction::min>>(x, axis, keepdims);
}
Array max(const Array& x, const Axes& axis, bool keepdims) {
  return reduced<Extreme<Reduction::max>>(x, axis, keepdims);
}
Array argmin(const Array& x, std::optional<std::int64_t> axis, bool keepdims) {
  return reduced<ArgExtreme<Reduction::min>>(x, one_or_all(axis), keepdims);
}
Array argmax(const Array& x, std::optional<std::int64_t> axis, bool keepdims) {
  return reduced<ArgExtreme<Reduction::max>>(x, one_or_all(axis), keepdims);
}
Array all(const Array& x, const Axes& axis, bool keepdims) { return reduced<All>(x, axis, keepdims); }
Array any(const Array& x, const Axes& axis, bool keepdims) { return reduced<Any>(x, axis, keepdims); }

Array Array::sum(const Axes& axis, bool keepdims, std::optional<DType> dtype) const {
  return fusible::sum(*this, axis, keepdims, dtype);
}
Array Array::mean(const Axes& axis, bool keepdims) const { return fusible::mean(*this, axis, keepdims); }
Array Array::var(const Axes& axis, bool keepdims, double correction) const {
  return fusible::var(*this, axis, keepdims, correction);
}
Array Array::std(const Axes& axis, bool keepdims, double correction) const {
  return fusible::std(*this, axis, keepdims, correction);
}
Array Array::min(const Axes& axis, bool keepdims) const { return fusible::min(*this, axis, keepdims); }
Array Array::max(const Axes& axis, bool keepdims) const { return fusible::max(*this, axis, keepdims); }
Array Array::argmin(std::optional<std::int64_t> axis, bool keepdims) const {
  return fusible::argmin(*this, axis, keepdims);
}
Array Array::argmax(std::optional<std::int64_t> axis, bool keepdims) const {
  return fusible::argmax(*this, axis, keepdims);
}
Array Array::all(const Axes& axis, bool keepdims) const { return fusible::all(*this, axis, keepdims); }
Array Array::any(const Axes& axis, bool keepdims) const { return fusible::any(*this, axis, keepdims); }

}  // namespace fusible
