// A convolution ties together an image (..., batch, channels, ...), weights (..., out channels, channels / groups,
// ...) and a map of features (..., batch, out channels, ...). An op gives any one of them from the other two, so
// each op's derivatives are the other ops. Their leading axes broadcast, which is all that vmap needs.
#include "fusible/matmul.h"
#include "ops/index/assign.h"
#include "ops/nn/geometry.h"
#include "ops/view/along_axis.h"
#include "runtime/cell.h"

namespace fusible {

using namespace detail;

namespace {

struct Filtering : Geometry {
  std::int64_t groups = 1;

  Fields fields() {
    Fields all = Geometry::fields();
    all.push_back({"groups", &groups});
    return all;
  }

  Shape leading(const Array& x) const { return without_last(x.shape(), rank() + 2); }
  Shape spatial(const Array& x) const { return last_extents(x.shape(), rank()); }
  std::int64_t items(const Array& x) const { return x.shape()[x.ndim() - rank() - 2]; }  // or the out channels
  std::int64_t channels(const Array& x) const { return x.shape()[x.ndim() - rank() - 1]; }

  // The leading axes of the result.
  Shape check_operands(std::string_view function, const Array& a, const Array& b, const Array& weights) const {
    for (const Array* x : {&a, &b, &weights}) {
      if (x->ndim() < rank() + 2)
        fail<ValueError>("{}: shape {} has too few axes for {} spatial ones", function, describe(x->shape()),
                         rank());
    }
    check(function, spatial(weights));
    if (groups < 1 || items(weights) < 0 || channels(weights) < 0 || items(weights) % groups != 0 ||
        groups > 1 << 30)
      fail<ValueError>("{}: weights of shape {} do not divide into {} groups", function, describe(weights.shape()),
                       groups);
    const std::optional<Shape> both = try_broadcast(leading(a), leading(b));
    if (!both)
      fail<ValueError>("{}: shapes {} and {} do not broadcast", function, describe(a.shape()), describe(b.shape()));
    return *both;
  }

  void check_channels(std::string_view function, const Array& x, const Array& weights, bool is_image) const {
    const __int128_t wanted = is_image ? __int128_t{channels(weights)} * groups : items(weights);
    if (channels(x) >= 0 && channels(x) != wanted) {
      fail<ValueError>("{}: the input of shape {} has {} channels, but weights of shape {} with groups={} need {}",
                       function, describe(x.shape()), channels(x), describe(weights.shape()), groups, wanted);
    }
  }

  void check_fit(std::string_view function, const Array& image, const Array& features, const Shape& kernel) const {
    if (image.ndim() < rank() + 2 || !may_equal(items(image), items(features)) ||
        !may_equal(positions(function, spatial(image), kernel), spatial(features))) {
      fail<ValueError>("{}: features of shape {} do not come from an image of shape {}", function,
                       describe(features.shape()), describe(image.shape()));
    }
  }

  // ---- on ordinary arrays. Each group is a matrix product, whose rows are the positions of all items.

  Array wide(DType result, const Array& x) const {
    return channels_first(widened_for(result, channels_last(x, rank())), rank());
  }

  // From (..., rows, ..., groups * n) to (..., groups, rows, ..., n), where the rows begin at `first`.
  Array by_group(const Array& x, std::size_t first) const {
    const Array split = reshape(x, concatenated({without_last(x.shape(), 1), {groups, x.shape().back() / groups}}));
    return permute_dims(split, rotation(split.ndim(), first, split.ndim() - 2, split.ndim() - 1));
  }

  Array from_groups(const Array& x, std::size_t first) const {
    const Array turned = permute_dims(x, rotation(x.ndim(), first, first + 1, x.ndim() - 1));
    return reshape(turned, concatenated({without_last(turned.shape(), 2), {groups * x.shape().back()}}));
  }

  // (..., groups, batch, positions..., taps..., channels of a group)
  Array patches(const Array& image, const Shape& kernel) const {
    return by_group(windows_of(image, kernel), leading(image).size());
  }

