#include <algorithm>

#include "backend/cpu/jit/machine.h"
#include "kernel/rewrite.h"

namespace fusible::detail::cpu::jit {
namespace {

// If a 32-bit instruction only extends the low `bits` of some value, that value.
ValueId extended_by(const Body& body, const Instr& instr, int bits) {
  if (instr.args[1] == no_value || body.instrs[instr.args[1]].prim != Prim::constant) return no_value;
  const std::uint64_t constant = body.instrs[instr.args[1]].immediate;
  if (instr.prim == Prim::bit_and) return std::countr_one(constant) >= bits ? instr.args[0] : no_value;
  const Instr& inner = body.instrs[instr.args[0]];
  const bool returns = instr.prim == Prim::shr && inner.prim == Prim::shl && inner.args[1] == instr.args[1];
  return returns && constant + bits <= 32 ? inner.args[0] : no_value;
}

// Narrow integers are extended after every op, which is wasted if only their low bits are used. Returns the value
// that can stand for each such extension.
std::vector<ValueId> needless_extensions(const Body& body) {
  std::vector<int> used(body.instrs.size());  // how many low bits
  const auto use = [&](ValueId id, int bits) {
    if (id != no_value) used[id] = std::max(used[id], bits);
  };
  for (const Store& store : body.stores) {
    const DType format = body.streams[store.stream];
    use(store.value, is_integer(format) ? 8 * static_cast<int>(itemsize(format)) : 64);
  }
  std::vector<ValueId> sources(used.size(), no_value);
  for (std::size_t id = used.size(); id-- > 0;) {
    const Instr& instr = body.instrs[id];
    if (used[id] == 0) continue;
    constexpr std::array upward{
        Prim::add,     Prim::sub,    Prim::mul,    Prim::bit_and, Prim::bit_or,
        Prim::bit_xor, Prim::select, Prim::bitcast};  // no bit of their result depends on a higher one
    const bool is_word = is_integer(instr.type) && !is_wide(instr.type);
    if (is_word) sources[id] = extended_by(body, instr, used[id]);
    if (sources[id] != no_value) {
      use(sources[id], used[id]);
    } else {
      const bool passes = is_word && std::ranges::count(upward, instr.prim) > 0;
      for (const ValueId arg : instr.args) use(arg, passes ? used[id] : 64);
    }
  }
  return sources;
}

}  // namespace

Body legalize(const Body& body, const Target& target) {
  const std::vector<ValueId> sources = needless_extensions(body);
  std::vector<Value> values(body.instrs.size());
  return rewrite(body, [&](Builder& builder, const Instr& instr, ValueId id) {
    return values[id] = sources[id] != no_value ? values[sources[id]] : target.legalize(builder, instr);
  });
}

}  // namespace fusible::detail::cpu::jit
