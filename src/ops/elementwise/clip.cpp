#include "ops/elementwise/map.h"
#include "runtime/cell.h"

namespace fusible {

using namespace detail;

namespace {

// One bound of `clip`. `inward` is maximum for the lower bound and minimum for the upper one.
Array clip_side(const Array& x, const Operand& bound, Op inward) {
  const DType dtype = x.dtype();
  const DType own = bound.array() != nullptr ? bound.array()->dtype() : default_dtype(bound.scalar());
  if (is_complex(own) || (is_float(own) && !is_float(dtype)) || (is_integer(own) && dtype == DType::boolean)) {
    fail<TypeError>("clip: the result is {} like x, which cannot hold a {} bound; cast x first", name(dtype),
                    name(own));
  }
  if (bound.array() == nullptr && range_side(bound.scalar(), dtype) == (inward == Op::maximum ? -1 : 1))
    return copy(x);
  if (bound.array() == nullptr || !is_integer(dtype) || promote_types(dtype, own) == dtype) {
    return record_map("clip", Formula::map(inward, dtype), dtype, std::array<Operand, 2>{x, bound});
  }
  // A bound from a wider type is compared by its true value, and saturates if it must become the result.
  const Array& wide = *bound.array();
  const Array held =
      where(wide < lowest(dtype), lowest(dtype), where(wide > highest(dtype), highest(dtype), astype(wide, dtype)));
  return elementwise(inward, std::array<Operand, 2>{x, held});
}

// Its operands are x and then the bounds that it has.
struct Clip {
  static constexpr std::string_view name = "clip";
  static constexpr Nature nature{.most = 3, .first_scalar = 1, .broadcasts = true};
  bool upper = false;  // whether the only bound is the upper one

  Fields fields() { return {{"upper", &upper}}; }

  void check_text(const Call& call) const {
    if (upper && call.operands.size() != 2) fail<ValueError>("clip takes upper=true only with one bound");
  }

  static Spec infer(const Call& call) { return {broadcast_shapes(name, call.operands), dtype_by_trial(call)}; }

  Array record(const Call& call) const {
    Array x = call.array(0);
    if (is_complex(x.dtype())) fail<TypeError>("clip: got {}, but it needs real numbers", fusible::name(x.dtype()));
    check_shape("clip", broadcast_shapes("clip", call.operands), x.dtype());
    if (call.operands.size() == 1) x = copy(x);
    for (std::size_t i = 1; i < call.operands.size(); ++i) {
      x = clip_side(x, call.operands[i], i == 1 && !upper ? Op::maximum : Op::minimum);
    }
    return Handle::result(std::move(x));
  }

  static Array batch(const Batched& batched) { return batched.pointwise(); }

  Array partial(const Step& step, std::size_t operand, const Array& given) const {
    const Arrays x = as_in_result(step);
    Array v = projected(given, step.results[0].dtype());
    if (x.size() == 1) return v;
    if (x.size() == 2) return (upper ? share_of_minimum : share_of_maximum)(x[operand], x[1 - operand], v);
    const Array raised = maximum(x[0], x[1]);
    if (operand == 2) return share_of_minimum(x[2], raised, v);
    return share_of_maximum(x[operand], x[1 - operand], share_of_minimum(raised, x[2], v));
  }

  Derivative forward(const Step& step, const Derivatives& tangents) const {
    return sum_of_terms(step, tangents, [&](std::size_t i, const Derivative& tangent) -> Derivative {
      const Array value = partial(step, i, tangent.value);
      if (!tangent.mask) return {value};
      return {value, *tangent.mask & (partial(step, i, ones({}, value.dtype())) != 0)};
    });
  }

  Derivative backward(const Step& step, std::size_t operand, const Derivative& cotangent) const {
    const Array value = partial(step, operand, cotangent.value);
    return {cotangent.mask ? where(*cotangent.mask, value, 0) : value, cotangent.mask, cotangent.is_brief};
  }
};

}  // namespace

Array clip(const Array& x, const std::optional<Operand>& min, const std::optional<Operand>& max) {
  std::vector<Operand> operands{x};
  if (min) operands.push_back(*min);
  if (max) operands.push_back(*max);
  return apply({Described(Clip{.upper = max && !min}), operands});
}

Array Array::clip(const std::optional<Operand>& min, const std::optional<Operand>& max) const {
  return fusible::clip(*this, min, max);
}

}  // namespace fusible
