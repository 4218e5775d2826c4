#pragma once

#include <cmath>

#include "dispatch/dtype_rules.h"
#include "ops/reduce/cumulative.h"
#include "ops/view/along_axis.h"
#include "runtime/record.h"

// The graph can only sum, multiply and take minima and maxima. Every other reduction is built from those.
namespace fusible::detail {

inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

inline DType accumulator(DType dtype, Reduction reduction) {
  if (is_inexact(dtype)) return promote_types(dtype, DType::float32);
  if (reduction == Reduction::sum || reduction == Reduction::product) return total_dtype(dtype);
  return dtype == DType::uint64 ? dtype : promote_types(dtype, DType::int32);
}

/// One choice of axes over one shape. Results keep their reduced axes until `finish`.
class Reducer {
 public:
  Reducer(std::string_view function, const Shape& shape, const std::optional<Dims>& axes)
      : function_(function),
        shape_(shape),
        axes_(axis_mask(function, axes, shape)),
        kept_(reduced_shape(shape, axes_, true)) {
    for (std::size_t axis = 0; axis < shape.size(); ++axis) length_ *= reduces(axis) ? shape[axis] : 1;
  }

  Array finish(const Array& result, bool keepdims) const {
    return Handle::result(Handle::view(result, dense(reduced_shape(shape_, axes_, keepdims))));
  }

  // The order of the fold is fixed here, from the operand's shape and strides: the reduced axes go from the longest
  // stride to the shortest, with lanes unless there are enough results side by side in memory to fill vectors.
  Array fold(const Array& x, Reduction reduction, DType dtype) const {
    check_shape(function_, kept_, dtype);
    if (x.size() == 0) return full(kept_, reduction == Reduction::product ? 1 : 0, dtype);
    const Layout& layout = Handle::layout(x);
    const auto distance = [&](std::int64_t axis) {
      const bool moves = layout.strides[axis] != 0 && shape_[axis] > 1;
      return moves ? std::abs(layout.strides[axis]) : std::numeric_limits<std::int64_t>::max();
    };
    Dims slots;  // the reduced axes that have more than one element
    for (std::size_t axis = 0; axis < shape_.size(); ++axis) {
      if (reduces(axis) && shape_[axis] > 1) slots.push_back(static_cast<std::int64_t>(axis));
    }
    Dims sorted = slots;
    std::ranges::sort(sorted, {}, [&](std::int64_t axis) { return std::pair(-distance(axis), axis); });
    Dims order;
    std::int64_t side_by_side = 1;
    for (std::int64_t axis = 0, slot = 0; axis < std::ssize(shape_); ++axis) {
      order.push_back(slot < std::ssize(slots) && slots[slot] == axis ? sorted[slot++] : axis);
      if (!reduces(axis) && !sorted.empty() && distance(axis) < distance(sorted.back()))
        side_by_side *= shape_[axis];
    }
    const bool laned = length_ >= reduction_lanes && side_by_side < reduction_lanes / 2;
    const Formula formula{NodeKind::reduce, static_cast<std::uint8_t>(reduction), dtype, laned, axes_};
    return Handle::make(record_whole(formula, dtype, kept_, std::array{Handle::view(x, permute(layout, order))}));
  }

  Array total(const Array& x, Reduction reduction, std::optional<DType> wanted) const {
    const DType dtype = wanted.value_or(total_dtype(x.dtype()));
    check_cast(function_, x.dtype(), dtype);
    const Array terms = wanted ? in_dtype(x, dtype) : x;
    const DType wide = accumulator(dtype, reduction);
    const bool is_float_product = reduction == Reduction::product && is_inexact(dtype) && x.size() > 0;
    return in_dtype(is_float_product ? float_product(terms, wide) : fold(terms, reduction, wide), dtype);
  }

  // A tree would make NaN of 0 * 1 * 2 * ... * 999, one of whose branches overflows. So only a real product that
  // fits one block, which goes from left to right, is left to a fold.
  Array float_product(const Array& x, DType dtype) const {
    if (length_ == 1) return astype(x, dtype);
    if (!is_complex(dtype) && length_ <= reduction_steps) return fold(x, Reduction::product, dtype);
    // The reduced axes gather where the last of them is.
    const auto end = static_cast<std::size_t>(std::bit_width(axes_));
    Dims order;
    Shape grouped{1, length_, 1};
    for (const bool reduced : {false, true}) {
      for (std::size_t axis = 0; axis < shape_.size(); ++axis) {
        if ((reduces(axis) || axis >= end) == reduced) order.push_back(static_cast<std::int64_t>(axis));
      }
    }
    for (std::size_t axis = 0; axis < shape_.size(); ++axis) grouped[axis < end ? 0 : 2] *= kept_[axis];
    return reshape(product_in_order(reshape(in_dtype(permute_dims(x, order), dtype), grouped)), kept_);
  }

  // In the accumulator's dtype, so that a count is never narrowed to float16.
  Array mean(const Array& x) const {
    return fold(x, Reduction::sum, accumulator(average_dtype(x), Reduction::sum)) / length_;
  }

  // Two passes, because subtracting the mean first is what survives a large offset.
  Array variance(const Array& x, double correction) const {
    const Array deviation = x - mean(x);
    const Array squares =
        is_complex(x.dtype()) ? square(real(deviation)) + square(imag(deviation)) : square(deviation);
    const double freedom = static_cast<double>(length_) - correction;
    return fold(squares, Reduction::sum, squares.dtype()) / (freedom > 0 ? freedom : not_a_number);
  }

  Array extreme(const Array& x, Reduction reduction) const {
    if (length_ == 0)
      fail<ValueError>("{}: an array of shape {} has no elements along the reduced axes", function_,
                       describe(shape_));
    if (!is_complex(x.dtype())) return in_dtype(fold(x, reduction, accumulator(x.dtype(), reduction)), x.dtype());
    // The best real part, then the best imaginary part among the elements that have it.
    const double worst = reduction == Reduction::min ? INFINITY : -INFINITY;
    const Array re = extreme(where(isnan(x), not_a_number, real(x)), reduction);
    const Array im = extreme(where(real(x) == re, imag(x), where(isnan(re), re, worst)), reduction);
    return Handle::make(record_elementwise({NodeKind::make_complex, 0, re.dtype()}, x.dtype(), kept_,
                                           std::array{Input{&re}, Input{&im}}));
  }

  /// Of one axis, or of all in C order. It reads its operand from memory once.
  Array position_of_extreme(const Array& x, Reduction reduction) const;

  // Whether any element is true. With no elements the fold gives zero, which is false.
  Array any(const Array& truth) const { return fold(truth, Reduction::max, DType::int32) != 0; }

  static DType average_dtype(const Array& x) { return is_inexact(x.dtype()) ? x.dtype() : DType::float64; }

 private:
  bool reduces(std::size_t axis) const { return (axes_ >> axis & 1U) != 0; }

  Array positions(DType dtype) const;
  std::optional<Array> position_in_memory(const Array& x, Reduction reduction) const;
  Array position_by_keys(const Array& x, Reduction reduction) const;
  Array position_by_blocks(const Array& x, Reduction reduction) const;
  Array position_of(const Array& x, const Array& best) const;

  std::string_view function_;
  Shape shape_;
  std::uint32_t axes_;
  Shape kept_;
  std::int64_t length_ = 1;
};

}  // namespace fusible::detail
