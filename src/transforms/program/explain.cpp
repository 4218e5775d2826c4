// A program's fused plan, found by replaying it on arrays that have no memory.

#include "fusible/runtime.h"

#include "fusible/detail/elements.h"
#include "ops/create/constant.h"
#include "ops/index/assign.h"
#include "ops/view/views.h"
#include "runtime/evaluate.h"
#include "runtime/update.h"
#include "transforms/control/ops.h"

namespace fusible {

using namespace detail;

namespace {

constexpr std::int64_t default_size = 1000;

class Explainer {
 public:
  Explainer(Bindings bindings, bool ir) : bindings_(std::move(bindings)), dry_run_(ir) {}

  const std::string& text() const { return dry_run_.text; }

  void explain(const Code& code) {
    std::vector<std::optional<Array>> values(code.specs.size());
    for (const Id input : code.inputs) values[input] = placeholder(code.specs[input]);
    for (const Instruction& instruction : code.instructions) {
      if (needs_memory(code, instruction) && !stays_pending(instruction, values)) {
        explain_barrier(code, instruction, values);
      } else if (instruction.op->as<Constant>() != nullptr) {
        values[instruction.first] = placeholder(code.specs[instruction.first]);
      } else {
        step(code, instruction, values, bindings_);
      }
      for (const Id id : instruction.last_uses) values[id].reset();
    }
    Arrays results;
    for (const Id output : code.outputs) results.push_back(values[output].value());
    eval(results);
  }

 private:
  // Reading one element, writing and control flow all compute their operands first.
  static bool needs_memory(const Code& code, const Instruction& instruction) {
    if (instruction.op->is_control()) return true;
    const Spec& result = code.specs[instruction.first];
    return instruction.op->as<Update>() != nullptr ||
           (result.weak && instruction.op->nature.kind == Nature::Kind::pointwise) ||
           (instruction.op->as<Subscript>() != nullptr && result.shape.empty());
  }

  // As a large write does in a loop.
  static bool stays_pending(const Instruction& instruction, const std::vector<std::optional<Array>>& values) {
    const auto* update = instruction.op->as<Update>();
    const Id* value = update != nullptr ? std::get_if<Id>(&instruction.operands[1]) : nullptr;
    if (update == nullptr || (value != nullptr && values[*value].value().is_weak())) return false;
    const Array& base = values[std::get<Id>(instruction.operands[0])].value();
    if (base.size() <= most_small_elements) return false;
    const Layout part = indexed(Handle::layout(base), update->at);
    return count(part.shape) == base.size() || (is_own_whole(base) && may_postpone(Handle::node(base), part));
  }

  void explain_barrier(const Code& code, const Instruction& instruction,
                       std::vector<std::optional<Array>>& values) {
    Arrays operands;
    for (const auto& operand : instruction.operands) {
      const Id* id = std::get_if<Id>(&operand);
      if (id != nullptr && !values[*id].value().is_weak()) operands.push_back(values[*id].value());
    }
    eval(operands);
    if (instruction.op->as<Update>() != nullptr) dry_run_.text += "update: writes in place\n";
    const std::size_t shown = instruction.op->as<Custom>() != nullptr ? 1 : instruction.op->bodies().size();
    for (std::size_t body = 0; body < shown; ++body) {
      dry_run_.text += fmt::format("{}, body {}:\n", instruction.op->name(), body + 1);
      explain(*instruction.op->bodies()[body]);
    }
    if (shown > 0) dry_run_.text += fmt::format("end of {}\n", instruction.op->name());
    for (Id id = instruction.first; id < instruction.first + instruction.results; ++id) {
      const bool is_update = instruction.op->as<Update>() != nullptr;
      values[id] =
          placeholder(is_update ? values[std::get<Id>(instruction.operands[0])].value().spec() : code.specs[id]);
    }
  }

  Array placeholder(const Spec& spec) const {
    if (spec.weak) return from_scalar(decode(encode(7, spec.dtype, "explain").bytes.data(), spec.dtype));
    Shape shape = substitute(spec.shape, bindings_);
    std::ranges::replace(shape, unknown_extent, default_size);
    check_shape("explain", shape, spec.dtype);
    return Handle::make(Node::data({}, spec.dtype, shape));
  }

  Bindings bindings_;
  DryRun dry_run_;
};

}  // namespace

std::string Program::explain(const std::map<std::string, std::int64_t>& sizes, bool ir) const {
  Bindings bindings;
  std::string heading;
  for (const Spec& spec : argument_specs()) {
    for (const std::int64_t extent : spec.shape) {
      if (!is_symbol(extent) || bindings.contains(extent)) continue;
      const auto given = sizes.find(symbol_name(extent));
      bindings[extent] = given != sizes.end() ? given->second : default_size;
      heading += fmt::format("{} {} = {}", heading.empty() ? "with" : ",", symbol_name(extent), bindings[extent]);
    }
  }
  for (const auto& [symbol_text, size] : sizes) {
    if (!bindings.contains(symbol(symbol_text)))
      fail<ValueError>("explain: no argument has the extent '{}'", symbol_text);
    if (size < 0) fail<ValueError>("explain: the extent {} = {} is negative", symbol_text, size);
  }
  const EngineLock lock;
  const TransformScope none(nullptr);
  Explainer explainer(std::move(bindings), ir);
  explainer.explain(*code_);
  return heading.append(heading.empty() ? "" : "\n")
      .append(explainer.text().empty() ? "0 kernels\n" : explainer.text());
}

}  // namespace fusible
