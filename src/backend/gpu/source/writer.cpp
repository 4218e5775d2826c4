#include "backend/gpu/source/writer.h"

#include <fmt/format.h>

#include "backend/gpu/source/prelude.h"
#include "core/fail.h"

namespace fusible::detail::gpu {
namespace {

std::string_view type_name(Type type) {
  constexpr auto names = std::to_array<std::string_view>({"bool", "i32", "u32", "i64", "u64", "f32", "f64"});
  return names[static_cast<std::size_t>(type)];
}

// Half of the range is left for the positions past the end that the last threads work out.
bool needs_wide_indices(const Pass& pass) {
  constexpr std::int64_t limit = 1 << 30;
  return count(pass.extents) >= limit || std::ranges::any_of(pass.accesses, [&](const Access& access) {
           const Span span = span_of({pass.extents, access.strides});
           return span.last - span.first >= limit;
         });
}

// One copy of a library function takes as long to compile as hundreds of instructions, so a source gets few.
bool inlines_calls(const Sweep& sweep, Preamble& preamble) {
  constexpr int most_copies = 4;
  preamble.calls +=
      sweep.width * static_cast<int>(std::ranges::count(sweep.pass.body.instrs, Prim::call, &Instr::prim));
  return preamble.calls <= most_copies;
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

std::string_view memory_type(DType format) {
  constexpr auto names = std::to_array<std::string_view>(
      {"u8", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "u16", "f32", "f64"});
  return names.at(static_cast<std::size_t>(format));
}

Writer::Writer(const Sweep& sweep, const std::vector<Temporary>& temporaries, Source& source, Preamble& preamble)
    : sweep(sweep),
      pass(sweep.pass),
      source_(source),
      preamble_(preamble),
      is_wide_(needs_wide_indices(pass)),
      inlines_calls_(inlines_calls(sweep, preamble)) {
  line("typedef {} I;", is_wide_ ? "i64" : "i32");
  line("const I block = blockIdx.x, thread = threadIdx.x;");
  for (std::size_t stream = 0; stream < pass.accesses.size(); ++stream) declare_stream(stream, temporaries);
  for (const Instr& instr : pass.body.instrs) {
    if (instr.prim == Prim::load) loads.push_back(instr.immediate);
  }
}

void Writer::add_line(std::string_view text) {
  if (text.starts_with('}')) depth_ -= 1;
  source_.text.append(2 * depth_, ' ').append(text).push_back('\n');
  if (text.ends_with('{')) depth_ += 1;
}

void Writer::unrolled(int width) {
  line("#pragma unroll");
  line("for (int k = 0; k < {}; ++k) {{", width);
}

std::string Writer::argument(std::string_view type, const Argument& argument) {
  const std::size_t position = source_.arguments.size();
  if (type == "I") type = is_wide_ ? "i64" : "i32";
  preamble_.members += fmt::format("  alignas(8) {} x{};\n", type, position);
  source_.arguments.push_back(argument);
  return fmt::format("a.x{}", position);
}

// Only two strides are written into the text: zero, and one along the last axis.
void Writer::declare_stream(std::size_t stream, const std::vector<Temporary>& temporaries) {
  const Access& access = pass.accesses[stream];
  const std::int64_t bytes = access.offset * itemsize(pass.body.streams[stream]);
  const std::string pointer = fmt::format("{}*", format(stream));
  addresses_.push_back(source_.arguments.size());
  shared_offsets_.emplace_back();
  if (access.place.kind == Place::Kind::position) {
    line("const i64 s{} = {};", stream, argument("i64", {.value = access.offset}));
  } else if (access.place.kind == Place::Kind::buffer) {
    line("{} const s{} = {};", pointer, stream,
         argument(pointer, {Argument::Kind::buffer, bytes, access.place.id}));
  } else if (const auto [is_shared, start] = temporaries[access.place.id]; !is_shared) {
    line("{} const s{} = {};", pointer, stream, argument(pointer, {Argument::Kind::scratch, start + bytes}));
  } else {
    shared_offsets_.back() = start + bytes;
    line("{0} const s{1} = ({0})(block_memory + {2});", pointer, stream, number(start + bytes));
    if (first_row_.empty()) first_row_ = "block * " + number(sweep.span / (count(sweep.kept()) / pass.extents[0]));
  }
  std::vector<std::string>& strides = strides_.emplace_back();
  for (const std::int64_t step : access.strides) {
    const bool is_unit = step == 1 && strides.size() + 1 == access.strides.size();
    strides.push_back(step == 0 ? "0" : is_unit ? "1" : number(step));
  }
}

std::string Writer::vector_flag(bool extents_allow) {
  const std::size_t flag = source_.arguments.size();
  bool allowed = extents_allow;
  for (std::size_t stream = 0; stream < pass.accesses.size(); ++stream) {
    const Access& access = pass.accesses[stream];
    if (access.strides.back() != 1 || access.place.kind == Place::Kind::position) continue;
    for (const std::int64_t step : std::span(access.strides).first(access.strides.size() - 1))
      allowed &= step % sweep.width == 0;
    const std::int64_t bytes = std::min<std::int64_t>(sweep.width * itemsize(pass.body.streams[stream]), 16);
    source_.alignments.push_back({flag, addresses_[stream], static_cast<std::uint64_t>(bytes)});
  }
  return argument("bool", {.value = allowed ? 1 : 0});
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
    const std::string magic = argument(is_wide_ ? "u64" : "u32", {.value = multiplier});
    const std::string shifted = argument("i32", {.value = shift});
    text += fmt::format("const I q{0} = quotient({1}, {2}, {3}), c{0} = {1} - q{0} * {4}; ", first_axis + axis,
                        rest, magic, shifted, number(extents[axis]));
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
  const auto invoke = [&](std::string_view function, bool has_float_form) {
    return fmt::format("{}{}({})", function, has_float_form && instr.type == Type::f32 ? "f" : "",
                       fmt::join(x, ", "));
  };
  using enum Prim;
  switch (instr.prim) {
    case constant:
      if (instr.type == Type::boolean) return instr.immediate != 0 ? "true" : "false";
      return fmt::format("as_{}(({}){:#x}ull)", type, type_name(unsigned_type(instr.type)), instr.immediate);
    case parameter:
      return argument(type, {.kind = Argument::Kind::scalar, .parameter = pass.parameters[instr.immediate]});
    case gather: return widened(pass.body.streams[instr.immediate], element(instr.immediate, x[0]));
    case mul_high: return invoke(is_wide(instr.type) ? "__umul64hi" : "__umulhi", false);
    case mul_halves: return fmt::format("(u64)(u32){} * (u32){}", x[0], x[1]);
    case min: return fmt::format("{0} < {1} ? {0} : {1}", x[0], x[1]);
    case max: return fmt::format("{0} > {1} ? {0} : {1}", x[0], x[1]);
    case select: return fmt::format("{} ? {} : {}", x[0], x[1], x[2]);
    case convert: return fmt::format("({}){}", type, x[0]);
    case bitcast: return fmt::format("as_{}(bits({}))", type, x[0]);
    case fma: return invoke("fma", true);
    case sqrt: return invoke("sqrt", true);
    case floor: return invoke("floor", true);
    case ceil: return invoke("ceil", true);
    case trunc: return invoke("trunc", true);
    case rint: return invoke("rint", true);
    case round_half: return fmt::format("from_half(to_half({}))", x[0]);
    case call: return invoke(callee(instr, x.size()), false);
    case second: return fmt::format("({})z{}.im", type, instr.args[0]);
    default: break;
  }
  const bool may_overflow = is_signed(instr.type) && instr.prim != shr;
  if (!may_overflow) return fmt::format("{} {} {}", x[0], infix(instr.prim), x[1]);
  return fmt::format("({})(bits({}) {} bits({}))", type, x[0], infix(instr.prim), x[1]);
}

std::string Writer::callee(const Instr& call, std::size_t arity) {
  std::string name(pass.body.functions[call.immediate]);
  if (is_complex_function(name)) return name;
  if (call.type == Type::f32) name += 'f';
  if (inlines_calls_) return name;
  const std::string_view type = type_name(call.type);
  const std::string operands = std::string("x, y, z, w").substr(0, 3 * arity - 2);
  std::string parameters;
  for (std::size_t i = 0; i < operands.size(); i += 3)
    parameters += fmt::format("{}{} {}", i > 0 ? ", " : "", type, operands[i]);
  preamble_.out_of_line.insert(
      fmt::format("static __device__ __noinline__ {0} call_{1}({2}) {{ return {1}({3}); }}\n", type, name,
                  parameters, operands));
  return "call_" + name;
}

std::string Writer::stored(const Store& store) const {
  if (pass.body.streams[store.stream] == DType::float16) return fmt::format("to_half(v{})", store.value);
  return fmt::format("({})v{}", format(store.stream), store.value);
}

}  // namespace fusible::detail::gpu
