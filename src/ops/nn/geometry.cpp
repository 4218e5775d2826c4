#include "ops/nn/geometry.h"

#include "ops/view/along_axis.h"
#include "runtime/cell.h"

namespace fusible::detail {

Dims for_each_axis(std::string_view function, std::string_view argument, const Dims& given, std::size_t rank) {
  if (given.size() == 1) return Dims::filled(rank, given[0]);
  if (given.size() != rank)
    fail<ValueError>("{}: {} has {} entries, but there are {} spatial axes", function, argument, given.size(),
                     rank);
  return given;
}

Geometry Geometry::from(std::string_view function, const nn::Sliding& sliding, const Dims& usual_stride) {
  const std::size_t rank = usual_stride.size();
  return {sliding.stride.empty() ? usual_stride : for_each_axis(function, "stride", sliding.stride, rank),
          for_each_axis(function, "padding", sliding.padding, rank),
          for_each_axis(function, "padding", sliding.padding_after.value_or(sliding.padding), rank),
          for_each_axis(function, "dilation", sliding.dilation, rank)};
}

// The bound keeps every product of two of them from overflowing.
void Geometry::check(std::string_view function, const Shape& kernel) const {
  constexpr std::int64_t most = 1 << 30;
  if (rank() < 1 || rank() > 3) fail<ValueError>("{}: it needs 1 to 3 spatial axes, and has {}", function, rank());
  const auto check_list = [&](std::string_view argument, const Dims& list, std::int64_t least) {
    if (list.size() != rank() || std::ranges::min(list) < least || std::ranges::max(list) > most) {
      fail<ValueError>("{}: the {} is {}, but it needs {} numbers from {} to {}", function, argument,
                       describe(list), rank(), least, most);
    }
  };
  check_list("kernel's size", kernel, 1);
  check_list("stride", stride, 1);
  check_list("padding", before, 0);
  check_list("padding", after, 0);
  check_list("dilation", dilation, 1);
}

Shape Geometry::positions(std::string_view function, const Shape& image, const Shape& kernel) const {
  Shape counts = image;
  for (std::size_t axis = 0; axis < rank(); ++axis) {
    const std::int64_t more = before[axis] + after[axis] - window(kernel, axis).span();
    if (image[axis] < 0) {
      if (stride[axis] != 1 || more != -1) counts[axis] = unknown_extent;
    } else if (std::int64_t room = 0; __builtin_add_overflow(image[axis], more, &room) || room < 0) {
      fail<ValueError>("{}: a kernel of {} with dilation {} does not fit in an input of {} and its padding",
                       function, describe(kernel), describe(dilation), describe(image));
    } else {
      counts[axis] = room / stride[axis] + 1;
    }
  }
  return counts;
}

Array Geometry::windows(Array image, std::size_t first, const Shape& kernel, const Scalar& fill) const {
  const Shape counts = positions("window", Shape(std::span(image.shape()).subspan(first, rank())), kernel);
  for (std::size_t axis = 0; axis < rank(); ++axis) {
    const std::int64_t used = (counts[axis] - 1) * stride[axis] + window(kernel, axis).span();
    image = resized(image, first + axis, before[axis], used - before[axis] - image.shape()[first + axis], fill);
  }
  Layout view = Handle::layout(image);
  for (std::size_t axis = 0; axis < rank(); ++axis) {
    const std::int64_t step = view.strides[first + axis];
    view.shape[first + axis] = counts[axis];
    view.strides[first + axis] = counts[axis] > 1 ? step * stride[axis] : step;
    view.shape.push_back(kernel[axis]);
    view.strides.push_back(kernel[axis] > 1 ? step * dilation[axis] : step);
  }
  check_shape("window", view.shape, image.dtype());
  return Handle::view(
      image, permute(view, rotation(view.shape.size(), first + rank(), image.ndim(), view.shape.size())), false);
}

Array Geometry::fold(Array windows, std::size_t first, const Shape& image) const {
  const Shape kernel(std::span(windows.shape()).subspan(first + rank(), rank()));
  for (std::size_t axis = rank(); axis-- > 0;) {
    windows =
        overlap_add(windows, first + axis, first + rank() + axis, window(kernel, axis), before[axis] + image[axis]);
    windows = resized(windows, first + axis, -before[axis], 0);
  }
  return windows;
}

Shape concatenated(std::initializer_list<Shape> parts) {
  Shape whole;
  for (const Shape& one : parts) std::ranges::copy(one, std::back_inserter(whole));
  return whole;
}

bool has_channels_last(const Array& x, std::size_t rank) {
  return x.ndim() > rank && Handle::layout(x).strides[x.ndim() - rank - 1] == 1 &&
         count(last_extents(x.shape(), rank)) > 1;
}

Array channels_last(const Array& x, std::size_t rank) {
  return permute_dims(x, rotation(x.ndim(), x.ndim() - rank - 1, x.ndim() - rank, x.ndim()));
}

Array channels_first(const Array& x, std::size_t rank) {
  return permute_dims(x, rotation(x.ndim(), x.ndim() - rank - 1, x.ndim() - 1, x.ndim()));
}

DType float_result(std::string_view function, const Arrays& operands) {
  DType dtype = DType::boolean;
  for (const Array& x : operands) dtype = promote_types(dtype, x.dtype());
  if (!is_float(dtype))
    fail<TypeError>("{}: it needs real floats, not {}; cast with astype", function, name(dtype));
  return dtype;
}

Array widened_for(DType result, const Array& x) { return projected(x, at_least_32_bits(result)); }

}  // namespace fusible::detail
