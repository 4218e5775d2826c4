// Rewrites of Code. Each handles the bodies of control flow too, and keeps every value's number.
#include "transforms/program/passes.h"

#include "ops/create/constant.h"
#include "transforms/text/syntax.h"

namespace fusible {

using namespace detail;

namespace {

constexpr std::int64_t largest_new_constant = 64;  // a larger fold must not be larger than what it is made from

// The bodies of a control op, in a copy of it that the instruction then has.
Bodies& own_bodies(Instruction& instruction) {
  const std::shared_ptr<Operation> copy = instruction.op->clone();
  instruction.op = copy;
  return copy->bodies();
}

Code rewritten(Code code, void (*pass)(Code&)) {
  for (Instruction& instruction : code.instructions) {
    if (!instruction.op->is_control()) continue;
    for (auto& body : own_bodies(instruction)) body = std::make_shared<const Code>(rewritten(*body, pass));
  }
  pass(code);
  code.find_last_uses();
  return code;
}

std::vector<bool> find_used(const Code& code, bool skip_dead) {
  std::vector<bool> used(code.specs.size());
  for (const Id output : code.outputs) used[output] = true;
  for (auto instruction = code.instructions.rbegin(); instruction != code.instructions.rend(); ++instruction) {
    const auto first = used.begin() + instruction->first;
    if (skip_dead && std::count(first, first + instruction->results, true) == 0) continue;
    for (const auto& operand : instruction->operands) {
      if (const Id* id = std::get_if<Id>(&operand)) used[*id] = true;
    }
  }
  return used;
}

// A body that has lost its dead code may no longer need all that it captured.
void drop_unused_captures(Instruction& instruction) {
  if (!instruction.op->is_control()) return;
  std::size_t next = own_operands(instruction.op->bodies(), instruction.operands.size());
  auto operands = instruction.operands;
  operands.erase(operands.begin() + static_cast<std::ptrdiff_t>(next), operands.end());
  for (auto& body : own_bodies(instruction)) {
    const std::vector<bool> used = find_used(*body, false);
    Code trimmed = *body;
    trimmed.inputs.resize(body->arguments);
    for (const Id input : std::span(body->inputs).subspan(body->arguments)) {
      if (used[input]) {
        trimmed.inputs.push_back(input);
        operands.push_back(instruction.operands[next]);
      }
      next += 1;
    }
    body = std::make_shared<const Code>(std::move(trimmed));
  }
  instruction.operands = std::move(operands);
}

void drop_dead_code(Code& code) {
  std::ranges::for_each(code.instructions, drop_unused_captures);
  const std::vector<bool> used = find_used(code, true);
  std::erase_if(code.instructions, [&](const Instruction& instruction) {
    return std::count(used.begin() + instruction.first, used.begin() + instruction.first + instruction.results,
                      true) == 0;
  });
}

const Array* constant_of(const Instruction& instruction) {
  const auto* constant = instruction.op->as<Constant>();
  return constant != nullptr ? &constant->value.value() : nullptr;
}

// Two instructions are the same if their text is, which tells every bit of a scalar apart.
void merge_common(Code& code) {
  std::vector<Id> renamed(code.specs.size());
  for (Id id = 0; id < std::ssize(renamed); ++id) renamed[id] = id;
  std::unordered_map<std::string, Id> seen;
  std::vector<Instruction> kept;
  for (Instruction& instruction : code.instructions) {
    for (auto& operand : instruction.operands) {
      if (Id* id = std::get_if<Id>(&operand)) *id = renamed[*id];
    }
    const Array* constant = constant_of(instruction);
    const bool is_comparable =
        !instruction.op->is_control() &&
        (constant == nullptr || (!constant->is_traced() && constant->size() <= largest_new_constant &&
                                 is_contiguous(Handle::layout(*constant))));
    const Id first = is_comparable
                         ? seen.try_emplace(print_call(instruction, [](Id id) { return fmt::format("%{}", id); }),
                                            instruction.first)
                               .first->second
                         : instruction.first;
    if (first == instruction.first) {
      kept.push_back(std::move(instruction));
    } else {
      for (Id i = 0; i < instruction.results; ++i) renamed[instruction.first + i] = first + i;
    }
  }
  code.instructions = std::move(kept);
  for (Id& output : code.outputs) output = renamed[output];
}

// Views are followed but not replaced, since a constant's text has no strides and those decide a reduction's order.
void fold(Code& code) {
  const TransformScope none(nullptr);
  std::vector<std::optional<Array>> known(code.specs.size());
  for (Instruction& instruction : code.instructions) {
    if (instruction.op->is_control() || uses_symbol(*instruction.op)) continue;
    if (const Array* constant = constant_of(instruction)) {
      if (!constant->is_traced()) known[instruction.first] = *constant;
      continue;
    }
    bool is_known = true;
    std::int64_t room = largest_new_constant;
    for (const auto& operand : instruction.operands) {
      const Id* id = std::get_if<Id>(&operand);
      is_known &= id == nullptr || known[*id].has_value();
      if (id != nullptr && known[*id] && !is_broadcast(Handle::layout(*known[*id])))
        room = std::max(room, known[*id]->size());
    }
    if (!is_known || count(code.specs[instruction.first].shape) > room) continue;
    instruction.last_uses.clear();
    try {
      step(code, instruction, known, {});
    } catch (const InternalError&) {
      throw;
    } catch (const Error&) {
      continue;  // the error belongs to a run that gets here, and this may be a branch that none takes
    }
    if (instruction.op->is_view() || instruction.results > 1) continue;
    instruction = {any_op(Constant{known[instruction.first]}), {}, instruction.first, 1};
  }
}

}  // namespace

Code detail::without_dead_code(Code code) { return rewritten(std::move(code), drop_dead_code); }

std::vector<bool> detail::used_values(const Code& code) { return find_used(code, false); }

std::optional<Hoisted> detail::hoist_invariants(const Code& body) {
  std::vector<bool> is_invariant(body.specs.size());
  for (const Id input : std::span(body.inputs).subspan(body.arguments)) is_invariant[input] = true;
  bool saves_work = false;
  for (const Instruction& instruction : body.instructions) {
    const Nature::Kind kind = instruction.op->nature.kind;
    const bool computes = kind == Nature::Kind::pointwise || kind == Nature::Kind::reduction;
    if (!computes && kind != Nature::Kind::view && constant_of(instruction) == nullptr) continue;
    is_invariant[instruction.first] = std::ranges::all_of(instruction.operands, [&](const auto& operand) {
      return !std::holds_alternative<Id>(operand) || is_invariant[std::get<Id>(operand)];
    });
    saves_work |= computes && is_invariant[instruction.first];
  }
  if (!saves_work) return std::nullopt;

  Hoisted parts{body, body};
  const auto moves = [&](const Instruction& instruction) {
    return instruction.results == 1 && is_invariant[instruction.first];
  };
  std::erase_if(parts.once.instructions, std::not_fn(moves));
  std::erase_if(parts.each_turn.instructions, moves);
  parts.once.inputs.assign(body.inputs.begin() + static_cast<std::ptrdiff_t>(body.arguments), body.inputs.end());
  parts.once.arguments = 0;
  parts.once.outputs.clear();
  const std::vector<bool> used = find_used(parts.each_turn, false);
  for (const Instruction& instruction : parts.once.instructions) {
    if (!used[instruction.first]) continue;
    parts.once.outputs.push_back(instruction.first);
    parts.each_turn.inputs.push_back(instruction.first);
  }
  parts.once.find_last_uses();
  parts.each_turn.find_last_uses();
  return parts;
}

Program Program::eliminate_dead_code() const { return ProgramHandle::make(without_dead_code(*code_)); }
Program Program::eliminate_common_subexpressions() const {
  return ProgramHandle::make(rewritten(*code_, merge_common));
}
Program Program::fold_constants() const { return ProgramHandle::make(rewritten(*code_, fold)); }

}  // namespace fusible
