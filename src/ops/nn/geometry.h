#pragma once

#include "core/layout.h"
#include "core/symbols.h"
#include "dispatch/op.h"
#include "fusible/nn.h"
#include "ops/view/windows.h"

// What convolution and pooling share: where their windows lie, and the order of their memory.
namespace fusible::detail {

/// The arguments that place windows on the last axes of an image. Each list has an entry for each of those axes.
struct Geometry {
  Dims stride = {};
  Dims before = {};
  Dims after = {};
  Dims dilation = {};

  static Geometry from(std::string_view function, const nn::Sliding& sliding, const Dims& usual_stride);

  Fields fields() {
    return {{"stride", &stride, required},
            {"before", &before, required},
            {"after", &after, required},
            {"dilation", &dilation, required}};
  }

  std::size_t rank() const { return stride.size(); }
  Window window(const Shape& kernel, std::size_t axis) const {
    return {kernel[axis], stride[axis], dilation[axis]};
  }
  void check(std::string_view function, const Shape& kernel) const;

  /// How many windows fit along each axis of an image.
  Shape positions(std::string_view function, const Shape& image, const Shape& kernel) const;

  // These take ordinary arrays, whose spatial axes begin at `first`.

  /// A view of the padded image, with the axes of the taps after those of the positions.
  Array windows(Array image, std::size_t first, const Shape& kernel, const Scalar& fill = 0) const;

  /// The reverse: for each element of an image, the sum of the taps that lie on it.
  Array fold(Array windows, std::size_t first, const Shape& image) const;
};

/// A number for each axis, from that or from one for all.
Dims for_each_axis(std::string_view function, std::string_view argument, const Dims& given, std::size_t rank);

inline Shape last_extents(const Shape& shape, std::size_t count) { return Shape(std::span(shape).last(count)); }
inline Shape without_last(const Shape& shape, std::size_t count) {
  return Shape(std::span(shape).first(shape.size() - count));
}
Shape concatenated(std::initializer_list<Shape> parts);

/// Whether the axis before the last `rank` is the one whose elements are adjacent.
bool has_channels_last(const Array& x, std::size_t rank);

/// Views with that axis moved to the end, and back.
Array channels_last(const Array& x, std::size_t rank);
Array channels_first(const Array& x, std::size_t rank);

/// The dtype of a layer's result. Throws TypeError unless that is a real float.
DType float_result(std::string_view function, const Arrays& operands);

/// `x` in the dtype in which such a result is computed.
Array widened_for(DType result, const Array& x);

}  // namespace fusible::detail
