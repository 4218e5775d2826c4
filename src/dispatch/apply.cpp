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

// An op may use float64 on the way to its result, which a device with none imitates.
constinit thread_local int ops_under_way = 0;

template <class Run>
auto as_one_op(Run run) {
  const std::unique_ptr<int, void (*)(int*)> counted(&++ops_under_way, [](int* count) { --*count; });
  return run();
}

Array record_checked(const Call& call, Device home) {
  Array result = as_one_op([&] { return call.op.record(call); });
  if (ops_under_way == 0) check_dtype_on(call.op.name(), result.dtype(), home);
  return result;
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
  Array result = home && Backend::has_narrow_devices ? record_checked(call, *home) : call.op.record(call);
  if (home && !Handle::node(result).home) result = with_home(std::move(result), home);
  return result;
}

Arrays execute_all(const Call& call) {
  if (!call.op.nature.is_library) return {execute(call)};
  const Specs results = infer_all(call);
  const EngineLock lock;
  const TransformScope none(nullptr);
  if (!Backend::has_narrow_devices) return compute_at_once(call, results);
  const Device device = common_home(call).value_or(default_device());
  for (const Spec& result : results) {
    if (ops_under_way == 0) check_dtype_on(call.op.name(), result.dtype, device);
  }
  return as_one_op([&] { return compute_at_once(call, results); });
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
