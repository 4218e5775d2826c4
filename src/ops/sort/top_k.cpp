#include "dispatch/library.h"
#include "dispatch/op.h"
#include "fusible/detail/numpy_rules.h"
#include "fusible/sorting.h"
#include "ops/view/along_axis.h"

namespace fusible {

using namespace detail;

namespace {

struct TopK {
  static constexpr std::string_view name = "top_k";
  static constexpr Nature nature{.only_moves = true};
  std::int64_t k = 0;
  std::int64_t axis = 0;
  bool smallest = false;

  Fields fields() { return {{"k", &k, required}, {"axis", &axis}, {"smallest", &smallest}}; }

  Specs infer(const Call& call) const {
    Shape shape = call.array(0).shape();
    const std::int64_t length = std::exchange(shape[axis_of(call, axis)], k);
    if (k < 0 || (length >= 0 && k > length))
      fail<ValueError>("top_k: cannot take {} elements along axis {} of shape {}", k, axis,
                       describe(call.array(0).shape()));
    return {{shape, call.array(0).dtype()}, {shape, DType::int64}};
  }

  Arrays compute(const Call& call, const Specs& results, Device device = {}) const {
    if (count(results[0].shape) == 0) return {uninitialized(results[0], device), uninitialized(results[1], device)};
    const Array x = pinned(call.array(0));
    const Array indices = writable_copy(partition(x, axis, !smallest, {0, k}, true)[slicing(axis, {.stop = k})],
                                        DType::int64, device);
    return {writable_copy(take_along_axis(x, indices, axis, Bounds::clamp), x.dtype(), device), indices};
  }

  Arrays on_device(const DeviceCall& call) const { return compute(call, call.results, call.device); }

  Sparse push(const Step& step, const Sparse& tangents) const {
    return {take_along_axis(tangents[0].value(), step.results[1], axis, Bounds::clamp), std::nullopt};
  }
};

}  // namespace

TopKResult top_k(const Array& x, std::int64_t k, std::int64_t axis, bool largest) {
  const Arrays results = apply_all(TopK{k, from_end("top_k", axis, x), !largest}, {x});
  return {results[0], results[1]};
}

}  // namespace fusible
