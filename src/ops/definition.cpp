#include "ops/definition.h"

#include "core/fail.h"
#include "fusible/elementwise.h"
#include "ops/gpu/library_ops.h"
#include "ops/host.h"
#include "ops/placement.h"
#include "ops/shape_rules.h"
#include "ops/transform.h"
#include "runtime/evaluate.h"
#include "runtime/profiler.h"

namespace fusible::detail {

const Definition* definition(Op op) {
  static const auto table = [] {
    std::array<const Definition*, op_count> rows{};
    for (const auto family :
         {concat_definitions(), gather_definitions(), scatter_definitions(), cumulative_definitions(),
          sorting_definitions(), linalg_definitions(), fft_definitions()}) {
      for (const Definition& row : family) rows[static_cast<std::size_t>(row.op)] = &row;
    }
    return rows;
  }();
  return table[static_cast<std::size_t>(op)];
}

Specs infer_all(const Call& call) {
  Specs results = definition(call.op)->infer(call);
  for (const Spec& result : results) check_spec(name(call.op), result);
  return results;
}

Arrays execute_all(const Call& call) {
  const Definition& op = *definition(call.op);
  const Specs results = infer_all(call);
  std::optional<EngineLock> lock;
  if (op.runs != Definition::Runs::provided) lock.emplace();
  const TransformScope none(nullptr);
  if (op.runs == Definition::Runs::lazily) {
    const std::optional<Device> home = common_home(call);
    Arrays made = op.execute(call, results);
    for (Array& result : made) result = fixed(std::move(result), home);
    return made;
  }
  return compute_at_once(call, results, [&](const Call& on_host) { return op.execute(on_host, results); });
}

Arrays compute_at_once(const Call& call, const Specs& results, const std::function<Arrays(const Call&)>& compute) {
  Arrays arrays;
  if (DryRun::is_active()) {  // arrays have no memory there
    for (const Operand& operand : call.operands) evaluate(Handle::node(*operand.array()));
    DryRun::note(fmt::format("{}: runs at once\n", name(call.op)));
    for (const Spec& result : results) arrays.push_back(Handle::make(Node::data({}, result.dtype, result.shape)));
    return arrays;
  }
  const auto run = [&] {
    std::optional<Arrays> on_gpu = try_on_gpu(call, results);
    return on_gpu ? *std::move(on_gpu) : through_host(call, compute);
  };
  if (!is_profiling) return run();
  const Stopwatch stopwatch;
  arrays = run();
  std::int64_t bytes = 0;
  for (const Operand& operand : call.operands)
    bytes += operand.array()->size() * itemsize(operand.array()->dtype());
  for (const Array& result : arrays) bytes += result.size() * itemsize(result.dtype());
  const EngineLock lock;
  stopwatch.report_library_call(name(call.op), bytes);
  return arrays;
}

Arrays apply_all(Op op, const Arrays& operands, const Options& options) {
  Arrays results = dispatch_all({op, std::vector<Operand>(operands.begin(), operands.end()), {.options = options}});
  for (Array& result : results) result = Handle::result(std::move(result));
  return results;
}

}  // namespace fusible::detail
