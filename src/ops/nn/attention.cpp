// Attention is a composite. On the host its products and its softmax are one kernel, which takes a few rows of
// scores at a time. For every device, dtype and gradient, a long one is also cut into slices of queries.
#include "dispatch/transform.h"
#include "fusible/matmul.h"
#include "fusible/runtime.h"
#include "fusible/statistics.h"
#include "fusible/transforms.h"
#include "ops/nn/geometry.h"
#include "ops/view/along_axis.h"
#include "ops/view/slabs.h"

namespace fusible {

using namespace detail;

namespace {

constexpr std::int64_t slice_scores = 1 << 21;
constexpr std::int64_t fewest_slice_queries = 128;
constexpr std::int64_t key_counts = 8;  // among causal slices; each takes memory of new sizes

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

std::int64_t from_last(const Array& x, std::size_t back) { return x.shape()[x.ndim() - back]; }

// The operands have the dtype of the work, and the first query is so far along its sequence.
Array attend(const Array& query, const Array& key, const Array& value, const nn::AttentionOptions& options,
             std::int64_t first) {
  Array scores = matmul(query, matrix_transpose(key));
  if (const std::int64_t width = from_last(query, 1); options.scale || width >= 0) {
    scores = scores * options.scale.value_or(1 / std::sqrt(std::max(static_cast<double>(width), 1.0)));
  } else {
    scores = scores * rsqrt(astype(maximum(extent_of(query, -1), 1), scores.dtype()));
  }
  constexpr double hidden = -std::numeric_limits<double>::infinity();
  if (const std::optional<Array>& mask = options.attn_mask) {
    scores =
        mask->dtype() == DType::boolean ? where(*mask, scores, hidden) : scores + in_dtype(*mask, scores.dtype());
  }
  if (options.is_causal) {
    const Array places = coordinates(scores, -2);
    scores = where(coordinates(scores, -1) <= (first > 0 ? places + first : places), scores, hidden);
  }
  return matmul(softmax(scores, -1), value);
}

// Each slice is done with before the next begins, and a gradient computes it again. A causal one skips later keys.
Array attend_in_slices(const Array& query, const Array& key, const Array& value,
                       const nn::AttentionOptions& options, std::int64_t slices) {
  const std::int64_t queries = from_last(query, 2);
  Arrays results;
  for (std::int64_t slice = 0; slice < slices; ++slice) {
    const Slice asking{queries * slice / slices, queries * (slice + 1) / slices};
    const std::int64_t step = ceil_div(queries, key_counts);
    const Slice seen{0, options.is_causal ? std::optional(round_up(asking.stop.value(), step)) : std::nullopt};
    const auto part = [&](const Arrays& /*none*/) {
      nn::AttentionOptions own = options;
      if (own.attn_mask) {
        const Array mask = with_leading_axes(*own.attn_mask, 2);
        own.attn_mask = mask[{ellipsis, from_last(mask, 2) > 1 ? asking : Slice{}, seen}];
      }
      return Arrays{attend(query[{ellipsis, asking, Slice{}}], key[{ellipsis, seen, Slice{}}],
                           value[{ellipsis, seen, Slice{}}], own, asking.start.value())};
    };
    results.push_back(checkpoint(part, {})[0]);
    if (innermost_transform() == nullptr) eval(results.back());
  }
  return concat(results, -2);
}

}  // namespace

Array nn::attention(const Array& query, const Array& key, const Array& value, const AttentionOptions& options) {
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
  const std::array operands{widened_for(dtype, query), prepared(key), prepared(value)};
  const Shape scores = matmul_shapes(query.shape(), matrix_transpose(operands[1]).shape()).result;
  if (const std::optional<Array>& mask = options.attn_mask) {
    check_broadcasts_to("attention", mask->shape(), scores);
    if (mask->dtype() != DType::boolean && !is_float(mask->dtype()))
      fail<TypeError>("attention: a mask must be bool or a float, not {}", name(mask->dtype()));
  }
  std::int64_t slices = 1;
  if (is_fixed(scores) && (!options.attn_mask || is_fixed(options.attn_mask->shape()))) {
    check_shape("attention", scores, operands[0].dtype());
    slices = std::min(count(scores) / slice_scores, from_last(query, 2) / fewest_slice_queries);
  }
  const auto& [q, k, v] = operands;
  return in_dtype(slices > 1 ? attend_in_slices(q, k, v, options, slices) : attend(q, k, v, options, 0), dtype);
}

}  // namespace fusible
