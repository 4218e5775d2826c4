#include "backend/cpu/scalar/evaluate.h"

namespace fusible::detail::cpu::scalar {

Id Graph::add(const Instr& instr) {
  instrs.push_back(instr);
  return static_cast<Id>(instrs.size() - 1);
}

Id Graph::constant(Bank bank, std::int64_t bits) {
  const auto [entry, is_new] = constants_.try_emplace({bank, bits});
  if (is_new) entry->second = add({.code = Code::constant, .bank = bank, .immediate = bits});
  return entry->second;
}

Id Graph::fold_test(Instr& instr) {
  auto& [a, b, if_true, if_false] = instr.args;
  if (const Instr inner = instrs[a]; inner.code == Code::compare && instr.test == Test::equal && known(b) == 0) {
    instr.is_negated = instr.is_negated == inner.is_negated;
    instr.test = inner.test;
    a = inner.args[0];
    b = inner.args[1];
  }
  if (instr.code == Code::select && if_true == if_false) return if_true;
  const Bank from = instrs[a].bank;
  const bool is_decided = (known(a) && known(b)) || (a == b && from == Bank::word);
  if (!is_decided || instr.code == Code::branch) return no_id;
  const bool result = holds(instr, from, known(a).value_or(0), known(b).value_or(0));
  if (instr.code == Code::select) return result ? if_true : if_false;
  return result || instr.code == Code::compare ? constant(Bank::word, result ? 1 : 0) : no_id;
}

Id Graph::fold_words(Instr& instr) {
  using enum Code;
  Id& a = instr.args[0];
  Id& b = instr.args[1];
  const auto is = [&](auto... codes) { return ((instr.code == codes) || ...); };
  if (known(a) && is(add, mul, bit_and, bit_or, bit_xor, checked_add, checked_mul)) std::swap(a, b);
  if (!known(b)) return no_id;
  const std::int64_t y = *known(b);
  if (y == 0 && is(add, sub, bit_or, bit_xor, shl, shr, sar, checked_add, checked_sub)) return a;
  if (y == 0 && is(mul, mul_high, bit_and, checked_mul)) return b;
  if ((y == 1 && is(mul, div, checked_mul)) || (y == -1 && is(bit_and))) return a;
  if (y > 0 && is(mul, div) && std::has_single_bit<std::uint64_t>(y)) {
    instr.code = is(mul) ? shl : shr;
    b = Graph::constant(Bank::word, std::countr_zero<std::uint64_t>(y));
  } else if (y == 1 && is(bit_xor) && instrs[a].code == compare) {
    instr = instrs[a];
    instr.is_negated = !instr.is_negated;
  }
  return no_id;
}

Id Graph::fold(Instr& instr) {
  if (instr.has_test()) return fold_test(instr);
  const Id a = instr.args[0];
  const Id b = instr.args[1];
  if (a == no_id || !(instr.is_pure() || instr.is_checked())) return no_id;
  const Instr first = instrs[a];
  if (known(a) && (b == no_id || known(b))) {
    const std::int64_t y = b == no_id ? 0 : *known(b);
    if (instr.is_pure()) return constant(instr.bank, evaluate(instr, first.bank, *known(a), y));
    std::int64_t result = 0;
    return overflows(instr.code, *known(a), y, result) ? no_id : constant(Bank::word, result);
  }
  if (instr.code == Code::extend) {
    const bool is_extended =
        (first.code == Code::extend || first.code == Code::load) && first.format == instr.format;
    return is_extended || itemsize(instr.format) == 8 ? a : no_id;
  }
  // A float's sign is changed where it is.
  if (instr.code == Code::bitcast && (first.code == Code::bit_and || first.code == Code::bit_xor) &&
      first.bank == Bank::word && known(first.args[1]) && instrs[first.args[0]].code == Code::bitcast) {
    const Id x = instrs[first.args[0]].args[0];
    if (instrs[x].bank != instr.bank) return no_id;
    const Id mask = constant(instr.bank, evaluate(instr, Bank::word, *known(first.args[1]), 0));
    instr = {.code = first.code, .bank = instr.bank, .args = {x, mask, no_id, no_id}};
    return no_id;
  }
  return first.bank == Bank::word && b != no_id ? fold_words(instr) : no_id;
}

}  // namespace fusible::detail::cpu::scalar
