// The transform that records calls into Code.
#include <set>

#include "dispatch/aliasing.h"
#include "fusible/detail/sharing.h"
#include "ops/create/constant.h"
#include "runtime/profiler.h"
#include "transforms/program/code.h"

namespace fusible::detail {
namespace {

class Trace final : public Transform {
 public:
  explicit Trace(bool keep_values) : Transform(Kind::trace), keep_values_(keep_values) {
    if (const auto* around = static_cast<const Trace*>(innermost_transform(Kind::trace))) {
      keep_values_ &= around->keep_values_;
      may_not_run = around->may_not_run;
      around_ = around;
    }
  }

  Array add_argument(const Spec& spec, bool is_writable = false) {
    for (const std::int64_t extent : spec.shape) symbols_.insert(extent);
    staged_.code.inputs.push_back(add_value(spec));
    staged_.code.arguments += 1;
    Array argument = wrap(spec, {.transform = nullptr, .id = staged_.code.inputs.back()}, !is_writable);
    if (is_writable) callers_.insert(&Handle::cell(argument));
    return argument;
  }

  bool is_callers(const Cell& cell) const override { return callers_.contains(&cell); }

  // An operand in the same array is copied first. Otherwise the write would have to keep all the old version.
  void write_in_place(const Array& whole, const Call& call) override {
    std::vector<Held> held{call.array(0)};
    for (const Operand& operand : call.operands.subspan(1)) {
      const Array* array = operand.array();
      held.push_back(array == nullptr                        ? Held(operand.scalar())
                     : are_views_of_one_array(*array, whole) ? snapshot(array->copy())
                                                             : snapshot(*array));
    }
    renew(whole, {});
    held[0] = snapshot(call.array(0));
    const TransformScope scope(outer());
    const Array written = process({call.op, operands_of(held)})[0];
    staged_.code.instructions.back().in_place = true;
    renew(whole, id_of(written));
  }

  Arrays process(const Call& call) override {
    check_symbols(call);
    const Specs specs = infer_all(call);
    Instruction instruction{call.op.clone(), {}};
    for (const Operand& operand : call.operands) {
      if (operand.array() != nullptr) {
        instruction.operands.emplace_back(std::in_place_type<Id>, id_of(*operand.array()));
      } else {
        instruction.operands.emplace_back(operand.scalar());
      }
    }
    const Arrays values = compute_if_known(call);
    const Id first = add(std::move(instruction), specs);
    Arrays results;
    for (std::size_t i = 0; i < specs.size(); ++i) {
      results.push_back(wrap(
          specs[i],
          {nullptr, values.empty() ? std::nullopt : std::optional(values[i]), {}, first + static_cast<Id>(i)}));
    }
    return results;
  }

  Staged finish(const Arrays& results) {
    for (const Array& result : results) staged_.code.outputs.push_back(id_of(result));
    staged_.code.find_last_uses();
    constants_.clear();
    return std::move(staged_);
  }

 private:
  Id add_value(const Spec& spec) {
    staged_.code.specs.push_back(spec);
    return static_cast<Id>(staged_.code.specs.size() - 1);
  }

  Id add(Instruction instruction, const std::vector<Spec>& specs) {
    const Id first = instruction.first = static_cast<Id>(staged_.code.specs.size());
    instruction.results = static_cast<Id>(specs.size());
    for (const Spec& spec : specs) add_value(spec);
    if (is_profiling) {
      const EngineLock lock;
      instruction.source = current_source();
    }
    staged_.code.instructions.push_back(std::move(instruction));
    return first;
  }

  // Starts a new version of an argument. It depends on the write before it, so that no pass drops that.
  void renew(const Array& whole, std::optional<Id> write) {
    Cell& cell = Handle::cell(whole);
    Instruction instruction{any_op(Renew{}), {}};
    instruction.operands.emplace_back(std::in_place_type<Id>, cell.tracer->id);
    if (write) instruction.operands.emplace_back(std::in_place_type<Id>, *write);
    const Id id = add(std::move(instruction), {whole.spec()});
    cell.tracer = std::make_shared<const Tracer>(Tracer{.transform = shared_from_this(), .id = id});
    cell.version += 1;
  }

  bool knows(std::int64_t symbol) const {
    for (const Trace* trace = this; trace != nullptr; trace = trace->around_) {
      if (symbol >= 0 || trace->symbols_.contains(symbol)) return true;
    }
    const std::optional<ExtentFormula> formula = formula_of(symbol);
    return formula && knows(formula->left) && knows(formula->right);
  }

  void check_symbols(const Call& call) const {
    if (call.op.extents() == nullptr) return;
    for (const std::int64_t extent : *call.op.extents()) {
      if (is_symbol(extent) && !knows(extent))
        fail<ValueError>("{}: no argument has the extent '{}'", call.op.name(), symbol_name(extent));
    }
  }

