// Making and calling Programs.
#include <set>

#include "core/bounded_cache.h"
#include "fusible/detail/sharing.h"
#include "fusible/runtime.h"
#include "ops/create/constant.h"
#include "transforms/control/control.h"
#include "transforms/text/limits.h"
#include "transforms/text/syntax.h"

namespace fusible {

using namespace detail;

namespace {

std::vector<std::string> usable_names(std::vector<std::string> names, std::size_t count) {
  names.resize(count);
  std::set<std::string> taken;
  for (std::size_t i = 0; i < count; ++i) {
    if (!is_identifier(names[i]) || names[i].size() > longest_word / 2) names[i] = fmt::format("arg{}", i);
    while (is_reserved(names[i]) || !taken.insert(names[i]).second) names[i] += '_';
  }
  return names;
}

// Values of outer transforms stay in the program as constants, which are good for as long as those run.
void embed_captures(Staged& staged) {
  Code& code = staged.code;
  std::vector<Instruction> constants;
  constants.reserve(staged.captured.size());
  for (std::size_t i = 0; i < staged.captured.size(); ++i) {
    constants.push_back({any_op(Constant{staged.captured[i]}), {}, code.inputs[code.arguments + i], 1});
  }
  code.instructions.insert(code.instructions.begin(), constants.begin(), constants.end());
  code.inputs.resize(code.arguments);
}

// The argument as the program takes it. Its extents bind the spec's symbols, or must agree with their bindings.
Array fitted(const Code& code, std::size_t position, const Array& given, Bindings& bindings) {
  const Spec& spec = code.specs[code.inputs[position]];
  const auto mismatch = [&](std::string_view detail) {
    return fmt::format("program: argument '{}' must be {}, but it is {}{}", code.names[position], to_string(spec),
                       to_string(given.spec()), detail);
  };
  const bool converts = given.is_weak() && (is_integer(given.dtype()) ? spec.dtype != DType::boolean
                                                                      : kind(spec.dtype) >= kind(given.dtype()));
  if (given.dtype() != spec.dtype && !converts) throw TypeError(mismatch(""));
  if (!may_equal(given.shape(), spec.shape)) throw ValueError(mismatch(""));
  for (std::size_t axis = 0; axis < spec.shape.size(); ++axis) {
    if (!is_symbol(spec.shape[axis])) continue;
    const std::int64_t bound = bindings.try_emplace(spec.shape[axis], given.shape()[axis]).first->second;
    if (!may_equal(bound, given.shape()[axis])) {
      throw ValueError(
          mismatch(fmt::format(", and {} is already {}", symbol_name(spec.shape[axis]), describe_extent(bound))));
    }
  }
  if (given.is_weak() && !given.is_traced() && is_integer(spec.dtype) && range_side(given.item(), spec.dtype) != 0)
    throw OverflowError(mismatch(fmt::format(" {}, which is out of bounds", describe(given.item()))));
  const bool is_as_traced = given.dtype() == spec.dtype && (spec.weak || !given.is_weak());
  return Handle::with_weak(is_as_traced ? given : full({}, given, spec.dtype), spec.weak);
}

}  // namespace

Array detail::owned(const Array& x) {
  if (x.is_weak()) return snapshot(x);
  const EngineLock lock;
  return !x.is_traced() && Handle::node(x).lent ? x.astype(x.dtype()) : released(x);
}

Program trace(const Function& f, const std::vector<Spec>& specs, const TraceOptions& options) {
  for (const Spec& spec : specs) {
    check_spec("trace", spec);
    const bool is_default = spec.dtype == DType::boolean || spec.dtype == DType::int64 ||
                            spec.dtype == DType::float64 || spec.dtype == DType::complex128;
    if (spec.weak && !(is_default && spec.shape.empty()))
      fail<TypeError>("trace: a weak spec must be a 0-d bool, int64, float64 or complex128");
  }
  Staged staged = stage(f, specs);
  embed_captures(staged);
  staged.code.names = usable_names(options.names, specs.size());
  staged.code.returns_tuple = staged.code.outputs.size() != 1 || (options.returns_tuple && options.returns_tuple());
  return ProgramHandle::make(std::move(staged.code));
}

Arrays Program::operator()(const Arrays& arguments) const {
  if (arguments.size() != code_->arguments) {
    fail<TypeError>("program: it takes {} arguments {}, but got {}", code_->arguments, describe(argument_specs()),
                    arguments.size());
  }
  const bool is_direct = innermost_transform() == nullptr;
  Bindings bindings;
  Arrays inputs;
  inputs.reserve(arguments.size());
  for (const Array& argument : arguments) {
    const Array value =
        fitted(*code_, inputs.size(), argument.is_traced() ? snapshot(argument) : argument, bindings);
    inputs.push_back(is_direct && !value.is_traced() ? lent(value) : value);
  }
  Arrays results = each_of(run(*code_, inputs, bindings), owned);
  for (Array& result : results) result = placed_like(std::move(result), inputs);
  if (is_direct) {
    Arrays pending = results;
    std::erase_if(pending, [](const Array& result) { return result.is_weak(); });
    eval(pending);
  }
  return results;
}

std::vector<std::string> Program::argument_names() const { return code_->names; }
std::vector<Spec> Program::argument_specs() const { return code_->specs_of(code_->inputs); }
std::vector<Spec> Program::result_specs() const { return code_->specs_of(code_->outputs); }
bool Program::returns_tuple() const { return code_->returns_tuple; }

bool Program::captures_traced() const {
  return std::ranges::any_of(code_->instructions, [](const Instruction& instruction) {
    const auto* constant = instruction.op->as<Constant>();
    return constant != nullptr && constant->value.value().is_traced();
  });
}

Function compile(Function f) {
  const auto programs = std::make_shared<BoundedCache<std::optional<Program>>>(128 << 10);
  return [f = std::move(f), programs](const Arrays& arguments) {
    const std::vector<Spec> specs = each_of(arguments, &Array::spec);
    std::optional<Program> program;
    std::shared_ptr<std::optional<Program>> cached;
    {
      const EngineLock lock;
      cached = programs->get(describe(specs), [] { return std::make_shared<std::optional<Program>>(); });
      program = *cached;
    }
    if (!program) {
      program = trace(f, specs).optimize();
      const EngineLock lock;
      if (!program->captures_traced()) *cached = program;
    }
    return (*program)(arguments);
  };
}

}  // namespace fusible
