// vmap: each tracer holds the whole batch, with the mapped axis first.
#include "autodiff/batch.h"

#include <algorithm>

#include "core/fail.h"
#include "fusible/creation.h"
#include "fusible/elementwise.h"
#include "fusible/matmul.h"
#include "ops/infer.h"
#include "ops/shape_rules.h"
#include "program/control.h"

namespace fusible {

using namespace detail;

namespace {

std::vector<Index> for_each_item(std::vector<Index> index) {
  index.insert(index.begin(), Slice{});
  return index;
}

// The rules for one call, whose operands have been replaced by what they hold.
struct Rules {
  const Call& call;
  std::int64_t size;
  std::vector<Held> operands = {};
  std::vector<bool> mapped = {};

  const Array& array(std::size_t i) const { return operands[i].array.value(); }
  Array batch(std::size_t i) const {
    return mapped[i] ? array(i) : broadcast_to(array(i), prepended(size, array(i).shape()));
  }
  Held aligned(std::size_t i, std::size_t rank) const {
    return mapped[i] ? with_rank(array(i), rank) : operands[i];
  }

  Array reduce(const Spec& result) const {
    const Shape& item = call.array(0).shape();
    Attributes attributes = call.attributes;
    if (!attributes.dims && (call.op == Op::argmin || call.op == Op::argmax)) {
      const Array flat = reshape(array(0), {size, is_fixed(item) ? count(item) : -1});
      return with_rank(apply(call.op, {flat}, {.dims = Dims{1}}), result.shape.size());
    }
    const std::uint32_t axes = axis_mask(name(call.op), attributes.dims, item);
    attributes.dims = Dims();
    for (std::size_t axis = 0; axis < item.size(); ++axis) {
      if ((axes >> axis & 1U) != 0) attributes.dims->push_back(static_cast<std::int64_t>(axis) + 1);
    }
    return apply(call.op, {array(0)}, attributes);
  }

  Array multiply_matrices() const {
    const bool left_is_vector = call.array(0).ndim() == 1;
    const bool right_is_vector = call.array(1).ndim() == 1;
    if (left_is_vector && !mapped[1] && call.array(1).ndim() <= 2) return matmul(array(0), array(1));
    if (right_is_vector && !mapped[0] && call.array(0).ndim() <= 2)
      return matmul(array(1), left_is_vector ? array(0) : matrix_transpose(array(0)));
    const std::size_t rank = std::max({call.array(0).ndim(), call.array(1).ndim(), std::size_t{2}});
    const Array a = left_is_vector ? array(0)[{ellipsis, newaxis, Slice{}}] : array(0);
    const Array b = right_is_vector ? array(1)[{ellipsis, newaxis}] : array(1);
    const Array product = matmul(mapped[0] ? with_rank(a, rank) : a, mapped[1] ? with_rank(b, rank) : b);
    return product[{ellipsis, left_is_vector ? Index(0) : Index(Slice{}),
                    right_is_vector ? Index(0) : Index(Slice{})}];
  }

  Array update() const {
    const Shape& shape = call.array(0).shape();
    const std::size_t rank = indexed({shape, Dims::filled(shape.size(), 0)}, call.attributes.index).shape.size();
    Held value = aligned(1, rank);
    while (value.array && value.array->ndim() > rank + (mapped[1] ? 1 : 0)) {
      value.array = mapped[1] ? (*value.array)[{Slice{}, 0}] : (*value.array)[{0, ellipsis}];
    }
    return updated(batch(0), for_each_item(call.attributes.index), value);
  }

