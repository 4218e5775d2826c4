#include "ops/view/views.h"

#include "dispatch/aliasing.h"
#include "dispatch/elements.h"
#include "ops/index/assign.h"
#include "runtime/write.h"

namespace fusible {

using namespace detail;

namespace {

bool leaves_axes(std::span<const Index> index, std::size_t rank) {
  std::size_t taken = 0;
  for (const Index& part : index) {
    taken += std::holds_alternative<std::int64_t>(part) ? 1 : 0;
    rank += std::holds_alternative<NewAxis>(part) ? 1 : 0;
  }
  return rank > taken;
}

// A view of such an array needs no door, since it reads no node.
bool is_unseen(const Array& x) { return is_ordinary(x) && innermost_transform() == nullptr; }

Layout dense_like(const Layout& contiguous, const Shape& shape) {
  Layout layout = dense(shape);
  layout.offset = contiguous.offset;
  return layout;
}

// One that only moves each element.
struct Rearrangement : View {
  static Derivative backward(const Step& step, std::size_t /*operand*/, const Derivative& cotangent) {
    return moved(cotangent, [&](const Array& g) { return step.op->put_back(step.array(0), g); });
  }
};

struct Reshape : Rearrangement {
  static constexpr std::string_view name = "reshape";
  Dims shape = {};
  std::optional<bool> copy = {};

  Fields fields() { return {{"shape", &shape, required}, {"copy", &copy}}; }
  Dims* extents() { return &shape; }
  Spec infer(const Call& call) const {
    return {reshaped_shape(call.array(0).shape(), shape), call.array(0).dtype()};
  }

  Array record(const Call& call) const {
    const Array& x = call.array(0);
    const Shape whole = reshaped_shape(x.shape(), shape);
    check_shape(name, whole, x.dtype());
    const std::optional<Layout> view = layout(Handle::layout(x), whole);
    if (view && copy != true) return Handle::view(x, *view);
    if (copy == false) {
      fail<ValueError>("reshape: this view of shape {} cannot become {} without a copy", describe(x.shape()),
                       describe(shape));
    }
    return Handle::view(x.copy(), dense(whole));
  }

  // With a symbolic extent there are no strides to ask, so only a whole array is reshaped as a view.
  Array transformed(const Call& call) const {
    const ViewStep* step = Handle::step(call.array(0)).get();
    while (step != nullptr && step->op && step->op->as<Reshape>() != nullptr)
      step = Handle::step(step->parent).get();
    const bool is_symbolic = !is_fixed(call.array(0).shape()) || has_symbol(shape);
    return copy == true || (is_symbolic && step != nullptr) ? dispatch(call) : view_transformed(call);
  }

  static std::optional<Layout> layout(const Layout& base, const Shape& whole) {
    return is_contiguous(base) ? dense_like(base, whole) : compose(dense(whole), base);
  }
  static Array put_back(const Array& operand, const Array& value) { return reshape(value, operand.shape()); }
  static Array batch(const Batched& batched) { return reshape(batched.array(0), batched.result_shape()); }
};

struct PermuteDims : Rearrangement {
  static constexpr std::string_view name = "permute_dims";
  Dims axes = {};

  Fields fields() { return {{"axes", &axes, required}}; }
  Layout layout(const Layout& base, const Shape& /*shape*/ = {}) const {
    return permute(base, permutation(axes, base.shape));
  }
  Spec infer(const Call& call) const {
    return {layout(Handle::layout(call.array(0))).shape, call.array(0).dtype()};
  }
  Array record(const Call& call) const {
    return Handle::view(call.array(0), layout(Handle::layout(call.array(0))));
  }

  Array put_back(const Array& operand, const Array& value) const {
    return permute_dims(value, inverse(permutation(axes, operand.shape())));
  }

