// The interpreter. It calls the same door as the direct code did, so it makes the same graph and finds the same
// plan.

#include "ops/create/constant.h"
#include "ops/elementwise/map.h"
#include "ops/index/assign.h"
#include "ops/index/index_arrays.h"
#include "ops/linalg/matmul.h"
#include "runtime/evaluate.h"
#include "runtime/profiler.h"
#include "transforms/control/control.h"

namespace fusible::detail {
namespace {

// An extent that was not a number when the code was traced was taken not to broadcast, and gradients rely on that.
void check_no_symbol_broadcasts(const Code& code, const Instruction& instruction, std::span<const Operand> operands,
                                const Array& result) {
  const Operation& op = *instruction.op;
  const auto* update = op.as<Update>();
  const bool is_product = op.as<Matmul>() != nullptr;
  for (std::size_t i = update != nullptr ? 1 : 0; op.nature.broadcasts && i < operands.size(); ++i) {
    const Id* id = std::get_if<Id>(&instruction.operands[i]);
    if (id == nullptr || is_fixed(code.specs[*id].shape)) continue;
    const Shape& traced = code.specs[*id].shape;
    const Shape& actual = operands[i].array()->shape();
    Shape whole = result.shape();
    if (update != nullptr) whole = indexed_shape(whole, update->at);
    if (is_product) whole = matmul_shapes(operands[0].array()->shape(), operands[1].array()->shape()).batch;
    const std::size_t axes = is_product ? std::max<std::size_t>(actual.size(), 2) - 2 : actual.size();
    for (std::size_t back = 1; back <= std::min(axes, whole.size()); ++back) {
      if (traced[axes - back] < 0 && !may_equal(actual[axes - back], whole[whole.size() - back])) {
        fail<ValueError>(
            "{}: an operand that was traced as {} has shape {}, and a symbolic extent never broadcasts to {}",
            op.name(), to_string(code.specs[*id]), describe(actual), describe(whole));
      }
    }
  }
}

// Whether nothing else can see the first operand, now or later. A write then changes it in place, and a copy takes
// it over, so that a loop of writes does not move all of it each time.
bool can_take_over(const Instruction& instruction, std::span<const Operand> operands) {
  const auto* cast = instruction.op->as<Astype>();
  const bool is_copy = cast != nullptr && !cast->dtype;
  if (!(is_copy || is_write(*instruction.op)) || innermost_transform() != nullptr) return false;
  if (DryRun::is_active() && landing_of(*instruction.op)) return false;  // it would need memory
  const Array& base = *operands[0].array();
  if (std::ranges::count(instruction.last_uses, std::get<Id>(instruction.operands[0])) == 0 || base.is_traced())
    return false;
  const EngineLock lock;
  return Handle::is_unaliased(base) && Handle::writable(base) && !Handle::node(base).buffer.borrowed() &&
         !Handle::node(base).is_shared() && is_contiguous(Handle::layout(base)) && !base.is_scalar() &&
         (!is_copy || is_own_whole(base));
}

void write_in_place(const Instruction& instruction, std::span<const Operand> operands) {
  const Call call{*instruction.op, operands};
  const auto* update = call.op.as<Update>();
  if (update == nullptr) return scatter_in_place(call);
  const Id* value = std::get_if<Id>(&instruction.operands[1]);
  const bool last_use = instruction.in_place && value != nullptr &&
                        std::ranges::count(instruction.last_uses, *value) > 0 &&
                        is_contiguous(Handle::layout(call.array(1)));
  assign(call.array(0), update->at, operands[1], last_use);
}

// Each body keeps a copy of its bindings. Giving it only those that it mentions keeps the time linear.
void add_mentioned(const Dims& extents, const Bindings& all, Bindings& mentioned) {
  for (const std::int64_t extent : extents) {
    if (const auto bound = all.find(extent); bound != all.end()) mentioned.insert(*bound);
    if (const auto formula = formula_of(extent)) add_mentioned({formula->left, formula->right}, all, mentioned);
  }
}

void add_mentioned(const Operation& op, const Bindings& all, Bindings& mentioned) {
  const auto add = [&](const Dims& extents) { add_mentioned(extents, all, mentioned); };
  if (op.extents() != nullptr) add(*op.extents());
  for (const auto& body : op.bodies()) {
    for (const Spec& spec : body->specs) add(spec.shape);
    for (const Instruction& instruction : body->instructions) add_mentioned(*instruction.op, all, mentioned);
  }
}

}  // namespace

bool has_constant_on_gpu(const Code& code) {
  return Backend::has_other_devices && std::ranges::any_of(code.instructions, [](const Instruction& instruction) {
           if (const auto* constant = instruction.op->as<Constant>())
             return !is_host(constant->value.value().device());
           return std::ranges::any_of(instruction.op->bodies(),
                                      [](const auto& body) { return has_constant_on_gpu(*body); });
         });
}

Shape substitute(Shape shape, const Bindings& bindings) {
  for (std::int64_t& extent : shape) {
    if (const auto bound = bindings.find(extent); bound != bindings.end()) {
      extent = bound->second;
    } else if (const std::optional<ExtentFormula> formula = formula_of(extent)) {
      const Shape sides = substitute({formula->left, formula->right}, bindings);
      extent = ExtentFormula{sides[0], formula->op, sides[1]}.extent();
    }
  }
  return shape;
}

void step(const Code& code, const Instruction& instruction, std::vector<std::optional<Array>>& values,
          const Bindings& bindings) {
  std::vector<Operand> operands;
  operands.reserve(instruction.operands.size());
  for (const auto& operand : instruction.operands) {
    const Id* id = std::get_if<Id>(&operand);
    operands.push_back(id != nullptr ? Operand(values[*id].value()) : Operand(std::get<Scalar>(operand)));
  }
  const SourceScope written_at(instruction.source);
  if (instruction.in_place || can_take_over(instruction, operands)) {
    if (is_write(*instruction.op)) write_in_place(instruction, operands);
    values[instruction.first] = *operands[0].array();
    if (!instruction.in_place) check_no_symbol_broadcasts(code, instruction, operands, *operands[0].array());
    return;
  }
  std::shared_ptr<Operation> bound;
  if (const Dims* extents = instruction.op->extents(); extents != nullptr && has_symbol(*extents)) {
    bound = instruction.op->clone();
    *bound->extents() = substitute(*extents, bindings);
  }
  const Call call{bound ? *bound : *instruction.op, operands};
  if (call.op.is_control()) {
    const bool has_many = bindings.size() > 16;
    Bindings mentioned;
    if (has_many) add_mentioned(*instruction.op, bindings, mentioned);
    std::ranges::move(run_control(call.op, call.arrays(), has_many ? mentioned : bindings),
                      values.begin() + instruction.first);
  } else if (call.op.nature.is_library) {
    std::ranges::move(apply_all(call), values.begin() + instruction.first);
  } else {
    check_no_symbol_broadcasts(code, instruction, operands, values[instruction.first].emplace(apply(call)));
  }
}

Arrays run(const Code& code, Arrays inputs, const Bindings& bindings) {
  const ProgramOnGpu place(inputs, has_constant_on_gpu(code));
  std::vector<std::optional<Array>> values(code.specs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) values[code.inputs[i]] = std::move(inputs[i]);
  for (const Instruction& instruction : code.instructions) {
    step(code, instruction, values, bindings);
    for (const Id id : instruction.last_uses) values[id].reset();
  }
  return each_of(code.outputs, [&](Id output) { return values[output].value(); });
}

}  // namespace fusible::detail