  // (..., groups, batch, positions..., out channels of a group)
  Array rows_of(const Array& features) const {
    return by_group(channels_last(features, rank()), leading(features).size());
  }

  // (..., groups, taps..., channels of a group, out channels of a group)
  Array filters(const Array& weights) const {
    const Array turned = channels_last(weights, rank());
    const std::size_t first = leading(weights).size();
    return by_group(permute_dims(turned, rotation(turned.ndim(), first, first + 1, turned.ndim())), first);
  }

  // With so many axes for the rows, and then for the columns.
  static Array as_matrices(const Array& x, std::size_t rows, std::size_t columns) {
    const Shape rest = without_last(x.shape(), columns);
    return reshape(x, concatenated({without_last(rest, rows),
                                    {count(last_extents(rest, rows)), count(last_extents(x.shape(), columns))}}));
  }

  static Array unfolded(const Array& matrices, const Shape& extents) {
    return reshape(matrices, concatenated({without_last(matrices.shape(), 2), extents}));
  }

  // ---- With a group for each channel, a matrix product would have one column. The windows are multiplied instead.

  bool is_depthwise(const Array& weights) const {
    return groups > 1 && channels(weights) == 1 && items(weights) == groups;
  }

  // So many axes of extent 1, before the last `kept`.
  static Array with_axes(const Array& x, std::size_t added, std::size_t kept) {
    std::vector<Index> index{ellipsis};
    index.resize(1 + added, newaxis);
    index.resize(1 + added + kept, Slice{});
    return x[index];
  }

  // (..., 1, ones..., taps..., channels)
  Array taps_of(const Array& weights) const {
    const Array turned = channels_last(squeeze(weights, -1 - std::ssize(stride)), rank());
    return with_axes(turned, rank() + 1, rank() + 1);
  }

  // (..., batch, positions..., taps..., channels)
  Array windows_of(const Array& image, const Shape& kernel) const {
    return windows(channels_last(image, rank()), leading(image).size() + 1, kernel);
  }

  // So many axes, before the last `kept`.
  static Array summed(const Array& x, std::size_t axes, std::size_t kept) {
    Dims list = c_order(axes);
    for (std::int64_t& axis : list) axis -= static_cast<std::int64_t>(axes + kept);
    return sum(x, list);
  }

  // ---- the three ways round

  // The features, with their channels last.
  Array correlate(const Array& image, const Array& weights) const {
    if (is_depthwise(weights)) return summed(windows_of(image, spatial(weights)) * taps_of(weights), rank(), 1);
    const Array left = patches(image, spatial(weights));
    const Array right = filters(weights);
    const Shape rows = last_extents(without_last(left.shape(), rank() + 1), rank() + 1);
    const Array product = matmul(as_matrices(left, rank() + 1, rank() + 1), as_matrices(right, rank() + 1, 1));
    return from_groups(unfolded(product, concatenated({rows, {right.shape().back()}})), product.ndim() - 3);
  }

  // The image of this size, with its channels last.
  Array spread_out(const Array& features, const Array& weights, const Shape& size) const {
    if (is_depthwise(weights)) {
      const Array terms = with_axes(channels_last(features, rank()), rank(), 1) * taps_of(weights);
      return fold(terms, terms.ndim() - 2 * rank() - 1, size);
    }
    const Array left = rows_of(features);
    const Array right = filters(weights);
    const Array product =
        matmul(as_matrices(left, rank() + 1, 1), matrix_transpose(as_matrices(right, rank() + 1, 1)));
    const Shape extents =
        concatenated({{items(features)}, spatial(features), spatial(weights), {channels(weights)}});
    const std::size_t first = product.ndim() - 3;
    return from_groups(fold(unfolded(product, extents), first + 2, size), first);
  }

