#include "kernel/printer.h"

#include <fmt/core.h>

namespace fusible::detail {
namespace {

std::string literal(const Instr& instr) {
  const auto low = static_cast<std::uint32_t>(instr.immediate);
  switch (instr.type) {
    case Type::boolean: return low != 0 ? "true" : "false";
    case Type::f32: return fmt::format("{}", std::bit_cast<float>(low));
    case Type::f64: return fmt::format("{}", std::bit_cast<double>(instr.immediate));
    case Type::i32: return fmt::format("{}", static_cast<std::int32_t>(low));
    case Type::i64: return fmt::format("{}", static_cast<std::int64_t>(instr.immediate));
    default: return fmt::format("{:#x}", instr.immediate);
  }
}

std::string immediate(const Body& body, const Instr& instr) {
  switch (instr.prim) {
    case Prim::constant: return fmt::format(" {}", literal(instr));
    case Prim::parameter: return fmt::format(" p{}", instr.immediate);
    case Prim::load:
    case Prim::gather: return fmt::format(" s{}", instr.immediate);
    case Prim::call: return fmt::format(" {}", body.functions[instr.immediate]);
    default: return "";
  }
}

std::string describe(const Place& place) {
  if (place.kind == Place::Kind::position) return "position";
  return fmt::format("{} {}", place.kind == Place::Kind::buffer ? "buffer" : "temporary", place.id);
}

}  // namespace

std::string_view name(Prim prim) {
  static constexpr auto names = std::to_array<std::string_view>(
      {"constant",   "parameter", "load", "gather",     "add",  "sub",    "mul",     "div",     "mul_high",
       "mul_halves", "fma",       "sqrt", "min",        "max",  "and",    "or",      "xor",     "shl",
       "shr",        "eq",        "ne",   "lt",         "le",   "select", "convert", "bitcast", "floor",
       "ceil",       "trunc",     "rint", "round_half", "call", "second"});
  static_assert(names.size() == static_cast<std::size_t>(Prim::second) + 1);
  return names[static_cast<std::size_t>(prim)];
}

std::string_view name(Type type) {
  static constexpr std::array names{"bool", "i32", "u32", "i64", "u64", "f32", "f64"};
  return names[static_cast<std::size_t>(type)];
}

std::string_view name(Reduction reduction) {
  static constexpr std::array names{"sum", "min", "max", "prod"};
  return names[static_cast<std::size_t>(reduction)];
}

std::string print(const Body& body, std::string_view indent) {
  std::string text;
  for (std::size_t id = 0; id < body.instrs.size(); ++id) {
    const Instr& instr = body.instrs[id];
    text += fmt::format("{}%{} = {}.{}{}", indent, id, name(instr.prim), name(instr.type), immediate(body, instr));
    for (const ValueId arg : instr.args) {
      if (arg != no_value) text += fmt::format(" %{}", arg);
    }
    text += '\n';
  }
  for (const Store& store : body.stores)
    text += fmt::format("{}store s{} %{}\n", indent, store.stream, store.value);
  return text;
}

std::string print(const Pass& pass, std::string_view indent) {
  std::string text;
  for (std::size_t stream = 0; stream < pass.accesses.size(); ++stream) {
    const Access& access = pass.accesses[stream];
    const std::string_view role = access.reduction ? name(*access.reduction) : access.written ? "write" : "read";
    text +=
        fmt::format("{}s{}: {} {}, {} + {}, strides {}\n", indent, stream, role, name(pass.body.streams[stream]),
                    describe(access.place), access.offset, describe(access.strides));
  }
  return text + print(pass.body, indent);
}

}  // namespace fusible::detail
