#include "ops/apply.h"

#include "graph/op_table.h"
#include "ops/aliasing.h"
#include "ops/definition.h"
#include "ops/placement.h"
#include "ops/shortcuts.h"
#include "ops/transform.h"

namespace fusible::detail {
namespace {

struct OtherOp {
  std::string_view name;
  Array (*execute)(const Call&);
};

Array execute_stop_gradient(const Call& call) { return snapshot(call.array(0)); }

// The ops after the elementwise ones, in the order of `Op`. Control flow is executed by src/program.
constexpr auto other_ops = std::to_array<OtherOp>({
    {"clip", execute_clip},
    {"astype", execute_astype},
    {"stop_gradient", execute_stop_gradient},
    {"matmul", execute_product},
    {"sum", execute_reduction},
    {"prod", execute_reduction},
    {"mean", execute_reduction},
    {"var", execute_reduction},
    {"std", execute_reduction},
    {"min", execute_reduction},
    {"max", execute_reduction},
    {"argmin", execute_reduction},
    {"argmax", execute_reduction},
    {"all", execute_reduction},
    {"any", execute_reduction},
    {"index", execute_index},
    {"reshape", execute_view},
    {"permute_dims", execute_view},
    {"broadcast_to", execute_view},
    {"constant", execute_creation},
    {"full", execute_creation},
    {"full_like", execute_creation},
    {"arange", execute_creation},
    {"linspace", execute_creation},
    {"eye", execute_creation},
    {"cond", nullptr},
    {"while_loop", nullptr},
    {"scan", nullptr},
    {"custom_vjp", nullptr},
    {"update", execute_update},
    {"assign", execute_assign},
});
static_assert(elementwise_ops.size() + other_ops.size() == static_cast<std::size_t>(Op::assign) + 1);

const OtherOp& other(Op op) { return other_ops[static_cast<std::size_t>(op) - elementwise_ops.size()]; }

Array execute_listed(const Call& call) {
  const EngineLock lock;
  const TransformScope none(nullptr);
  const std::optional<Device> home = common_home(call);
  Array result = is_elementwise(call.op) ? execute_elementwise(call) : other(call.op).execute(call);
  if (home && !Handle::node(result).home) result = with_home(std::move(result), home);
  return result;
}

}  // namespace

std::string_view name(Op op) {
  if (has_definition(op)) return definition(op) != nullptr ? definition(op)->name : "";
  return is_elementwise(op) ? info(op).name : other(op).name;
}

bool takes_scalar(Op op, std::size_t position) {
  if (op == Op::clip || op == Op::full_like || op == Op::update || op == Op::assign) return position > 0;
  return is_elementwise(op) || (op >= Op::full && op <= Op::eye);
}

Array execute(const Call& call) {
  if (has_definition(call.op)) return std::move(execute_all(call).front());
  return execute_listed(call);
}

Array apply(Op op, std::span<const Operand> operands, const Attributes& attributes) {
  const Call call{op, operands, attributes};
  bool is_ordinary = innermost_transform() == nullptr && !attributes.weak;
  bool is_single = is_elementwise(op);
  for (const Operand& operand : operands) {
    const Array* array = operand.array();
    is_ordinary &= array == nullptr || detail::is_ordinary(*array);
    is_single &= array == nullptr || array->ndim() == 0;
  }
  if (is_ordinary && is_single) {
    if (std::optional<Array> result = scalar_op(op, operands)) return *std::move(result);
  }
  if (is_ordinary) return execute(call);
  if (op == Op::assign) return assign_transformed(call);
  return is_view(op) ? view_transformed(call) : dispatch(call);
}

}  // namespace fusible::detail