  Array single() const {
    const Spec result = infer(call);
    const std::size_t rank = result.shape.size();
    if (is_reduction(call.op)) return reduce(result);
    switch (call.op) {
      case Op::matmul: return multiply_matrices();
      case Op::update: return update();
      case Op::index: return array(0)[for_each_item(call.attributes.index)];
      case Op::reshape: return reshape(array(0), prepended(size, result.shape));
      case Op::broadcast_to: return broadcast_to(with_rank(array(0), rank), prepended(size, result.shape));
      case Op::full: return full(prepended(size, result.shape), aligned(0, rank), result.dtype);
      case Op::full_like: return full_like(batch(0), aligned(1, rank), result.dtype);
      case Op::permute_dims: {
        Dims axes = prepended(-1, permutation(call.attributes.dims.value(), call.array(0).shape()));
        for (std::int64_t& axis : axes) axis += 1;
        return permute_dims(array(0), axes);
      }
      default: {
        std::vector<Held> lined_up;
        lined_up.reserve(operands.size());
        for (std::size_t i = 0; i < operands.size(); ++i) lined_up.push_back(aligned(i, rank));
        return apply_held(call.op, lined_up, call.attributes);
      }
    }
  }
};

class Batch final : public Transform {
 public:
  explicit Batch(Items items) : Transform(Kind::batch), items_(std::move(items)) {}

  Array item(const Array& batch, bool is_argument = false) {
    return wrap({Shape(std::span(batch.shape()).subspan(1)), batch.dtype()}, {nullptr, batch}, is_argument);
  }

  Arrays process(const Call& call) override {
    Rules rules{call, items_.size};
    for (const Operand& operand : call.operands) {
      rules.operands.push_back(held_inside(operand));
      rules.mapped.push_back(own(operand) != nullptr);
    }
    if (!is_control(call.op) && !has_definition(call.op)) return {item(rules.single())};
    Batched batched{call, items_.size, Step{call.op, {}, rules.operands}.arrays(), rules.mapped};
    protect_absent(batched, items_);
    return map_arrays(is_control(call.op) ? batch_control(batched, items_) : batch_all(batched),
                      [&](const Array& batch) { return item(batch); });
  }

 private:
  Items items_;
};

}  // namespace

Array detail::axis_to_front(const Array& x, std::size_t axis) {
  return axis == 0 ? x : permute_dims(x, rotation(x.ndim(), 0, axis, axis + 1));
}

Arrays detail::map_over(const Function& f, const Arrays& arguments, const std::vector<bool>& mapped,
                        const Items& items, std::vector<bool>* varies) {
  const auto batch = std::make_shared<Batch>(items);
  Arrays inputs = snapshot(arguments);
  Arrays results;
  std::vector<bool> is_batch;
  batch->run([&] {
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (mapped[i]) inputs[i] = batch->item(inputs[i], true);
    }
    for (const Array& result : snapshot(f(inputs))) {
      is_batch.push_back(batch->own(result) != nullptr);
      results.push_back(batch->held_inside(result).array.value());
    }
  });
  for (std::size_t i = 0; i < results.size(); ++i) {
    results[i] = is_batch[i] ? released(results[i])
                             : full(prepended(items.size, results[i].shape()), results[i], results[i].dtype());
  }
  if (varies != nullptr) *varies = std::move(is_batch);
  return results;
}

Arrays vmap(const Function& f, const Arrays& arguments, const std::vector<std::optional<std::int64_t>>& axes,
            std::vector<bool>* varies) {
  if (axes.size() != arguments.size())
    fail<ValueError>("vmap: {} arguments need as many axes, not {}", arguments.size(), axes.size());
  Arrays batches = arguments;
  std::vector<bool> mapped;
  std::optional<std::int64_t> size;
  for (std::size_t i = 0; i < batches.size(); ++i) {
    mapped.push_back(axes[i].has_value());
    if (!mapped[i]) continue;
    batches[i] = axis_to_front(batches[i], normalize_axis("vmap", axes[i].value(), batches[i].shape()));
    const std::int64_t extent = batches[i].shape()[0];
    if (size && !may_equal(*size, extent))
      fail<ValueError>("vmap: the mapped axes have different sizes, {} and {}", *size, extent);
    if (!size || *size < 0) size = extent;
  }
  if (!size) fail<ValueError>("vmap: at least one argument must have an axis to map over");
  return map_over(f, batches, mapped, {*size}, varies);
}

}  // namespace fusible