  Arrays compute_if_known(const Call& call) const {
    if (!keep_values_ || call.op.is_control() || uses_symbol(call.op)) return {};
    std::vector<Held> known;
    for (const Operand& operand : call.operands) {
      const Array* array = operand.array();
      const Tracer* tracer = array != nullptr ? Handle::cell(*array).tracer.get() : nullptr;
      if (tracer != nullptr && (tracer->transform->kind() != Kind::trace || !tracer->inner)) return {};
      known.push_back(tracer != nullptr ? Held(*tracer->inner) : Held(operand));
    }
    const TransformScope none(nullptr);
    try {
      return apply_all({call.op, operands_of(known)});
    } catch (const Error&) {
      if (!may_not_run) throw;
    }
    return {};
  }

  // `x` is a snapshot. A traced value from outside becomes an input, and any other array a constant.
  Id id_of(const Array& x) {
    if (const Tracer* tracer = own(x)) return tracer->id;
    if (x.is_traced()) {
      const auto [entry, is_new] = captures_.try_emplace({Handle::cell(x).tracer.get(), x.is_weak()}, 0);
      if (is_new) {
        staged_.code.inputs.push_back(entry->second = add_value(x.spec()));
        staged_.captured.push_back(x);
      }
      return entry->second;
    }
    const Node* node = &Handle::node(x);  // the constant's handle keeps the node from changing
    for (auto [match, end] = constants_.equal_range(node); match != end; ++match) {
      const Array& other = match->second.first;
      if (Handle::layout(other) == Handle::layout(x) && other.is_weak() == x.is_weak()) return match->second.second;
    }
    const Id id = add({any_op(Constant{x}), {}}, {x.spec()});
    constants_.emplace(node, std::pair(x, id));
    return id;
  }

  bool keep_values_;
  const Trace* around_ = nullptr;
  Staged staged_;
  std::set<std::int64_t> symbols_;
  std::set<const Cell*> callers_;  // `stage_in_place` keeps them alive
  std::map<std::pair<const Tracer*, bool>, Id> captures_;
  std::multimap<const Node*, std::pair<Array, Id>> constants_;
};

}  // namespace

std::vector<Spec> Code::specs_of(std::span<const Id> ids) const {
  return each_of(ids, [&](Id id) { return specs[id]; });
}

void Code::find_last_uses() {
  std::vector<bool> needed(specs.size());
  for (const Id output : outputs) needed[output] = true;
  for (auto instruction = instructions.rbegin(); instruction != instructions.rend(); ++instruction) {
    instruction->last_uses.clear();
    const auto visit = [&](Id id) {
      if (!needed[id]) instruction->last_uses.push_back(id);
      needed[id] = true;
    };
    for (Id i = 0; i < instruction->results; ++i) visit(instruction->first + i);
    for (const auto& operand : instruction->operands) {
      if (const Id* id = std::get_if<Id>(&operand)) visit(*id);
    }
  }
}

Staged stage(const Function& f, const std::vector<Spec>& specs, bool keep_values) {
  const auto trace = std::make_shared<Trace>(keep_values);
  Arrays results;
  trace->run([&] {
    Arrays arguments;
    for (const Spec& spec : specs) arguments.push_back(trace->add_argument(spec));
    results = snapshot(f(arguments));
  });
  return trace->finish(results);
}

InPlace stage_in_place(const Function& f, const Arrays& models) {
  const auto trace = std::make_shared<Trace>(true);
  InPlace staged;
  Arrays outputs;
  trace->run([&] {
    const Arrays arguments = each_of(models, [&](const Array& model) {
      return Handle::with_flags(trace->add_argument(model.spec(), true), model);
    });
    const Arrays results = f(arguments);
    if (trace->has_refused) fail<TypeError>("it asks for the value of a traced array");
    std::set<const Cell*> returned;
    for (const Array& result : results) {
      const Cell& whole = Handle::cell(whole_of(result));
      const bool is_view = !result.is_scalar() && trace->is_callers(whole);
      const bool is_shared =
          !result.is_scalar() && (!returned.insert(&whole).second || whole.birth < trace->start());
      if (is_view ? &Handle::cell(strided_base(result)) != &whole : is_shared)
        fail<TypeError>("a result shares its memory with another array");
      staged.is_view.push_back(is_view);
    }
    outputs = snapshot(results);
    for (const Array& argument : arguments) {
      staged.viewed.push_back(returned.contains(&Handle::cell(argument)));
      staged.written.push_back(Handle::cell(argument).version > 0);
      if (staged.written.back()) outputs.push_back(snapshot(argument));
    }
  });
  Staged traced = trace->finish(outputs);
  if (!traced.captured.empty()) fail<TypeError>("it reads a value of another transform");
  staged.code = std::move(traced.code);
  return staged;
}

}  // namespace fusible::detail