  // The same with no stride, as a convolution with the filters reversed, which stores no windows. It multiplies
  // them by padding too, so one that is not finite reaches further.
  Array correlate_back(const Array& features, const Array& weights, const Shape& size) const {
    Filtering back = *this;
    std::vector<Index> reversed{ellipsis};
    for (std::size_t axis = 0; axis < rank(); ++axis) {
      back.before[axis] = window(spatial(weights), axis).span() - 1 - before[axis];
      back.after[axis] = size[axis] - spatial(features)[axis] + before[axis];
      reversed.emplace_back(Slice{.step = -1});
    }
    const Shape front = leading(weights);
    const Shape groupwise{groups, items(weights) / groups, channels(weights)};
    const Array split = reshape(weights[reversed], concatenated({front, groupwise, spatial(weights)}));
    const Array turned =
        permute_dims(split, rotation(split.ndim(), front.size() + 1, front.size() + 2, front.size() + 3));
    return back.correlate(
        features, reshape(turned, concatenated({front, {groups * groupwise[2], groupwise[1]}, spatial(weights)})));
  }

  // The weights, as (..., taps..., channels of a group, out channels).
  Array filters_between(const Array& image, const Array& features, const Array& model) const {
    if (is_depthwise(model)) {
      const Array terms = windows_of(image, spatial(model)) * with_axes(channels_last(features, rank()), rank(), 1);
      return with_axes(summed(terms, rank() + 1, rank() + 1), 1, 1);
    }
    const Array left = as_matrices(patches(image, spatial(model)), rank() + 1, rank() + 1);
    const Array product = matmul(matrix_transpose(left), as_matrices(rows_of(features), rank() + 1, 1));
    return from_groups(unfolded(product, concatenated({spatial(model), {channels(model), items(model) / groups}})),
                       product.ndim() - 3);
  }

  // Adds the bias to a result whose channels are last, and gives it the memory order of the model.
  Array finish(Array result, const Array* bias, DType dtype, const Array& model) const {
    if (bias != nullptr) {
      const Shape shape =
          concatenated({without_last(bias->shape(), 1), Shape::filled(rank() + 1, 1), {bias->shape().back()}});
      result = result + reshape(widened_for(dtype, *bias), shape);
    }
    if (!has_channels_last(model, rank())) return astype(channels_first(result, rank()), dtype);
    return channels_first(is_own_whole(result) ? in_dtype(result, dtype) : astype(result, dtype), rank());
  }

  // ---- rules

  static Shape with_bias(std::string_view function, const Shape& front, const Array& bias, std::int64_t wanted) {
    const bool fits = bias.ndim() > 0 && may_equal(bias.shape().back(), wanted);
    const auto whole = fits ? try_broadcast(front, without_last(bias.shape(), 1)) : std::nullopt;
    if (!whole)
      fail<ValueError>("{}: a bias of shape {} does not suit {} out channels", function, describe(bias.shape()),
                       wanted);
    return *whole;
  }

  Array bias_gradient(const Array& cotangent) const {
    Dims axes{-2 - std::ssize(stride)};
    for (std::int64_t axis = -std::ssize(stride); axis < 0; ++axis) axes.push_back(axis);
    return sum(cotangent, axes);
  }

  // A bias with an axis of extent 1 for the batch and for each spatial axis.
  Array spread_bias(const Array& bias) const {
    std::vector<Index> index{ellipsis, newaxis, Slice{}};
    index.resize(3 + rank(), newaxis);
    return bias[index];
  }

  // `last` is how many axes of the third operand are not leading ones.
  Array batch_with(const Batched& batched, std::size_t last) const {
    const std::size_t front = batched.results[0].shape.size() - rank() - 2;
    std::vector<Held> lined_up{batched.aligned(0, front + rank() + 2), batched.aligned(1, front + rank() + 2)};
    if (batched.operands.size() > 2) lined_up.push_back(batched.aligned(2, front + last));
    const Array result = apply({batched.call.op, operands_of(lined_up)});
    const bool is_batch = result.ndim() > batched.results[0].shape.size();
    return is_batch
               ? result
               : result + zeros(prepended(batched.items.size, Shape::filled(result.ndim(), 1)), result.dtype());
  }

