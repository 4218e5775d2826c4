#include "dispatch/apply.h"

#include "core/fail.h"
#include "dispatch/aliasing.h"
#include "dispatch/library.h"
#include "dispatch/placement.h"
#include "dispatch/rules.h"
#include "dispatch/shape_rules.h"
#include "fusible/creation.h"

namespace fusible::detail {
namespace {

[[noreturn]] void lacks(const Operation& op, std::string_view what) {
  internal_error(fmt::format("{} has no {}", op.name(), what));
}

}  // namespace

Array apply(const Call& call) {
  bool is_unseen = innermost_transform() == nullptr;
  for (const Operand& operand : call.operands)
    is_unseen &= operand.array() == nullptr || is_ordinary(*operand.array());
  return is_unseen ? execute(call) : call.op.transformed(call);
}

Arrays apply_all(const Call& call) { return call.op.nature.is_library ? dispatch_all(call) : Arrays{apply(call)}; }

Array execute(const Call& call) {
  const EngineLock lock;
  const TransformScope none(nullptr);
  const std::optional<Device> home = common_home(call);
  Array result = call.op.record(call);
  if (home && !Handle::node(result).home) result = with_home(std::move(result), home);
  return result;
}

Arrays execute_all(const Call& call) {
  if (!call.op.nature.is_library) return {execute(call)};
  const Specs results = infer_all(call);
  const EngineLock lock;
  const TransformScope none(nullptr);
  return compute_at_once(call, results);
}

Specs infer_all(const Call& call) {
  Specs results = call.op.infer(call);
  for (const Spec& result : results) check_spec(call.op.name(), result);
  return results;
}

DType dtype_by_trial(const Call& call, Shape (*model)(const Array&)) {
  const TransformScope none(nullptr);
  std::vector<Held> models;
  for (const Operand& operand : call.operands) {
    const Array* array = operand.array();
    if (array == nullptr) {
      models.emplace_back(operand.scalar());
    } else if (array->is_weak() && models.size() >= call.op.nature.first_scalar) {
      models.emplace_back(one_of(array->dtype()));
    } else {
      models.emplace_back(ones(model != nullptr ? model(*array) : Shape(), array->dtype()));
    }
  }
  return execute({call.op, operands_of(models)}).dtype();
}

Arrays Call::arrays() const {
  Arrays list;
  list.reserve(operands.size());
  for (const Operand& operand : operands) list.push_back(*operand.array());
  return list;
}

// ---- what an op does unless its struct says otherwise

Fields Operation::fields() { return {}; }
Dims* Operation::extents() { return nullptr; }
void Operation::check_text(const Call& /*call*/) const {}
bool Operation::may_fail() const { return false; }
Array Operation::record(const Call& /*call*/) const { lacks(*this, "graph"); }
Arrays Operation::compute(const Call& /*call*/, const Specs& /*results*/) const { lacks(*this, "routine"); }
std::optional<Arrays> Operation::on_device(const DeviceCall& /*call*/) const { return std::nullopt; }
Array Operation::transformed(const Call& call) const { return is_view() ? view_transformed(call) : dispatch(call); }
std::optional<Layout> Operation::layout(const Layout& /*base*/, const Shape& /*shape*/) const { return {}; }
Array Operation::put_back(const Array& /*operand*/, const Array& /*value*/) const { lacks(*this, "inverse"); }
bool Operation::depends_on(const Call& /*call*/, std::size_t /*operand*/) const { return true; }
Sparse Operation::push(const Step& /*step*/, const Sparse& /*tangents*/) const { lacks(*this, "derivative"); }

Bodies& Operation::bodies() {
  static constinit Bodies none;
  return none;
}

Arrays Operation::batch(const Batched& batched) const { return apply_all({*this, operands_of(batched.batches())}); }

Sparse Operation::pull(const Step& /*step*/, const Active& /*active*/, const Sparse& /*cotangents*/) const {
  lacks(*this, "rule for reverse mode");
}

std::optional<Array> Operation::reached(const Step& /*step*/, const Array& /*mask*/, bool /*backward*/) const {
  return std::nullopt;
}

Derivative Operation::forward(const Step& /*step*/, const Derivatives& /*tangents*/) const {
  lacks(*this, "rule for forward mode");
}

Derivative Operation::backward(const Step& /*step*/, std::size_t /*operand*/,
                               const Derivative& /*cotangent*/) const {
  lacks(*this, "rule for reverse mode");
}

}  // namespace fusible::detail
