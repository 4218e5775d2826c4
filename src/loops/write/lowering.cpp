// The kernel IR as scalar code, so that an op on NumPy's numbers is the one that kernels have.
#include "graph/lower/lower.h"
#include "loops/write/value.h"

namespace fusible::detail::loops {
namespace {

using cpu::scalar::Rounding;
using cpu::scalar::Test;
using Register = detail::Type;

Bank bank_for(Register type) {
  return type == Register::f32 ? Bank::f32 : type == Register::f64 ? Bank::f64 : Bank::word;
}

Word wrapped(Word x, Register type) {
  return type == Register::i32 ? extend(x, DType::int32) : type == Register::u32 ? extend(x, DType::uint32) : x;
}

// A u64 with its top bit set is halved first, and keeps its last bit for the rounding.
Word converted(Word x, Register from, Register to) {
  if (!is_float(to)) return wrapped(convert(x, Bank::word), to);
  if (from != Register::u64) return convert(x, bank_for(to));
  const Word half = convert(compute(Code::shr, x, 1) | (x & 1), bank_for(to));
  return choose(x < 0, half + half, convert(x, bank_for(to)));
}

// `from` is the type of the first argument.
Word translate(Writer& w, const Instr& instr, Register from, Word a, Word b, Word c) {
  const Register type = instr.type;
  const auto less = [&](Word x, Word y) { return compare(is_unsigned(from) ? Test::below : Test::less, x, y); };
  switch (instr.prim) {
    case Prim::add: return wrapped(a + b, type);
    case Prim::sub: return wrapped(a - b, type);
    case Prim::mul: return wrapped(a * b, type);
    case Prim::div: return a / b;
    case Prim::mul_high: return is_wide(type) ? compute(Code::mul_high, a, b) : compute(Code::shr, a * b, 32);
    case Prim::sqrt: return w.emit(Code::sqrt, a.bank(), {a});
    case Prim::min: return is_float(type) ? compute(Code::min, a, b) : choose(less(a, b), a, b);
    case Prim::max: return is_float(type) ? compute(Code::max, a, b) : choose(less(b, a), a, b);
    case Prim::bit_and: return a & b;
    case Prim::bit_or: return a | b;
    case Prim::bit_xor: return a ^ b;
    case Prim::shl: return wrapped(a << b, type);
    case Prim::shr: return compute(is_signed(type) ? Code::sar : Code::shr, a, b);
    case Prim::eq: return equal(a, b);
    case Prim::ne: return differ(a, b);
    case Prim::lt: return less(a, b);
    case Prim::le: return compare(is_unsigned(from) ? Test::below_equal : Test::less_equal, a, b);
    case Prim::select: return choose(a, b, c);
    case Prim::convert: return converted(a, from, type);
    case Prim::bitcast:
      if (a.bank() != bank_for(type)) a = w.emit(Code::bitcast, bank_for(type), {a});
      return from == Register::f32 && type == Register::u32 ? a : wrapped(a, type);
    case Prim::floor: return rounded(a, Rounding::down);
    case Prim::ceil: return rounded(a, Rounding::up);
    case Prim::trunc: return rounded(a, Rounding::toward_zero);
    case Prim::rint: return rounded(a, Rounding::nearest);
    default: internal_error("an exact op has a primitive that scalar code lacks");
  }
}

}  // namespace

Item lowered(Writer& w, const Formula& formula, DType dtype, Items operands) {
  Builder builder;
  std::vector<Word> sources;
  std::vector<Number> inputs;
  // A constant is a parameter, so that a division by it becomes a product.
  const auto read = [&](Word word, DType format) {
    sources.push_back(word);
    const std::int32_t stream = builder.add_stream(format);
    return word.known() ? builder.parameter({stream, format, Parameter::Part::real}) : builder.load(stream);
  };
  for (const Item& x : operands) {
    Number& input = inputs.emplace_back(read(x.words[0], component(x.dtype())));
    if (is_complex(x.dtype())) input.im = read(x.words[1], component(x.dtype()));
    input.dtype = x.dtype();
  }
  const Number result = lower(formula, dtype, inputs);
  builder.store(0, result.re);
  if (is_complex(dtype)) builder.store(0, result.im);
  const std::vector<Parameter> parameters = builder.parameters();
  const Body body = builder.finish();

  std::vector<Word> words;
  for (const Instr& instr : body.instrs) {
    const auto arg = [&](int i) { return instr.args[i] == no_value ? Word() : words[instr.args[i]]; };
    const auto constant = [&](std::uint64_t bits) {
      return wrapped(w.bits(bank_for(instr.type), static_cast<std::int64_t>(bits)), instr.type);
    };
    if (instr.prim == Prim::load) {
      words.push_back(sources[instr.immediate]);
    } else if (instr.prim == Prim::constant) {
      words.push_back(constant(instr.immediate));
    } else if (instr.prim == Prim::parameter) {
      const Parameter& parameter = parameters[instr.immediate];
      const std::array<std::int64_t, 2> bits{*sources[parameter.scalar].known(), 0};
      words.push_back(constant(parameter_bits(parameter, std::bit_cast<Element>(bits))));
    } else {
      words.push_back(translate(w, instr, body.instrs[instr.args[0]].type, arg(0), arg(1), arg(2)));
    }
  }
  Item item = number(dtype, {});
  for (const Store& store : body.stores) item.words.push_back(words[store.value]);
  return item;
}

}  // namespace fusible::detail::loops