  Array batch(const Batched& batched) const {
    Dims all = prepended(-1, permutation(axes, batched.call.array(0).shape()));
    for (std::int64_t& axis : all) axis += 1;
    return permute_dims(batched.array(0), all);
  }
};

struct BroadcastTo : View {
  static constexpr std::string_view name = "broadcast_to";
  static constexpr Nature nature{
      .kind = Nature::Kind::view, .broadcasts = true, .gives_scalar = false, .repeats = true};
  Dims shape = {};

  Fields fields() { return {{"shape", &shape, required}}; }
  Dims* extents() { return &shape; }
  static Layout layout(const Layout& base, const Shape& whole) { return broadcast(base, whole); }

  Spec infer(const Call& call) const {
    check_shape(name, with_symbols_as_one(shape), DType::boolean);
    check_broadcasts_to(name, call.array(0).shape(), shape);
    return {shape, call.array(0).dtype()};
  }

  Array record(const Call& call) const {
    const Array& x = call.array(0);
    check_shape(name, shape, x.dtype());
    check_broadcasts_to(name, x.shape(), shape);
    return Handle::view(x, layout(Handle::layout(x), shape), false);
  }

  Array batch(const Batched& batched) const {
    return broadcast_to(with_rank(batched.array(0), shape.size()), batched.result_shape());
  }

  static constexpr auto backward = unchanged;
};

}  // namespace

Derivative View::forward(const Step& step, const Derivatives& tangents) {
  return moved(tangents[0].value(), [&](const Array& x) { return apply({*step.op, std::array<Operand, 1>{x}}); });
}

Spec Subscript::infer(const Call& call) const {
  return {indexed_shape(call.array(0).shape(), at), call.array(0).dtype()};
}

Array Subscript::record(const Call& call) const {
  const Array& x = call.array(0);
  Array view = Handle::view(x, [&] { return indexed(Handle::layout(x), at); });
  return view.ndim() > 0 || has_ellipsis(at) ? view : Handle::make_result(element_of(view));
}

Array Subscript::transformed(const Call& call) const {
  const bool is_view = has_ellipsis(at) || leaves_axes(at, call.array(0).ndim());
  return is_view ? view_transformed(call) : Handle::result(dispatch(call));
}

Layout Subscript::layout(const Layout& base, const Shape& /*shape*/) const { return indexed(base, at); }
Array Subscript::put_back(const Array& operand, const Array& value) const { return updated(operand, at, value); }
Array Subscript::batch(const Batched& batched) const { return batched.array(0)[for_each_item(at)]; }

Array Array::operator[](std::span<const Index> index) const {
  if (is_unseen(*this)) {
    if (leaves_axes(index, ndim())) return Handle::view(*this, [&] { return indexed(layout_, index); });
    if (std::optional<Array> element = get_element(*this, index)) return *std::move(element);
  }
  return apply(Subscript{{}, {index.begin(), index.end()}}, {*this});
}

Array reshape(const Array& x, const Shape& shape, std::optional<bool> copy) {
  if (copy == true || !is_unseen(x) || !is_contiguous(Handle::layout(x)))
    return apply(Reshape{{}, shape, copy}, {x});
  const Shape whole = reshaped_shape(x.shape(), shape);
  check_shape(Reshape::name, whole, x.dtype());
  return Handle::view(x, [&] { return dense_like(Handle::layout(x), whole); });
}

Array permute_dims(const Array& x, const Dims& axes) {
  if (!is_unseen(x)) return apply(PermuteDims{{}, axes}, {x});
  return Handle::view(x, [&] { return permute(Handle::layout(x), permutation(axes, x.shape())); });
}

Array matrix_transpose(const Array& x) {
  if (x.ndim() < 2)
    fail<ValueError>("matrix_transpose: an array of shape {} has fewer than 2 axes", describe(x.shape()));
  Dims axes = c_order(x.ndim());
  std::swap(axes[x.ndim() - 2], axes.back());
  return permute_dims(x, axes);
}

Array broadcast_to(const Array& x, const Shape& shape) { return apply(BroadcastTo{{}, shape}, {x}); }

Array Array::reshape(const Shape& shape) const { return fusible::reshape(*this, shape); }

}  // namespace fusible
