#include "ops/view/windows.h"

#include "ops/view/along_axis.h"
#include "ops/view/slabs.h"
#include "ops/view/views.h"
#include "runtime/cell.h"

namespace fusible {

using namespace detail;

namespace {

constexpr std::int64_t most_shifted_terms = 16;

// `x` with these extents in place of so many axes.
Array regrouped(const Array& x, std::size_t axis, std::size_t axes, const Shape& extents) {
  Shape shape(std::span(x.shape()).first(axis));
  for (const std::int64_t extent : extents) shape.push_back(extent);
  for (const std::int64_t extent : std::span(x.shape()).subspan(axis + axes)) shape.push_back(extent);
  return reshape(x, shape);
}

// Element i is the sum over k of x[i - k * shift, k].
Array sum_of_shifts(const Array& x, std::size_t axis, std::int64_t shift) {
  const std::int64_t taps = x.shape()[axis + 1];
  const std::int64_t reach = (taps - 1) * shift;
  if (shift == 1 && taps > x.shape()[axis] && taps > most_shifted_terms)
    return sum_of_shifts(permute_dims(x, rotation(x.ndim(), axis, axis + 1, axis + 2)), axis, 1);
  if (taps <= most_shifted_terms) {
    Array total = resized(index_along(x, axis + 1, 0), axis, 0, reach);
    for (std::int64_t k = 1; k < taps; ++k)
      total = total + resized(index_along(x, axis + 1, k), axis, k * shift, reach - k * shift);
    return total;
  }
  const Array padded = resized(x, axis, reach, reach);
  Layout skewed = Handle::layout(padded);
  skewed.shape[axis] -= reach;
  skewed.offset += reach * skewed.strides[axis];
  skewed.strides[axis + 1] -= shift * skewed.strides[axis];
  return sum(Handle::view(padded, skewed, false), static_cast<std::int64_t>(axis) + 1, false, x.dtype());
}

// The reverse of one window of `windows`. Both of its axes are counted from the end, and the taps are the last.
struct OverlapAdd {
  static constexpr std::string_view name = "overlap_add";
  std::int64_t axis = 0;

  Fields fields() { return {{"axis", &axis, required}}; }

  Spec infer(const Call& call) const {
    const Array& x = call.array(0);
    const std::size_t along = axis_of(call, axis);
    if (axis == -1 || x.shape().back() < 0)
      fail<ValueError>("overlap_add: the last axis of {} must have a fixed number of taps", to_string(x.spec()));
    Shape shape(std::span(x.shape()).first(x.ndim() - 1));
    if (shape[along] == 0 && x.shape().back() == 0) fail<ValueError>("overlap_add: there are no windows");
    shape[along] = shape[along] >= 0 ? shape[along] + x.shape().back() - 1 : unknown_extent;
    return {shape, x.dtype()};
  }

  Array record(const Call& call) const {
    const Array& x = call.array(0);
    const Spec result = infer_all(call)[0];
    const std::size_t along = axis_of(call, axis);
    const Array wide = is_half(x.dtype()) ? astype(x, DType::float32) : x;
    return astype(overlap_add(wide, along, x.ndim() - 1, {x.shape().back()}, result.shape[along]), x.dtype());
  }

  static constexpr auto forward = View::forward;

  Derivative backward(const Step& step, std::size_t /*operand*/, const Derivative& cotangent) const {
    return moved(cotangent, [&](const Array& g) {
      return sliding_window_view(g, {step.array(0).shape().back()}, {axis + 1});
    });
  }
};

struct Windows : View {
  static constexpr std::string_view name = "windows";
  static constexpr Nature nature{.kind = Nature::Kind::view, .gives_scalar = false, .repeats = true};
  std::int64_t size = 0;
  std::int64_t axis = 0;

  Fields fields() { return {{"size", &size, required}, {"axis", &axis, required}}; }

  Layout layout(Layout base, const Shape& /*shape*/ = {}) const {
    const std::size_t along = normalize_axis("sliding_window_view", axis, base.shape);
    std::int64_t& extent = base.shape[along];
    if (size < 0 || (extent >= 0 && size > extent))
      fail<ValueError>("sliding_window_view: a window of {} does not fit axis {} of shape {}", size, along,
                       describe(base.shape));
    extent = extent >= 0 ? extent - size + 1 : unknown_extent;
    base.shape.push_back(size);
    base.strides.push_back(base.strides[along]);
    return base;
  }

  Spec infer(const Call& call) const {
    axis_of(call, axis);
    return {layout(Handle::layout(call.array(0))).shape, call.array(0).dtype()};
  }

  Array record(const Call& call) const {
    infer_all(call);
    return Handle::view(call.array(0), layout(Handle::layout(call.array(0))), false);
  }

  Derivative backward(const Step& /*step*/, std::size_t /*operand*/, const Derivative& cotangent) const {
    return moved(cotangent, [&](const Array& g) { return apply(OverlapAdd{axis - 1}, {g}); });
  }
};

}  // namespace

Array detail::resized(const Array& x, std::size_t axis, std::int64_t before, std::int64_t after,
                      const Scalar& value) {
  if (before > 0 || after > 0) {
    std::vector<Padding> padding(x.ndim());
    padding[axis] = {std::max<std::int64_t>(before, 0), std::max<std::int64_t>(after, 0), value, value};
    return resized(pad(x, padding), axis, std::min<std::int64_t>(before, 0), std::min<std::int64_t>(after, 0));
  }
  return before == 0 && after == 0 ? x : index_along(x, axis, Slice{-before, x.shape()[axis] + after});
}

// The taps of windows that are `stride` apart make groups of that many, which are windows that are one apart.
Array detail::overlap_add(const Array& x, std::size_t axis, std::size_t taps, const Window& window,
                          std::int64_t length) {
  Array parts = permute_dims(x, rotation(x.ndim(), axis + 1, taps, taps + 1));
  if (x.size() == 0) {
    Shape shape = reduced_shape(x.shape(), 1U << taps, false);
    shape[axis] = length;
    return zeros(shape, x.dtype());
  }
  if (window.stride == 1) {
    parts = sum_of_shifts(parts, axis, window.dilation);
  } else {
    if (window.dilation > 1) {
      parts = resized(regrouped(parts, axis + 1, 1, {window.taps, 1}), axis + 2, 0, window.dilation - 1);
      parts = regrouped(parts, axis + 1, 2, {-1});
    }
    const std::int64_t groups = ceil_div(window.span(), window.stride);
    parts = resized(parts, axis + 1, 0, groups * window.stride - parts.shape()[axis + 1]);
    parts = sum_of_shifts(regrouped(parts, axis + 1, 1, {groups, window.stride}), axis, 1);
    parts = regrouped(parts, axis, 2, {-1});
  }
  return resized(parts, axis, 0, length - parts.shape()[axis]);
}

Array sliding_window_view(const Array& x, const Dims& sizes, const Dims& axes) {
  if (sizes.size() != axes.size())
    fail<ValueError>("sliding_window_view: there are {} sizes for {} axes", sizes.size(), axes.size());
  if (axes.empty()) return broadcast_to(x, x.shape());
  Array view = x;
  for (std::size_t i = 0; i < axes.size(); ++i)
    view = apply(Windows{{}, sizes[i], from_end("sliding_window_view", axes[i], x) - static_cast<std::int64_t>(i)},
                 {view});
  return view;
}

}  // namespace fusible