  // The third operand is a model, or else a bias.
  Derivative forward_with(const Step& step, const Derivatives& tangents, bool has_model) const {
    return sum_of_terms(step, tangents, [&](std::size_t i, const Derivative& tangent) -> Derivative {
      if (i == 2) return {spread_bias(tangent.value)};
      Arrays operands = part(step.arrays(), 0, has_model ? 3 : 2);
      operands[i] = tangent.value;
      return {apply({*step.op, operands_of(operands)})};
    });
  }
};

Array image_gradient(const Filtering& how, const Array& features, const Array& weights, const Array& model);
Array weights_gradient(const Filtering& how, const Array& image, const Array& features, const Array& model);

// The features of an image and weights, with a bias if there is a third operand.
struct Conv : Filtering {
  static constexpr std::string_view name = "conv";
  static constexpr Nature nature{.fewest = 2, .most = 3};

  Spec infer(const Call& call) const {
    const Array& image = call.array(0);
    const Array& weights = call.array(1);
    Shape front = check_operands(name, image, weights, weights);
    check_channels(name, image, weights, true);
    if (call.operands.size() > 2) front = with_bias(name, front, call.array(2), items(weights));
    return {
        concatenated({front, {items(image), items(weights)}, positions(name, spatial(image), spatial(weights))}),
        float_result(name, call.arrays())};
  }

  Array record(const Call& call) const {
    const DType dtype = infer_all(call)[0].dtype;
    const Array& image = call.array(0);
    const Array features = correlate(wide(dtype, image), widened_for(dtype, call.array(1)));
    return finish(features, call.operands.size() > 2 ? &call.array(2) : nullptr, dtype, image);
  }

  Array batch(const Batched& batched) const { return batch_with(batched, 1); }
  Derivative forward(const Step& step, const Derivatives& tangents) const {
    return forward_with(step, tangents, false);
  }

  // The pixels and the filters that only unused features read are left out, so that their NaNs are too.
  Derivative backward(const Step& step, std::size_t operand, const Derivative& cotangent) const {
    const Array& g = cotangent.value;
    const Array& image = step.array(0);
    const Array& weights = step.array(1);
    if (operand == 2) return {bias_gradient(g)};
    if (!cotangent.mask)
      return {operand == 0 ? image_gradient(*this, g, weights, image) : weights_gradient(*this, image, g, weights)};
    const Array mask = cotangent.full_mask();
    const Array used = astype(any(mask, -1 - std::ssize(stride), true), DType::float32);
    const Array taps = ones(concatenated({{1, 1}, spatial(weights)}), DType::float32);
    const Array pixels = image_gradient({*this, 1}, used, taps, image) > 0;
    std::vector<Index> as_filters(rank() + 2, newaxis);
    as_filters[0] = ellipsis;
    const Array used_filters = (bias_gradient(mask) > 0)[as_filters];
    if (operand == 0)
      return {where(pixels, image_gradient(*this, g, where(used_filters, weights, 0), image), 0), pixels};
    return {where(used_filters, weights_gradient(*this, where(pixels, image, 0), g, weights), 0), used_filters};
  }
};

// The image, from features and weights. `ConvTranspose` has a bias, and `ConvInput` an image that shows the size.
struct Transposed : Filtering {
  Shape check_transposed(std::string_view function, const Call& call) const {
    Shape front = check_operands(function, call.array(0), call.array(1), call.array(1));
    check_channels(function, call.array(0), call.array(1), false);
    if (channels(call.array(1)) > 1 << 30) fail<ValueError>("{}: the weights have too many channels", function);
    return front;
  }

  Array image_of(const Call& call, const Spec& result) const {
    return spread_out(wide(result.dtype, call.array(0)), widened_for(result.dtype, call.array(1)),
                      last_extents(result.shape, rank()));
  }

  Derivative backward(const Step& step, std::size_t operand, const Derivative& cotangent) const {
    if (operand == 2) return {bias_gradient(cotangent.value)};
    if (operand == 0) return {apply(Conv{*this}, {cotangent.value, step.array(1)})};
    return {weights_gradient(*this, cotangent.value, step.array(0), step.array(1))};
  }
};

struct ConvTranspose : Transposed {
  static constexpr std::string_view name = "conv_transpose";
  static constexpr Nature nature = Conv::nature;
  Dims output_padding = {};

