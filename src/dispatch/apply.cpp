#include "dispatch/apply.h"

#include "core/fail.h"
#include "dispatch/aliasing.h"
#include "dispatch/library.h"
#include "dispatch/placement.h"
#include "dispatch/rules.h"
#include "dispatch/shape_rules.h"
#include "fusible/creation.h"

namespace fusible::detail {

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
  const NothingSmall recorded;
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
  return each_of(operands, [&](const Operand& operand) { return *operand.array(); });
}

void Operation::lacks(std::string_view what) const { internal_error(fmt::format("{} has no {}", name(), what)); }

Array transformed_as_usual(const Call& call) { return call.op.is_view() ? view_transformed(call) : dispatch(call); }

}  // namespace fusible::detail
