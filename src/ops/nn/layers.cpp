// The layers that are composites.
#include <numbers>

#include "dispatch/transform.h"
#include "fusible/statistics.h"
#include "ops/linalg/factorization.h"
#include "ops/nn/geometry.h"
#include "ops/view/along_axis.h"
#include "runtime/devices.h"

namespace fusible {

using namespace detail;

namespace {

Arrays present(std::initializer_list<std::optional<Array>> arrays) {
  Arrays found;
  for (const std::optional<Array>& x : arrays) {
    if (x) found.push_back(*x);
  }
  return found;
}

// A vector with an entry for each class, lined up with the logits.
Array along_classes(const Array& x, const Array& logits) {
  std::vector<Index> index(std::max<std::size_t>(logits.ndim(), 2) - 1, newaxis);
  index[0] = Slice{};
  return x[index];
}

// A negative class would count from the end, so it is moved out of bounds.
Array at_classes(const Array& logits, const Array& classes, std::int64_t axis) {
  try {
    const Array positions = where(classes < 0, std::numeric_limits<std::int64_t>::max(), classes);
    return squeeze(take_along_axis(logits, expand_dims(positions, axis), axis), axis);
  } catch (const IndexError&) {
    fail<IndexError>("cross_entropy: a target is neither ignore_index nor one of the {} classes",
                     describe_extent(logits.shape()[axis]));
  }
}

}  // namespace

Array nn::layer_norm(const Array& input, const Shape& normalized_shape, const std::optional<Array>& weight,
                     const std::optional<Array>& bias, double eps) {
  const std::size_t rank = normalized_shape.size();
  if (rank == 0 || rank > input.ndim() || !may_equal(last_extents(input.shape(), rank), normalized_shape)) {
    fail<ValueError>("layer_norm: an input of shape {} does not end with {}", describe(input.shape()),
                     describe(normalized_shape));
  }
  for (const Array& x : present({weight, bias})) {
    if (!may_equal(x.shape(), normalized_shape))
      fail<ValueError>("layer_norm: a weight or bias of shape {} does not have the shape {}", describe(x.shape()),
                       describe(normalized_shape));
  }
  const DType dtype = float_result("layer_norm", present({input, weight, bias}));
  Dims axes = c_order(rank);
  for (std::int64_t& axis : axes) axis -= std::ssize(axes);
  const Array x = widened_for(dtype, input);
  const Array centred = x - mean(x, axes, true);
  Array result = centred * rsqrt(mean(square(centred), axes, true) + eps);
  if (weight) result = result * *weight;
  if (bias) result = result + *bias;
  return in_dtype(result, dtype);
}

// (1 + tanh(u)) / 2 is sigmoid(2u), which costs less and does not cancel.
Array nn::gelu(const Array& input, Approximate approximate) {
  constexpr double slope = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  const DType dtype = float_result("gelu", {input});
  const Array x = widened_for(dtype, input);
  const Array chance = approximate == Approximate::tanh ? sigmoid(x * (slope + slope * 0.044715 * square(x)))
                                                        : 0.5 + 0.5 * erf(x * (std::numbers::sqrt2 / 2));
  return in_dtype(x * chance, dtype);
}

// The greatest logit is taken off first, so that a small loss is not the difference of two large numbers.
Array nn::cross_entropy(const Array& input, const Array& target, const CrossEntropyOptions& options) {
  const DType dtype = float_result("cross_entropy", {input});
  const std::int64_t axis = input.ndim() > 1 ? 1 : 0;
  const bool has_classes = is_integer(target.dtype());
  if (!has_classes && !is_float(target.dtype()))
    fail<TypeError>("cross_entropy: a target must hold classes or probabilities, not {}", name(target.dtype()));
  if (input.ndim() == 0 ||
      !may_equal(target.shape(), reduced_shape(input.shape(), has_classes ? 1U << axis : 0, false))) {
    fail<ValueError>("cross_entropy: a target of {} does not suit logits of shape {}", to_string(target.spec()),
                     describe(input.shape()));
  }
  if (options.weight && !may_equal(options.weight->shape(), {input.shape()[axis]}))
    fail<ValueError>("cross_entropy: weights of shape {} do not suit logits of shape {}",
                     describe(options.weight->shape()), describe(input.shape()));
  const double smoothing = options.label_smoothing;
  if (!(smoothing >= 0 && smoothing <= 1))
    fail<ValueError>("cross_entropy: a label smoothing of {} is not from 0 to 1", smoothing);

  const Array x = widened_for(dtype, input);
  const Array greatest = max(stop_gradient(x), axis, true);
  const Array shifted = x - greatest;
  const Array log_total = log(sum(exp(shifted), axis, true));
  const auto weighted = [&](const Array& terms) {
    return options.weight ? terms * along_classes(in_dtype(*options.weight, x.dtype()), x) : terms;
  };
  const auto finish = [&](const Array& losses, const Array& shares) {
    if (options.reduction == Reduce::none) return in_dtype(losses, dtype);
    return in_dtype(options.reduction == Reduce::sum ? sum(losses) : sum(losses) / sum(shares), dtype);
  };
  const auto smoothed = [&](const Array& losses) {
    return smoothing > 0 ? (1 - smoothing) * losses + smoothing * mean(weighted(log_total - shifted), axis)
                         : losses;
  };
  if (!has_classes) {
    const Array losses = smoothed(sum(weighted((log_total - shifted) * in_dtype(target, x.dtype())), axis));
    return finish(losses, full_like(losses, 1));
  }
  const Array counts = target != options.ignore_index;
  // Leaving rows out makes the gradient carry a mask through the whole model.
  const std::optional<Array> known = known_value(counts);
  const bool all_count =
      known && is_on_host(Handle::node(*known)) && innermost_transform() != nullptr && holds_everywhere(*known);
  const auto counted = [&](const Array& terms) { return all_count ? terms : where(counts, terms, 0); };
  const Array classes = counted(in_dtype(target, DType::int64));
  Array losses = squeeze(log_total, axis) - (at_classes(x, classes, axis) - squeeze(greatest, axis));
  Array shares = astype(counts, x.dtype());
  if (options.weight) {
    shares = counted(take(in_dtype(*options.weight, x.dtype()), classes, 0, Bounds::clamp));
    losses = losses * shares;
  }
  return finish(counted(smoothed(losses)), shares);
}

}  // namespace fusible