  Fields fields() {
    Fields all = Filtering::fields();
    all.push_back({"output_padding", &output_padding, required});
    return all;
  }

  Spec infer(const Call& call) const {
    const Array& weights = call.array(1);
    Shape front = check_transposed(name, call);
    Shape size = spatial(call.array(0));
    for (std::size_t axis = 0; axis < rank(); ++axis) {
      if (output_padding.size() != rank() || output_padding[axis] < 0 || output_padding[axis] >= stride[axis])
        fail<ValueError>("{}: the output padding {} must be below the stride {}", name, describe(output_padding),
                         describe(stride));
      const __int128_t extent = __int128_t{size[axis] - 1} * stride[axis] + window(spatial(weights), axis).span() -
                                before[axis] - after[axis] + output_padding[axis];
      if (size[axis] == 0 || (size[axis] > 0 && (extent < 1 || extent > std::numeric_limits<std::int64_t>::max())))
        fail<ValueError>("{}: an input of shape {} would give an extent of {}", name,
                         describe(call.array(0).shape()), extent);
      size[axis] = size[axis] > 0 ? static_cast<std::int64_t>(extent) : unknown_extent;
    }
    if (call.operands.size() > 2) front = with_bias(name, front, call.array(2), channels(weights) * groups);
    return {concatenated({front, {items(call.array(0)), channels(weights) * groups}, size}),
            float_result(name, call.arrays())};
  }

  Array record(const Call& call) const {
    const Spec result = infer_all(call)[0];
    return finish(image_of(call, result), call.operands.size() > 2 ? &call.array(2) : nullptr, result.dtype,
                  call.array(0));
  }

  Array batch(const Batched& batched) const { return batch_with(batched, 1); }
  Derivative forward(const Step& step, const Derivatives& tangents) const {
    return forward_with(step, tangents, false);
  }
};

// An op whose third operand gives only the size and the memory order of the result.
template <class Base>
struct Modelled : Base {
  static constexpr Nature nature{.fewest = 3, .most = 3};

  static bool depends_on(const Call& /*call*/, std::size_t operand) { return operand < 2; }
  Array batch(const Batched& batched) const { return this->batch_with(batched, 0); }
  Derivative forward(const Step& step, const Derivatives& tangents) const {
    return this->forward_with(step, tangents, true);
  }
};

struct ConvInput : Modelled<Transposed> {
  static constexpr std::string_view name = "conv_input";

  Spec infer(const Call& call) const {
    const Shape front = check_transposed(name, call);
    const Array& model = call.array(2);
    check_fit(name, model, call.array(0), spatial(call.array(1)));
    return {concatenated({front, {items(call.array(0)), channels(call.array(1)) * groups}, spatial(model)}),
            float_result(name, part(call.arrays(), 0, 2))};
  }

  Array record(const Call& call) const {
    const Spec result = infer_all(call)[0];
    const Array& weights = call.array(1);
    bool goes_back = count(result.shape) > 0 && channels(weights) > 1;
    for (std::size_t axis = 0; axis < rank(); ++axis)
      goes_back &= stride[axis] == 1 && std::max(before[axis], after[axis]) < window(spatial(weights), axis).span();
    const Array image = goes_back
                            ? correlate_back(wide(result.dtype, call.array(0)), widened_for(result.dtype, weights),
                                             last_extents(result.shape, rank()))
                            : image_of(call, result);
    return finish(image, nullptr, result.dtype, call.array(2));
  }
};

// The weights, from an image and features.
struct ConvWeights : Modelled<Filtering> {
  static constexpr std::string_view name = "conv_weight";

  Spec infer(const Call& call) const {
    const Array& model = call.array(2);
    const Shape front = check_operands(name, call.array(0), call.array(1), model);
    check_channels(name, call.array(0), model, true);
    check_channels(name, call.array(1), model, false);
    check_fit(name, call.array(0), call.array(1), spatial(model));
    return {concatenated({front, last_extents(model.shape(), rank() + 2)}),
            float_result(name, part(call.arrays(), 0, 2))};
  }

