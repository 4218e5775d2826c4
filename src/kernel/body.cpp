#include "kernel/body.h"

namespace fusible::detail {

std::string fingerprint(const Body& body) {
  std::string bytes;
  const auto append = [&](const auto& value) { bytes.append(reinterpret_cast<const char*>(&value), sizeof value); };
  append(std::array{body.streams.size(), body.functions.size(), body.instrs.size(), body.stores.size()});
  for (const DType format : body.streams) append(format);
  for (const std::string_view function : body.functions) bytes.append(function).push_back('\0');
  for (const Instr& instr : body.instrs) {
    append(instr.prim);
    append(instr.type);
    append(instr.args);
    append(instr.immediate);
  }
  for (const Store& store : body.stores) append(store);
  return bytes;
}

std::int64_t cost(const Body& body) {
  auto total = static_cast<std::int64_t>(2 * body.stores.size());
  for (const Instr& instr : body.instrs) {
    const std::int64_t registers = is_wide(instr.type) ? 2 : 1;
    switch (instr.prim) {
      case Prim::constant:
      case Prim::parameter:
      case Prim::bitcast: break;
      case Prim::gather: total += 16; break;
      case Prim::call: total += 80 * registers; break;
      case Prim::div:
      case Prim::sqrt:
      case Prim::mul_high: total += 10 * registers; break;
      default: total += registers;
    }
  }
  return total;
}

}  // namespace fusible::detail
