#include "loops/write/writer.h"

#include "backend/cpu/scalar/evaluate.h"

namespace fusible::detail::loops {

using cpu::scalar::Instr;
using cpu::scalar::no_id;

Bank Word::bank() const { return writer->graph.instrs[id].bank; }
std::optional<std::int64_t> Word::known() const { return writer->graph.known(id); }

Word Writer::emit(Instr instr) {
  if (const cpu::scalar::Id same = graph.fold(instr); same != no_id) return {this, same};
  owed += 1;
  return {this, graph.blocks[block].instrs.emplace_back(graph.add(instr))};
}

Word Writer::emit(Code code, Bank bank, std::initializer_list<Word> args, std::int64_t immediate) {
  Instr instr{.code = code, .bank = bank, .immediate = immediate};
  std::ranges::transform(args, instr.args.begin(), &Word::id);
  return emit(instr);
}

Word Writer::real(Bank bank, double value) {
  return bits(bank,
              bank == Bank::f32 ? cpu::scalar::bits_of(static_cast<float>(value)) : cpu::scalar::bits_of(value));
}

Word Writer::load(Word address, DType format) {
  const Word value = emit(
      {.code = Code::load, .bank = bank_of(format), .format = format, .args = {address.id, no_id, no_id, no_id}});
  return format == DType::boolean ? differ(value, 0) : value;
}

void Writer::store(Word address, DType format, Word value, bool is_logged) {
  if (is_logged) emit({.code = Code::save, .format = format, .args = {address.id, no_id, no_id, no_id}});
  emit({.code = Code::store, .format = format, .args = {address.id, value.id, no_id, no_id}});
  owed += is_logged ? 64 : 0;  // more than its record takes, so that `Flow` pays for it at once
}

std::int32_t Writer::exit(Cause cause, std::string_view reason, std::optional<Hope> hope) {
  std::vector<Exit>& exits = program.exits;
  auto found = std::ranges::find_if(exits, [&](const Exit& one) {
    return one.line == line && one.form == form && one.cause == cause && one.reason == reason;
  });
  if (found == exits.end()) found = exits.insert(found, {cause, form, line, std::string(reason), hope});
  return first_exit + static_cast<std::int32_t>(found - exits.begin());
}

std::int32_t Writer::exit_for(Hope hope) {
  constexpr std::array reasons{"a negative index", "a broadcast", "an integer of NumPy's overflows",
                               "the types vary too much", "a long integer"};
  return exit(hope == Hope::no_overflow ? Cause::warning : Cause::wrong_guess, reasons[static_cast<int>(hope)],
              hope);
}

void Writer::guard_with(Word condition, std::int32_t status) {
  emit({.code = Code::guard,
        .is_negated = true,
        .args = {condition.id, word(0).id, no_id, no_id},
        .status = status});
}

void Writer::guard(Word condition, std::string_view reason, Cause cause) {
  if (condition.known().value_or(0) == 0) guard_with(condition, exit(cause, reason));
}

Word Writer::checked(Code code, Word a, Word b, std::int32_t status) {
  return emit({.code = code, .bank = Bank::word, .args = {a.id, b.id, no_id, no_id}, .status = status});
}

void Writer::call_helper(cpu::scalar::Call call, std::span<const Word> arguments, std::string_view reason) {
  for (std::int64_t number = word_at(offsetof(Frame, arguments)); const Word argument : arguments)
    put(number++, argument);
  graph.calls.push_back(call);
  emit({.code = Code::call, .immediate = std::ssize(graph.calls) - 1, .status = exit(Cause::value, reason)});
  owed += 16;
}

Word Writer::argument_address(int number) { return word(cpu::address_of(&the_frame().arguments[number])); }

Word Term::like(Word model) const {
  if (word.writer != nullptr) return word;
  return model.bank() == Bank::word ? model.writer->word(whole) : model.writer->real(model.bank(), number);
}

Word compute(Code code, Term a, Term b) {
  const Word model = a.word.writer != nullptr ? a.word : b.word;
  return model.writer->emit(code, model.bank(), {a.like(model), b.like(model)});
}

Word compare(cpu::scalar::Test test, Term a, Term b, bool is_negated) {
  const Word model = a.word.writer != nullptr ? a.word : b.word;
  return model.writer->emit({.code = Code::compare,
                             .bank = Bank::word,
                             .test = test,
                             .is_negated = is_negated,
                             .args = {a.like(model).id, b.like(model).id, no_id, no_id}});
}

Word choose(Word condition, Term a, Term b) {
  const Word model = a.word.writer != nullptr ? a.word : b.word.writer != nullptr ? b.word : condition;
  return model.writer->emit({.code = Code::select,
                             .bank = model.bank(),
                             .is_negated = true,
                             .args = {condition.id, model.writer->word(0).id, a.like(model).id, b.like(model).id}});
}

Word extend(Word x, DType format) {
  return x.writer->emit(
      {.code = Code::extend, .bank = Bank::word, .format = format, .args = {x.id, no_id, no_id, no_id}});
}

Word convert(Word x, Bank bank) { return x.bank() == bank ? x : x.writer->emit(Code::convert, bank, {x}); }

Word rounded(Word x, cpu::scalar::Rounding how) {
  return x.writer->emit(Code::round, x.bank(), {x}, static_cast<std::int64_t>(how));
}

Word magnitude(Word x) {
  if (x.bank() == Bank::word) return choose(x < 0, 0 - x, x);
  return x & x.writer->bits(x.bank(), x.bank() == Bank::f32 ? INT32_MAX : INT64_MAX);
}

Word is_finite(Word x) { return magnitude(x) < HUGE_VAL; }

}  // namespace fusible::detail::loops
