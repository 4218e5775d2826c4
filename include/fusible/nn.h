#pragma once

#include <optional>

#include "fusible/array.h"

/// The layers of neural networks, with PyTorch's layouts. Floats of 16 bits are computed as float32.
namespace fusible::nn {

/// How a window slides over the spatial axes. Each list has a number for each axis, or one for all.
struct Sliding {
  Dims stride = {};  ///< by default 1, or for pooling the size of the window
  Dims padding = {0};
  std::optional<Dims> padding_after = {};  ///< if it is not the same as before
  Dims dilation = {1};
};

/// The correlation of an input (batch, channels, ...) with weights (out channels, channels / groups, ...), plus a
/// bias for each out channel. The batch axis may be absent. If the channels of the input are adjacent in memory, so
/// are those of the result.
Array conv(const Array& input, const Array& weight, const std::optional<Array>& bias = {},
           const Sliding& sliding = {}, std::int64_t groups = 1);

/// The gradient of `conv` in its input, with weights (channels, out channels / groups, ...). `output_padding` makes
/// the result so much longer.
Array conv_transpose(const Array& input, const Array& weight, const std::optional<Array>& bias = {},
                     const Sliding& sliding = {}, const Dims& output_padding = {0}, std::int64_t groups = 1);

/// The greatest element of each window over the last axes, one for each entry of `kernel_size`. The first of equal
/// ones gets the gradient. `ceil_mode` keeps a last window that overhangs.
Array max_pool(const Array& input, const Dims& kernel_size, const Sliding& sliding = {}, bool ceil_mode = false);

/// Likewise the mean. `count_include_pad` says whether padding counts as zeros.
Array avg_pool(const Array& input, const Dims& kernel_size, const Sliding& sliding = {}, bool ceil_mode = false,
               bool count_include_pad = true, std::optional<std::int64_t> divisor_override = {});

/// The input with mean 0 and variance 1 over its last axes, which have this shape, times a weight, plus a bias.
Array layer_norm(const Array& input, const Shape& normalized_shape, const std::optional<Array>& weight = {},
                 const std::optional<Array>& bias = {}, double eps = 1e-5);

/// How `gelu` computes the normal distribution.
enum class Approximate : std::uint8_t { none, tanh };

/// Each element times the chance that a standard normal number is below it.
Array gelu(const Array& input, Approximate approximate = Approximate::none);

/// The other arguments of `attention`.
struct AttentionOptions {
  std::optional<Array> attn_mask = {};  ///< true where a query may see a key, or else a float to add to the score
  bool is_causal = false;               ///< whether query i sees only the keys up to i
  std::optional<double> scale = {};     ///< by default, one over the root of the width of a key
  bool enable_gqa = false;  ///< whether groups of the query's heads, along axis -3, share a key and a value
};

/// `softmax(query @ key.mT * scale + mask) @ value`. A query that sees no key gives zeros.
Array attention(const Array& query, const Array& key, const Array& value, const AttentionOptions& options = {});

/// How the losses of the items are combined.
enum class Reduce : std::uint8_t { none, mean, sum };

/// The other arguments of `cross_entropy`.
struct CrossEntropyOptions {
  std::optional<Array> weight = {};  ///< of each class
  std::int64_t ignore_index = -100;
  Reduce reduction = Reduce::mean;
  double label_smoothing = 0;
};

/// The loss of logits (batch, classes, ...) or (classes). The target has the number of each item's class, or else
/// the probability of each class.
Array cross_entropy(const Array& input, const Array& target, const CrossEntropyOptions& options = {});

}  // namespace fusible::nn
