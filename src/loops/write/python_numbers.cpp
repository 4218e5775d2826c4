// Python's own numbers. An int is held in 64 bits, and a turn that needs more is the interpreter's.
#include <cmath>
#include <map>

#include "backend/cpu/scalar/evaluate.h"
#include "loops/run/helpers.h"
#include "loops/write/value.h"

namespace fusible::detail::loops {
namespace {

using cpu::scalar::Rounding;
using enum DType;

constexpr std::string_view too_many_bits = "an integer needs more than 64 bits";
constexpr std::string_view by_zero = "a division by zero";
constexpr std::string_view not_finite = "a math function has no finite result";

Item python_float(Word x) { return python_number(float64, {x}); }

Word as_float(const Item& x) { return convert(x.word(), Bank::f64); }

// Python compares and divides integers by their true values.
Word as_exact_float(Writer& w, const Item& x) {
  if (x.dtype() == int64)
    w.guard(below(x.word() + (1LL << 53), 1LL << 54), "an integer has more bits than a float");
  return as_float(x);
}

Word finite(Writer& w, Word x) {
  w.guard(is_finite(x), not_finite);
  return x;
}

Item whole(Writer& w, Word x) {
  w.guard(magnitude(x) < 0x1p63, "a float has no integer of 64 bits");
  return python_int(convert(x, Bank::word));
}

Word checked(Writer& w, Code code, Word a, Word b) {
  return w.checked(code, a, b, w.exit(Cause::value, too_many_bits));
}

std::optional<Word> compared(std::string_view name, Word a, Word b) {
  if (name == "less") return a < b;
  if (name == "less_equal") return a <= b;
  if (name == "greater") return a > b;
  if (name == "greater_equal") return a >= b;
  if (name == "equal") return equal(a, b);
  return name == "not_equal" ? std::optional(differ(a, b)) : std::nullopt;
}

Item operate_on_one(Writer& w, std::string_view name, const Item& x) {
  const Word a = x.word();
  if (is_inexact(x.dtype())) {
    if (name == "invert") refuse("~ of {}", describe(x));
    if (name == "absolute")
      return python_float(is_float(x.dtype()) ? magnitude(a) : finite(w, call_libm(w, std::hypot, a, x.words[1])));
    return name == "negative"
               ? python_number(x.dtype(),
                               lowered(w, Formula::map(Op::negative, x.dtype()), x.dtype(), {&x, 1}).words)
               : x;
  }
  if (name == "invert" && x.dtype() == boolean) refuse("~ of a bool");
  if (name == "invert" || name == "positive") return python_int(name == "invert" ? a ^ -1 : a);
  const Word negated = checked(w, Code::checked_sub, w.word(0), a);
  return python_int(name == "negative" ? negated : choose(a < 0, negated, a));
}

Item operate_on_integers(Writer& w, std::string_view name, const Item& x, const Item& y) {
  const Word a = x.word();
  const Word b = y.word();
  if (const std::optional<Word> holds = compared(name, a, b)) return python_bool(*holds);
  if (name == "add") return python_int(checked(w, Code::checked_add, a, b));
  if (name == "subtract") return python_int(checked(w, Code::checked_sub, a, b));
  if (name == "multiply") return python_int(checked(w, Code::checked_mul, a, b));
  if (name.starts_with("bitwise_")) {
    const Word bits = name == "bitwise_and" ? a & b : name == "bitwise_or" ? a | b : a ^ b;
    return python_number(x.dtype() == y.dtype() ? x.dtype() : int64, {bits});
  }
  if (name.ends_with("_shift")) {
    w.guard(b >= 0, "a shift by a negative count");
    if (name == "right_shift") return python_int(a >> lesser(b, 63));
    w.guard(b < 64, too_many_bits);
    w.guard(equal(a << b >> b, a), too_many_bits);
    return python_int(a << b);
  }
  if (name == "power") {
    if (b.known() == 2) return python_int(checked(w, Code::checked_mul, a, a));
    if (b.known().value_or(0) < 0) return operate_in_python(w, name, std::array{python_float(as_float(x)), y});
    if (a.known() && b.known() && std::abs(std::pow(*a.known(), *b.known())) < 0x1p62 && *b.known() < 64) {
      std::int64_t power = 1;
      for (std::int64_t i = 0; i < *b.known(); ++i) power *= *a.known();
      return python_int(w.word(power));
    }
    w.guard(b >= 0, "an integer to a negative power");
    w.call<IntegerPower>(std::array{a, b}, too_many_bits, false);
    return python_int(w.result());
  }
  w.guard(differ(b, 0), by_zero);
  if (name == "divide") return python_float(as_exact_float(w, x) / as_exact_float(w, y));
  if (name == "floor_divide" && b.known().value_or(-1) == -1) w.guard(differ(a, INT64_MIN), too_many_bits);
  const Op op = name == "remainder" ? Op::remainder : Op::floor_divide;
  return python_int(divide_integers(w, op, int64, number(int64, {a}), number(int64, {b})).word());
}

Item operate_on_floats(Writer& w, std::string_view name, const Item& x, const Item& y) {
  if (name.starts_with("less") || name.starts_with("greater") || name.ends_with("equal"))
    return python_bool(*compared(name, as_exact_float(w, x), as_exact_float(w, y)));
  const Word a = as_float(x);
  const Word b = as_float(y);
  if (name == "add" || name == "subtract" || name == "multiply")
    return python_float(name == "add" ? a + b : name == "subtract" ? a - b : a * b);
  if (name == "power") return python_float(finite(w, call_libm(w, pow_as_libm, a, b)));
  if (name != "divide" && name != "floor_divide" && name != "remainder") refuse("a bitwise operator on a float");
  w.guard(differ(b, 0), by_zero);
  if (name == "divide") return python_float(a / b);
  return python_float(call_ufunc(w, name, std::array{python_float(a), python_float(b)}).word());  // one algorithm
}

// Where a C compiler fuses products and sums, only Python's own code has Python's bits.
#ifdef __x86_64__
constexpr bool are_products_rounded = true;
#else
constexpr bool are_products_rounded = false;
#endif

Item operate_on_complex(Writer& w, std::string_view name, Items operands) {
  const bool is_sum = name == "add" || name == "subtract";
  const bool is_mixed = operands[0].dtype() != operands[1].dtype();
  const bool is_square = name == "power" && operands[1].dtype() == int64 && operands[1].word().known() == 2;
  if ((is_mixed && !is_square && !w.host.widens_real_operands()) ||
      !(is_sum || ((name == "multiply" || is_square) && are_products_rounded)))
    return call_python(w, fmt::format("operator.{}", name), operands);
  const auto apply = [&](Op op, const Item& x, const Item& y) {
    return lowered(w, Formula::map(op, complex128), complex128, std::array{x, y});
  };
  Item result = is_square ? apply(Op::multiply, operands[0], operands[0])
                          : apply(name == "add" ? Op::add
                                  : is_sum      ? Op::subtract
                                                : Op::multiply,
                                  operands[0], operands[1]);
  // Python multiplies a power by one, which can change only a zero's sign. It also mends some products that are
  // NaN.
  if (is_square) result = apply(Op::multiply, python_int(w.word(1)), result);
  if (!is_sum) w.guard(is_finite(result.words[0]) & is_finite(result.words[1]), "a complex product is not finite");
  return python_number(complex128, result.words);
}

// The functions of `math` that call libm, and raise only if the result is not finite.
const std::map<std::string_view, double (*)(double, double)>& libm_functions() {
  static const auto* functions = new std::map<std::string_view, double (*)(double, double)>{
      {"acos", [](double x, double) { return std::acos(x); }},
      {"acosh", [](double x, double) { return std::acosh(x); }},
      {"asin", [](double x, double) { return std::asin(x); }},
      {"asinh", [](double x, double) { return std::asinh(x); }},
      {"atan", [](double x, double) { return std::atan(x); }},
      {"atanh", [](double x, double) { return std::atanh(x); }},
      {"cos", [](double x, double) { return std::cos(x); }},
      {"cosh", [](double x, double) { return std::cosh(x); }},
      {"erf", [](double x, double) { return std::erf(x); }},
      {"erfc", [](double x, double) { return std::erfc(x); }},
      {"exp", [](double x, double) { return std::exp(x); }},
      {"expm1", [](double x, double) { return std::expm1(x); }},
      {"log", [](double x, double) { return std::log(x); }},
      {"log10", [](double x, double) { return std::log10(x); }},
      {"log1p", [](double x, double) { return std::log1p(x); }},
      {"log2", [](double x, double) { return std::log2(x); }},
      {"sin", [](double x, double) { return std::sin(x); }},
      {"sinh", [](double x, double) { return std::sinh(x); }},
      {"tan", [](double x, double) { return std::tan(x); }},
      {"tanh", [](double x, double) { return std::tanh(x); }},
  };
  return *functions;
}

std::optional<Item> call_math(Writer& w, std::string_view name, Items x) {
  if (std::ranges::any_of(x, [](const Item& one) { return is_complex(one.dtype()); })) return {};
  const auto real = [&](std::size_t i) { return as_float(to_python(w, x[i])); };
  if (x.size() == 2 && name == "pow") return python_float(finite(w, call_libm(w, pow_as_libm, real(0), real(1))));
  if (x.size() == 2 && name == "atan2") return python_float(finite(w, call_libm(w, std::atan2, real(0), real(1))));
  if (x.size() != 1) return {};
  if (const auto function = libm_functions().find(name); function != libm_functions().end())
    return python_float(finite(w, call_libm(w, function->second, real(0), real(0))));
  if (name == "sqrt") {
    w.guard(real(0) >= 0, not_finite);
    return python_float(w.emit(Code::sqrt, Bank::f64, {real(0)}));
  }
  if (name == "fabs") return python_float(magnitude(real(0)));
  if (name == "isnan") return python_bool(differ(real(0), real(0)));
  if (name == "isinf") return python_bool(equal(magnitude(real(0)), HUGE_VAL));
  if (name == "isfinite") return python_bool(is_finite(real(0)));
  if (name != "floor" && name != "ceil" && (name != "trunc" || (x[0].dtype() != float64 && !x[0].type.is_python)))
    return {};
  if (x[0].type.is_python && !is_float(x[0].dtype())) return python_int(x[0].word());
  return whole(w, rounded(as_exact_float(w, to_python(w, x[0])), name == "floor"  ? Rounding::down
                                                                 : name == "ceil" ? Rounding::up
                                                                                  : Rounding::toward_zero));
}

}  // namespace

Word call_libm(Writer& w, double (*function)(double, double), Word x, Word y) {
  w.call<Libm<double>>(std::array{x, y}, not_finite, function);
  return w.result(0, Bank::f64);
}

Item divide_integers(Writer& w, Op op, DType dtype, const Item& x, const Item& y) {
  const std::int64_t divisor = y.word().known().value_or(0);
  if (divisor <= 0 || !std::has_single_bit<std::uint64_t>(divisor))
    return lowered(w, Formula::map(op, dtype), dtype, std::array{x, y});
  if (op == Op::remainder) return number(dtype, {x.word() & (divisor - 1)});
  return number(dtype, {compute(is_signed(dtype) ? Code::sar : Code::shr, x.word(),
                                std::countr_zero<std::uint64_t>(divisor))});
}

Item to_python(Writer& w, const Item& x) {
  if (is_integer(x.dtype())) return python_int(index_of(w, x));
  const DType dtype = x.dtype() == boolean ? boolean : promote_types(x.dtype(), float64);
  return python_number(dtype, cast(w, x, dtype).words);
}

Item operate_in_python(Writer& w, std::string_view name, Items operands) {
  if (operands.size() == 1) return operate_on_one(w, name, operands[0]);
  const DType dtype = promote_types(operands[0].dtype(), operands[1].dtype());
  if (is_complex(dtype)) return operate_on_complex(w, name, operands);
  return (is_float(dtype) ? operate_on_floats : operate_on_integers)(w, name, operands[0], operands[1]);
}

Item operate_for_mask(Writer& w, std::string_view name, Items operands) {
  const auto is_int = [](const Item& x) { return x.is_python_number() && x.dtype() == int64; };
  if (!std::ranges::all_of(operands, is_int)) return operate(w, name, operands);
  const Word a = operands[0].word();
  const Word b = operands[1].word();
  const bool is_shift = name == "left_shift";
  if (is_shift) w.guard(below(b, 64), too_many_bits);
  const bool has_partial = operands[0].type.is_partial || operands[1].type.is_partial;
  if (w.hopes(Hope::no_long_integer) && !has_partial && !name.starts_with("bitwise_")) {
    if (is_shift) w.hope(Hope::no_long_integer, equal(a << b >> b, a));
    const Code code = name == "add"        ? Code::checked_add
                      : name == "subtract" ? Code::checked_sub
                                           : Code::checked_mul;
    return python_int(is_shift ? a << b : w.checked(code, a, b, w.exit_for(Hope::no_long_integer)));
  }
  Item result = python_int(is_shift               ? a << b
                           : name == "add"        ? a + b
                           : name == "subtract"   ? a - b
                           : name == "multiply"   ? a * b
                           : name == "bitwise_or" ? a | b
                                                  : a ^ b);
  result.type.is_partial = !name.starts_with("bitwise_") || has_partial;
  return result;
}

Item apply_mask(Writer& w, std::string_view name, Items operands) {
  const Item& mask = operands.back();
  if (!mask.is_python_number() || mask.dtype() != int64 || mask.type.is_partial ||
      (name != "bitwise_and" && name != "remainder"))
    refuse("an integer that may need more than 64 bits");
  const Word bits = name == "remainder" ? mask.word() - 1 : mask.word();
  w.guard(name == "remainder" ? (mask.word() > 0) & equal(mask.word() & bits, 0) : bits >= 0, too_many_bits);
  return python_int(operands[0].word() & bits);
}

Item call_python(Writer& w, std::string_view name, Items operands) {
  std::vector<Type> types;
  std::vector<Word> words;
  for (const Item& x : operands) {
    // NumPy would warn of a complex number, and in the middle of a batch.
    if (!x.is(Sort::number) || (is_complex(x.dtype()) && !x.type.is_python && !name.starts_with("cmath.")))
      refuse("{} of {}", name, describe(x));
    types.push_back(x.type);
    words.insert(words.end(), x.words.begin(), x.words.end());
  }
  const Type builtin = builtin_named(name);
  for (const double sample : {2.0, 0.5}) {
    std::vector<std::int64_t> bits(words.size() + most_words);
    std::ranges::transform(words, bits.begin(), [&](Word word) {
      return word.bank() == Bank::word ? 1 : *w.real(word.bank(), sample).known();
    });
    const Type type = w.host.caller()(builtin, types, bits);
    if (!can_leave(type)) continue;
    w.call<PythonCall>(words, fmt::format("{} raises, or gives another type", name), w.host.caller(), builtin,
                       types, type);
    w.owed += 200;
    Item result{type};
    for (const Bank bank : banks_of(type))
      result.words.push_back(w.result(static_cast<int>(result.words.size()), bank));
    return result;
  }
  refuse("{} with these arguments", name);
}

std::optional<Item> call_on_numbers(Writer& w, std::string_view name, Items operands) {
  if (!std::ranges::all_of(operands, [](const Item& x) { return x.is(Sort::number); })) return {};
  if (name.starts_with("math.")) {
    std::optional<Item> result = call_math(w, name.substr(5), operands);
    return result ? result : call_python(w, name, operands);
  }
  if (name.starts_with("cmath.")) return call_python(w, name, operands);
  const auto is_real = [](const Item& x) { return !is_complex(x.dtype()); };
  if (name == "complex" && !operands.empty() && operands.size() <= 2 && std::ranges::all_of(operands, is_real)) {
    const Word real = as_float(to_python(w, operands[0]));
    return python_number(complex128,
                         {real, operands.size() > 1 ? as_float(to_python(w, operands[1])) : w.real(Bank::f64, 0)});
  }
  if (operands.size() == 1 && is_real(operands[0]) && (name == "int" || name == "float" || name == "round")) {
    if (name == "round" && operands[0].dtype() == boolean) return {};
    const Item x = to_python(w, operands[0]);
    if (name == "float") return python_float(as_float(x));
    if (!is_float(x.dtype())) return python_int(x.word());
    return whole(w, name == "round" ? rounded(x.word(), Rounding::nearest) : x.word());
  }
  const bool is_pythons = name == "complex" || name == "round" || (name == "pow" && operands.size() == 3);
  if (name == "round" && operands.size() == 2 && !operands[0].type.is_python)
    return call_builtin(w, {builtin_named("numpy.round")}, {{operands.begin(), operands.end()}, {}});
  if (is_pythons && std::ranges::all_of(operands, &Item::is_python_number)) return call_python(w, name, operands);
  return {};
}

}  // namespace fusible::detail::loops
