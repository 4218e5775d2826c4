#include "backend/gpu/source/writer.h"

#include <fmt/format.h>

#include "backend/gpu/source/functions.h"
#include "backend/gpu/source/imitation.h"
#include "core/fail.h"

namespace fusible::detail::gpu {
namespace {

// Half of the range is left for the positions past the end that the last threads work out.
bool needs_wide_indices(const Pass& pass) {
  constexpr std::int64_t limit = 1 << 30;
  return count(pass.extents) >= limit || std::ranges::any_of(pass.accesses, [&](const Access& access) {
           const Span span = span_of({pass.extents, access.strides});
           return span.last - span.first >= limit;
         });
}

// One copy of a library function takes as long to compile as hundreds of instructions, so a source gets few.
bool inlines_calls(const Sweep& sweep, int& calls) {
  constexpr int most_copies = 4;
  calls += sweep.width * static_cast<int>(std::ranges::count(sweep.pass.body.instrs, Prim::call, &Instr::prim));
  return calls <= most_copies;
}

std::string bits_of(Type type, std::string_view value) {
  if (is_float(type)) return fmt::format("bits_of_{}({})", type_name(type), value);
  return fmt::format("({}){}", type_name(unsigned_type(type)), value);
}

std::string from_bits(Type type, std::string_view bits) {
  return is_float(type) ? fmt::format("{}_of({})", type_name(type), bits)
                        : fmt::format("({})({})", type_name(type), bits);
}

std::string_view infix(Prim prim) {
  switch (prim) {
    case Prim::add: return "+";
    case Prim::sub: return "-";
    case Prim::mul: return "*";
    case Prim::div: return "/";
    case Prim::bit_and: return "&";
    case Prim::bit_or: return "|";
    case Prim::bit_xor: return "^";
    case Prim::shl: return "<<";
    case Prim::shr: return ">>";
    case Prim::eq: return "==";
    case Prim::ne: return "!=";
    case Prim::lt: return "<";
    case Prim::le: return "<=";
    default: internal_error("not an operator");
  }
}

std::string widened(DType format, std::string_view element) {
  if (format == DType::float16) return fmt::format("from_half({})", element);
  return fmt::format("{}{}", element, format == DType::boolean ? " != 0" : "");
}

}  // namespace

Writer::Writer(const Sweep& sweep, const std::vector<Temporary>& temporaries, Draft& draft, int& calls)
    : draft(draft),
      sweep(sweep),
      pass(sweep.pass),
      is_wide_(needs_wide_indices(pass)),
      inlines_calls_(inlines_calls(sweep, calls)) {
  line("typedef {} I;", is_wide_ ? "i64" : "i32");
  line("const I block = BLOCK, thread = THREAD;");
  for (std::size_t stream = 0; stream < pass.accesses.size(); ++stream) declare_stream(stream, temporaries);
  for (const Instr& instr : pass.body.instrs) {
    if (instr.prim == Prim::load) loads.push_back(instr.immediate);
  }
}

void Writer::unrolled(int width) {
  line("#pragma unroll");
  line("for (int k = 0; k < {}; ++k) {{", width);
}

// Only two strides are written into the text: zero, and one along the last axis.
void Writer::declare_stream(std::size_t stream, const std::vector<Temporary>& temporaries) {
  const Access& access = pass.accesses[stream];
  const std::int64_t bytes = access.offset * itemsize(pass.body.streams[stream]);
  const auto declare = [&](const Argument& place) {
    const std::string name = fmt::format("s{}", stream);
    access.written ? draft.output(format(stream), name, place) : draft.input(format(stream), name, place);
  };
  addresses_.push_back(draft.next());
  shared_offsets_.emplace_back();
  if (access.place.kind == Place::Kind::position) {
    draft.number(fmt::format("s{}", stream), access.offset);
  } else if (access.place.kind == Place::Kind::buffer) {
    declare(in_buffer(access.place.id, bytes));
  } else if (const auto [is_shared, start] = temporaries[access.place.id]; !is_shared) {
    declare(in_scratch(start + bytes));
  } else {
    shared_offsets_.back() = start + bytes;
    line("LOCAL {0}* const s{1} = (LOCAL {0}*)((LOCAL u8*)block_memory + {2});", format(stream), stream,
         number(start + bytes));
    if (first_row_.empty()) first_row_ = "block * " + number(sweep.span / (count(sweep.kept()) / pass.extents[0]));
  }
  std::vector<std::string>& strides = strides_.emplace_back();
  for (const std::int64_t step : access.strides) {
    const bool is_unit = step == 1 && strides.size() + 1 == access.strides.size();
    strides.push_back(step == 0 ? "0" : is_unit ? "1" : number(step));
  }
}

std::string Writer::vector_flag(bool extents_allow) {
  const std::size_t flag = draft.next();
  bool allowed = extents_allow;
  for (std::size_t stream = 0; stream < pass.accesses.size(); ++stream) {
    const Access& access = pass.accesses[stream];
    if (access.strides.back() != 1 || access.place.kind == Place::Kind::position) continue;
    for (const std::int64_t step : std::span(access.strides).first(access.strides.size() - 1))
      allowed &= step % sweep.width == 0;
    const std::int64_t bytes = std::min<std::int64_t>(sweep.width * itemsize(pass.body.streams[stream]), 16);
    draft.add_alignment({flag, addresses_[stream], static_cast<std::uint64_t>(bytes)});
  }
  return draft.argument("i32", {.value = allowed ? 1 : 0});
}

// A division is a multiplication by a number that is worked out here (Granlund and Montgomery).
std::string Writer::coordinates(std::string_view index, const Shape& extents, std::size_t first_axis) {
  std::string text;
  std::string rest(index);
  for (std::size_t axis = extents.size() - 1; axis > 0; --axis) {
    const auto divisor = static_cast<std::uint64_t>(extents[axis]);
    const auto shift = static_cast<int>(std::bit_width(divisor - 1));
    const __uint128_t excess = (__uint128_t{1} << shift) - divisor;
    const auto multiplier = static_cast<std::int64_t>((excess << (is_wide_ ? 64 : 32)) / divisor + 1);
    const std::string_view type = is_wide_ ? "u64" : "u32";
    const std::string magic = draft.argument(type, {.value = multiplier});
    const std::string shifted = draft.argument("i32", {.value = shift});
    text += fmt::format("const I q{0} = (mul_high_{5}({1}, {2}) + {1}) >> {3}, c{0} = {1} - q{0} * {4}; ",
                        first_axis + axis, rest, magic, shifted, number(extents[axis]), type);
    rest = fmt::format("q{}", first_axis + axis);
  }
  return fmt::format("{}const I c{} = {};", text, first_axis, rest);
}

std::string Writer::offset(std::size_t stream, std::size_t end) const {
  std::vector<std::string> terms;
  for (std::size_t axis = 0; axis < end; ++axis) {
    const std::string& step = stride(stream, axis);
    const std::string coordinate =
        axis == 0 && shared_offsets_[stream] ? fmt::format("(c0 - {})", first_row_) : fmt::format("c{}", axis);
    if (step != "0") terms.push_back(step == "1" ? coordinate : fmt::format("{} * {}", coordinate, step));
  }
  return terms.empty() ? "0" : fmt::format("{}", fmt::join(terms, " + "));
}

std::string Writer::element(std::size_t stream, std::string_view offset) const {
  if (pass.accesses[stream].place.kind == Place::Kind::position)
    return fmt::format("({})(s{} + ({}))", format(stream), stream, offset);
  return fmt::format("s{}[{}]", stream, offset);
}

void Writer::body(const std::function<std::string(std::size_t stream)>& loaded) {
  for (std::size_t id = 0; id < pass.body.instrs.size(); ++id) {
    const Instr& instr = pass.body.instrs[id];
    const std::string_view type = type_name(instr.type);
    if (instr.prim == Prim::load) {
      line("const {} v{} = {};", type, id, widened(pass.body.streams[instr.immediate], loaded(instr.immediate)));
    } else if (instr.prim == Prim::call && is_complex_function(pass.body.functions[instr.immediate])) {
      line("const Complex z{} = {};", id, expression(instr));
      line("const {0} v{1} = ({0})z{1}.re;", type, id);
    } else {
      line("const {} v{} = {};", type, id, expression(instr));
    }
  }
}

std::string Writer::expression(const Instr& instr) {
  const std::string_view type = type_name(instr.type);
  std::vector<std::string> x;
  for (const ValueId arg : instr.args) {
    if (arg != no_value) x.push_back(fmt::format("v{}", arg));
  }
  const auto invoke = [&](std::string_view function) {
    return fmt::format("{}({})", function, fmt::join(x, ", "));
  };
  const auto math = [&](std::string_view function) { return invoke(define_function(draft, function, instr.type)); };
  using enum Prim;
  switch (instr.prim) {
    case constant:
      if (instr.type == Type::boolean) return instr.immediate != 0 ? "true" : "false";
      return from_bits(instr.type, fmt::format("{:#x}u", instr.immediate));
    case parameter:
      return draft.argument(instr.type == Type::boolean ? "i32" : type,
                            {.kind = Argument::Kind::scalar, .parameter = pass.parameters[instr.immediate]});
    case gather: return widened(pass.body.streams[instr.immediate], element(instr.immediate, x[0]));
    case mul_high: return invoke(is_wide(instr.type) ? "mul_high_u64" : "mul_high_u32");
    case mul_halves: return fmt::format("(u64)(u32){} * (u32){}", x[0], x[1]);
    case min: return fmt::format("{0} < {1} ? {0} : {1}", x[0], x[1]);
    case max: return fmt::format("{0} > {1} ? {0} : {1}", x[0], x[1]);
    case select: return fmt::format("{} ? {} : {}", x[0], x[1], x[2]);
    case convert: return fmt::format("({}){}", type, x[0]);
    case bitcast: return from_bits(instr.type, bits_of(pass.body.instrs[instr.args[0]].type, x[0]));
    case fma: return math("fma");
    case sqrt: return math("sqrt");
    case floor: return math("floor");
    case ceil: return math("ceil");
    case trunc: return math("trunc");
    case rint: return math("rint");
    case round_half: return fmt::format("from_half(to_half({}))", x[0]);
    case call: return invoke(callee(instr, x.size()));
    case second: return fmt::format("({})z{}.im", type, instr.args[0]);
    default: break;
  }
  const bool may_overflow = is_signed(instr.type) && instr.prim != shr;
  if (!may_overflow) return fmt::format("{} {} {}", x[0], infix(instr.prim), x[1]);
  return fmt::format("({})({} {} {})", type, bits_of(instr.type, x[0]), infix(instr.prim),
                     bits_of(instr.type, x[1]));
}

std::string Writer::callee(const Instr& call, std::size_t arity) {
  const std::string_view function = pass.body.functions[call.immediate];
  std::string name = define_function(draft, function, call.type);
  if (inlines_calls_ || is_complex_function(function) || is_imitation(function)) return name;
  const std::string_view type = type_name(call.type);
  const std::string operands = std::string("x, y, z, w").substr(0, 3 * arity - 2);
  std::string parameters;
  for (std::size_t i = 0; i < operands.size(); i += 3)
    parameters += fmt::format("{}{} {}", i > 0 ? ", " : "", type, operands[i]);
  draft.define(
      fmt::format("OUTLINE {0} call_{1}_{0}({2}) {{ return {1}({3}); }}\n", type, name, parameters, operands));
  return fmt::format("call_{}_{}", name, type);
}

std::string Writer::stored(const Store& store) const {
  if (pass.body.streams[store.stream] == DType::float16) return fmt::format("to_half(v{})", store.value);
  return fmt::format("({})v{}", format(store.stream), store.value);
}

}  // namespace fusible::detail::gpu