  Array record(const Call& call) const {
    const DType dtype = infer_all(call)[0].dtype;
    const Array& model = call.array(2);
    const Array turned =
        in_dtype(filters_between(wide(dtype, call.array(0)), wide(dtype, call.array(1)), model), dtype);
    const std::size_t first = turned.ndim() - rank() - 2;
    const Array weights = channels_first(
        permute_dims(turned, rotation(turned.ndim(), first, turned.ndim() - 1, turned.ndim())), rank());
    return is_contiguous(Handle::layout(model)) ? copy(weights) : weights;
  }

  Derivative backward(const Step& step, std::size_t operand, const Derivative& cotangent) const {
    if (operand == 0) return {image_gradient(*this, step.array(1), cotangent.value, step.array(0))};
    return {apply(Conv{*this}, {step.array(0), cotangent.value})};
  }
};

Array image_gradient(const Filtering& how, const Array& features, const Array& weights, const Array& model) {
  return apply(ConvInput{{{how}}}, {features, weights, model});
}

Array weights_gradient(const Filtering& how, const Array& image, const Array& features, const Array& model) {
  return apply(ConvWeights{{how}}, {image, features, model});
}

Filtering filtering_for(std::string_view function, const Array& input, const Array& weight,
                        const std::optional<Array>& bias, const nn::Sliding& sliding, std::int64_t groups) {
  if (weight.ndim() < 3 || weight.ndim() > 5)
    fail<ValueError>("{}: weights of shape {} need 3 to 5 axes", function, describe(weight.shape()));
  if (input.ndim() != weight.ndim() && input.ndim() != weight.ndim() - 1) {
    fail<ValueError>("{}: an input of shape {} needs as many axes as the weights of shape {}, or one fewer",
                     function, describe(input.shape()), describe(weight.shape()));
  }
  if (bias && bias->ndim() != 1)
    fail<ValueError>("{}: a bias of shape {} is no vector", function, describe(bias->shape()));
  return {Geometry::from(function, sliding, Dims::filled(weight.ndim() - 2, 1)), groups};
}

template <class Layer>
Array apply_layer(const Layer& layer, const Array& input, const Array& weight, const std::optional<Array>& bias) {
  if (input.ndim() < weight.ndim()) return apply_layer(layer, input[newaxis], weight, bias)[0];
  return bias ? apply(layer, {input, weight, *bias}) : apply(layer, {input, weight});
}

}  // namespace

Array nn::conv(const Array& input, const Array& weight, const std::optional<Array>& bias, const Sliding& sliding,
               std::int64_t groups) {
  return apply_layer(Conv{filtering_for("conv", input, weight, bias, sliding, groups)}, input, weight, bias);
}

// A whole stride of output padding is what one more position of zeros would give.
Array nn::conv_transpose(const Array& input, const Array& weight, const std::optional<Array>& bias,
                         const Sliding& sliding, const Dims& output_padding, std::int64_t groups) {
  constexpr std::string_view function = ConvTranspose::name;
  ConvTranspose op{{filtering_for(function, input, weight, bias, sliding, groups)}};
  op.check(function, op.spatial(weight));
  op.output_padding = for_each_axis(function, "output_padding", output_padding, op.rank());
  std::vector<Padding> more(input.ndim());
  for (std::size_t axis = 0; axis < op.rank(); ++axis) {
    std::int64_t& extra = op.output_padding[axis];
    if (extra < 0 || extra >= std::max(op.stride[axis], op.dilation[axis]))
      fail<ValueError>("{}: an output padding of {} must be below the stride or the dilation", function, extra);
    more[input.ndim() - op.rank() + axis].after = extra / op.stride[axis];
    extra %= op.stride[axis];
  }
  const bool is_longer = std::ranges::any_of(more, [](const Padding& ends) { return ends.after > 0; });
  return apply_layer(op, is_longer ? pad(input, more) : input, weight, bias);
}

}  // namespace fusible
