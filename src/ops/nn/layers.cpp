// The layers that are composites.
#include <numbers>

#include "fusible/matmul.h"
#include "fusible/statistics.h"
#include "ops/nn/geometry.h"
#include "ops/view/along_axis.h"
#include "ops/view/slabs.h"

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

// Each head of a key or a value, as often as it serves a head of the query.
Array for_each_head(const Array& x, const Array& query) {
  const std::int64_t own = x.ndim() > 2 ? x.shape()[x.ndim() - 3] : 0;
  const std::int64_t heads = query.ndim() > 2 ? query.shape()[query.ndim() - 3] : -1;
  if (own <= 0 || heads < 0 || heads % own != 0) {
    fail<ValueError>("attention: the heads of shape {} do not divide those of a query of shape {}",
                     describe(x.shape()), describe(query.shape()));
  }
  return own == heads || own == 1 ? x : repeat(x, heads / own, -3);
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

Array nn::attention(const Array& query, const Array& key, const Array& value, const AttentionOptions& options) {
  const auto from_last = [](const Array& x, std::size_t back) { return x.shape()[x.ndim() - back]; };
  if (std::min({query.ndim(), key.ndim(), value.ndim()}) < 2 ||
      !may_equal(from_last(query, 1), from_last(key, 1)) || !may_equal(from_last(key, 2), from_last(value, 2))) {
    fail<ValueError>(
        "attention: shapes {}, {} and {} are not (..., queries, width), (..., keys, width) and (..., keys, any)",
        describe(query.shape()), describe(key.shape()), describe(value.shape()));
  }
  const DType dtype = float_result("attention", {query, key, value});
  const auto prepared = [&](const Array& x) {
    return widened_for(dtype, options.enable_gqa ? for_each_head(x, query) : x);
  };
  Array scores = matmul(widened_for(dtype, query), matrix_transpose(prepared(key)));
  if (const std::int64_t width = from_last(query, 1); options.scale || width >= 0) {
    scores = scores * options.scale.value_or(1 / std::sqrt(std::max(static_cast<double>(width), 1.0)));
  } else {
    scores = scores * rsqrt(astype(maximum(extent_of(query, -1), 1), scores.dtype()));
  }
  constexpr double hidden = -std::numeric_limits<double>::infinity();
  if (const std::optional<Array>& mask = options.attn_mask) {
    check_broadcasts_to("attention", mask->shape(), scores.shape());
    if (mask->dtype() != DType::boolean && !is_float(mask->dtype()))
      fail<TypeError>("attention: a mask must be bool or a float, not {}", name(mask->dtype()));
    scores =
        mask->dtype() == DType::boolean ? where(*mask, scores, hidden) : scores + in_dtype(*mask, scores.dtype());
  }
  if (options.is_causal) scores = where(coordinates(scores, -1) <= coordinates(scores, -2), scores, hidden);
  return in_dtype(matmul(softmax(scores, -1), prepared(value)), dtype);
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
  const Array classes = where(counts, in_dtype(target, DType::int64), 0);
  Array losses = squeeze(log_total, axis) - (at_classes(x, classes, axis) - squeeze(greatest, axis));
  Array shares = astype(counts, x.dtype());
  if (options.weight) {
    shares = where(counts, take(in_dtype(*options.weight, x.dtype()), classes, 0, Bounds::clamp), 0);
    losses = losses * shares;
  }
  return finish(where(counts, smoothed(losses), 0), shares);
}

}  // namespace fusible
