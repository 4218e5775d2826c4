// vmap: each tracer holds the whole batch, with the mapped axis first.
#include "transforms/batch.h"

#include "transforms/control/ops.h"

namespace fusible {

using namespace detail;

namespace {

// Gives the absent items operands on which the op cannot raise or loop, unless it does so for a present one. They
// look up the first element of a table, and otherwise take a copy of a present item's operands.
void protect_absent(Batched& batched, const Array& present) {
  const std::size_t first = batched.call.op.nature.first_index;
  for (std::size_t i = first != unlimited ? first : 0; i < batched.operands.size(); ++i) {
    if (!batched.mapped[i] || batched.items.size == 0) continue;
    const Array& operand = batched.array(i);
    const Held spare = first != unlimited ? Held(Scalar(0))
                                          : Held(take(stop_gradient(operand), argmax(present), 0, Bounds::clamp));
    batched.operands[i] = for_items(present, operand, spare);
  }
}

class Batch final : public Transform {
 public:
  explicit Batch(Items items) : Transform(Kind::batch), items_(std::move(items)) {}

  Array item(const Array& batch, bool is_argument = false) {
    return wrap({Shape(std::span(batch.shape()).subspan(1)), batch.dtype()}, {nullptr, batch}, is_argument);
  }

  Arrays process(const Call& call) override {
    // Inferring reports a mistake with the shapes of items. A control op has been checked with its bodies.
    Batched batched{call, items_, call.op.is_control() ? Specs() : infer_all(call)};
    for (const Operand& operand : call.operands) {
      batched.operands.push_back(held_inside(operand));
      batched.mapped.push_back(own(operand) != nullptr);
    }
    if (items_.present && call.op.may_fail() && call.op.as<While>() == nullptr)
      protect_absent(batched, *items_.present);
    return each_of(call.op.batch(batched), [&](const Array& batch) { return item(batch); });
  }

 private:
  Items items_;
};

}  // namespace

Array detail::for_items(const Array& flags, const Array& yes, const Operand& no) {
  return where(with_rank(flags, yes.ndim() - 1), yes, no);
}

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
