// NumPy's elementwise ops, on numbers and on arrays. NumPy says which dtypes an op takes. One that is exact is the
// engine's lowering, and any other is NumPy's own loop.
#include <cmath>
#include <map>

#include "core/element.h"
#include "loops/run/helpers.h"
#include "loops/write/value.h"

namespace fusible::detail::loops {
namespace {

using enum DType;

// The elements for which a function that is not exact is worth a plan, and the engine's own vector code.
constexpr std::int64_t most_inexact_elements = 4096;

// The widest kind for which the lowering has NumPy's bits.
struct Exact {
  Op op;
  Kind widest;
};

std::optional<Op> exact_op(std::string_view name, const Ufunc& ufunc) {
  constexpr Kind whole = Kind::signed_integer;
  constexpr Kind real = Kind::floating;
  constexpr Kind all = Kind::complex;
  static const auto* ops = new std::map<std::string_view, Exact>{
      {"absolute", {Op::abs, real}},
      {"add", {Op::add, all}},
      {"bitwise_and", {Op::bitwise_and, whole}},
      {"bitwise_or", {Op::bitwise_or, whole}},
      {"bitwise_xor", {Op::bitwise_xor, whole}},
      {"ceil", {Op::ceil, real}},
      {"conjugate", {Op::conj, all}},
      {"copysign", {Op::copysign, real}},
      {"divide", {Op::divide, real}},
      {"equal", {Op::equal, all}},
      {"fabs", {Op::abs, real}},
      {"floor", {Op::floor, real}},
      {"floor_divide", {Op::floor_divide, whole}},
      {"fmod", {Op::fmod, whole}},
      {"greater", {Op::greater, real}},
      {"greater_equal", {Op::greater_equal, real}},
      {"invert", {Op::bitwise_invert, whole}},
      {"isfinite", {Op::isfinite, all}},
      {"isinf", {Op::isinf, all}},
      {"isnan", {Op::isnan, all}},
      {"left_shift", {Op::bitwise_left_shift, whole}},
      {"less", {Op::less, real}},
      {"less_equal", {Op::less_equal, real}},
      {"logical_and", {Op::logical_and, Kind::boolean}},
      {"logical_not", {Op::logical_not, Kind::boolean}},
      {"logical_or", {Op::logical_or, Kind::boolean}},
      {"logical_xor", {Op::logical_xor, Kind::boolean}},
      {"maximum", {Op::maximum, real}},
      {"minimum", {Op::minimum, real}},
      {"multiply", {Op::multiply, real}},
      {"negative", {Op::negative, all}},
      {"not_equal", {Op::not_equal, all}},
      {"positive", {Op::positive, all}},
      {"remainder", {Op::remainder, whole}},
      {"right_shift", {Op::bitwise_right_shift, whole}},
      {"rint", {Op::round, all}},
      {"sign", {Op::sign, real}},
      {"signbit", {Op::signbit, real}},
      {"sqrt", {Op::sqrt, real}},
      {"square", {Op::square, real}},
      {"subtract", {Op::subtract, all}},
      {"trunc", {Op::trunc, real}},
  };
  const auto row = ops->find(name);
  const DType dtype = ufunc.dtypes[0];
  if (row == ops->end() || kind(dtype) > row->second.widest || ufunc.dtypes[ufunc.dtypes.size() - 2] != dtype)
    return {};
  return row->second.op;
}

bool is_weak(const Item& x) { return x.is_python_number() && x.dtype() != boolean; }
bool is_comparison(std::string_view name) {
  return name.starts_with("less") || name.starts_with("greater") || name.ends_with("equal");
}

// The dtype that Python's numbers take beside the other operands.
DType common_dtype(Items operands) {
  std::optional<DType> strong;
  DType weak = boolean;
  for (const Item& x : operands) {
    if (!x.is_numeric()) refuse("arithmetic on {}", describe(x));
    is_weak(x) ? weak = promote_types(weak, x.dtype())
               : *(strong = promote_types(strong.value_or(boolean), x.dtype()));
  }
  return strong && weak != boolean ? promote_weak(*strong, one_of(weak)) : strong.value_or(weak);
}

Item converted(Writer& w, const Item& x, DType dtype) { return is_weak(x) ? fit(w, x, dtype) : cast(w, x, dtype); }

// Casts the operands for the loop that NumPy would choose.
Ufunc prepare(Writer& w, std::string_view name, std::vector<Item>& operands) {
  DType common = common_dtype(operands);
  const bool has_array = std::ranges::any_of(operands, &Item::is_array);
  if (name == "divide" && !is_inexact(common)) common = float64;
  if (is_comparison(name) && is_integer(common) && common != uint64 && !has_array) common = int64;
  if (name == "matmul" || (name == "ldexp" && is_weak(operands[0]))) refuse("{} with these arguments", name);
  std::vector<DType> dtypes;
  for (Item& x : operands) {
    if (name.starts_with("logical_"))
      x = cast(w, is_weak(x) && x.dtype() == int64 ? fit(w, x, common) : x, boolean);
    dtypes.push_back(!is_weak(x) ? x.dtype() : name == "ldexp" && x.dtype() == int64 ? int32 : common);
  }
  Ufunc ufunc = find_ufunc(w, name, dtypes);
  for (std::size_t i = 0; Item & x : operands) x = converted(w, x, ufunc.dtypes[i++]);
  return ufunc;
}

Item raise_integer(Writer& w, const Item& x, const Item& y) {
  if (is_signed(y.dtype())) w.guard(y.word() >= 0, "an integer to a negative power");
  if (y.word().known() == 2) return number(x.dtype(), {extend(x.word() * x.word(), x.dtype())});
  w.call<IntegerPower>(std::array{x.word(), y.word()}, "", true);
  return number(x.dtype(), {extend(w.result(), x.dtype())});
}

Item apply(Writer& w, std::string_view name, const Ufunc& ufunc, std::vector<Item> operands) {
  const DType dtype = ufunc.dtypes.back();
  const std::optional<Op> op = exact_op(name, ufunc);
  const bool has_array = std::ranges::any_of(operands, &Item::is_array);
  if (op && has_array) return deferred(w, Formula::map(*op, ufunc.dtypes[0]), dtype, std::move(operands));
  if (op == Op::floor_divide || op == Op::remainder)
    return divide_integers(w, *op, dtype, operands[0], operands[1]);
  if (op) return lowered(w, Formula::map(*op, ufunc.dtypes[0]), dtype, operands);
  if (name == "power" && is_integer(dtype)) {  // whose loop would set Python's error
    if (!has_array) return raise_integer(w, operands[0], operands[1]);
    if (operands[1].is_array()) refuse("an array of integers as an exponent");
    w.guard(operands[1].word() >= 0, "an integer to a negative power");
  }
  if (has_array) {
    for (const Item& x : operands) {
      if (x.is_array())
        w.guard(size_of(w, x.shape()) <= most_inexact_elements, "the arrays are large", Cause::size);
      // Whether NumPy's loop then gets that stride or a buffer depends on much else, and its bits depend on that.
      if (x.is(Sort::array) && std::ranges::any_of(operands, [](const Item& one) { return one.type.rank > 1; })) {
        for (const Word stride : x.strides()) w.guard(stride >= 0, "a math function of a matrix that is reversed");
      }
    }
    return computed_by(w, ufunc, std::move(operands));
  }
  for (int i = 0; const Item& x : operands) store_number(w, w.argument_address(4 * i++), x, false);
  w.call<ScalarUfunc>({}, "", ufunc);
  return load_number(w, w.argument_address(4 * static_cast<int>(operands.size())), dtype);
}

// An operator on NumPy's integers warns when it wraps or divides by zero, though its ufunc does not of the first.
std::optional<Word> without_overflow(Writer& w, std::string_view name, DType dtype, Word a, Word b) {
  if (name == "floor_divide" || name == "remainder") w.hope(Hope::no_overflow, differ(b, 0));
  if (name != "add" && name != "subtract" && name != "multiply") return {};
  if (dtype == int64) {
    const Code code = name == "add"        ? Code::checked_add
                      : name == "subtract" ? Code::checked_sub
                                           : Code::checked_mul;
    return w.checked(code, a, b, w.exit_for(Hope::no_overflow));
  }
  const Word result = name == "add" ? a + b : name == "subtract" ? a - b : a * b;
  w.hope(Hope::no_overflow, dtype != uint64      ? equal(extend(result, dtype), result)
                            : name == "multiply" ? equal(compute(Code::mul_high, a, b), 0)
                                                 : !below(name == "add" ? result : a, b));
  return result;
}

// The operators of NumPy's numbers have code of their own, which differs from the ufunc's in places.
Item operate_on_numbers(Writer& w, std::string_view name, std::vector<Item> x) {
  const bool has_boolean =
      std::ranges::any_of(x, [](const Item& one) { return one.dtype() == boolean && !one.type.is_python; });
  std::vector<DType> own;
  own.reserve(x.size());
  for (const Item& one : x) own.push_back(one.type.is_python ? boolean : one.dtype());
  const Ufunc ufunc = prepare(w, name, x);
  const DType dtype = ufunc.dtypes[0];
  if (is_complex(dtype) && (name.starts_with("less") || name.starts_with("greater")))
    refuse("the order of complex numbers");
  // It leaves the op to the ufunc if the result's dtype is that of neither operand, or the first is a boolean.
  const bool is_left_to_ufunc = std::ranges::count(own, dtype) == 0 || (has_boolean && own[0] == boolean);
  if (is_integer(dtype) && x.size() == 2 && w.hopes(Hope::no_overflow)) {
    if (const std::optional<Word> result = without_overflow(w, name, dtype, x[0].word(), x[1].word()))
      return number(dtype, {*result});
  }
  const bool is_special =
      is_inexact(dtype) && (name == "power" || (is_complex(dtype) && (name == "multiply" || name == "absolute")));
  if (is_special && has_boolean) refuse("{} of a NumPy bool", name);
  if (!is_special || is_left_to_ufunc) return apply(w, name, ufunc, std::move(x));
  if (name == "multiply") return lowered(w, Formula::map(Op::multiply, dtype), dtype, x);
  if (name == "power" && is_complex(dtype)) return apply(w, name, ufunc, std::move(x));
  const std::array operands{x[0].word(), name == "power" ? x[1].word() : x[0].words[1]};
  if (component(dtype) == float64) {
    double (*const hypot)(double, double) = std::hypot;
    return number(float64, {call_libm(w, name == "power" ? pow_as_libm : hypot, operands[0], operands[1])});
  }
  w.call<Libm<float>>(operands, "", name == "power" ? ::powf : ::hypotf);
  return number(float32, {w.result(0, Bank::f32)});
}

// The operator of an array calls another ufunc for a few exponents.
Item raise_array(Writer& w, const Item& x, const Item& y) {
  if (x.is_array() && x.dtype() == boolean) refuse("a power of booleans");
  if (x.is_array() && y.is_python_number() && y.dtype() == int64) {
    if (y.word().known() == 2) return call_ufunc(w, "square", {&x, 1});
    if (is_complex(x.dtype())) w.guard(differ(y.word(), 2) & differ(y.word(), -1), "a special exponent");
  }
  if (x.is_array() && y.is_python_number() && y.dtype() == float64 && is_inexact(x.dtype())) {
    if (equal(y.word(), 0.5).known() == 1) return call_ufunc(w, "sqrt", {&x, 1});
    w.guard(differ(y.word(), 0.5), "a special exponent");
  }
  return call_ufunc(w, "power", std::array{x, y});
}

}  // namespace

Ufunc find_ufunc(Writer& w, std::string_view name, std::span<const DType> dtypes) {
  std::optional<Ufunc> ufunc = w.host.ufunc(name, dtypes);
  if (!ufunc || std::ranges::count(ufunc->dtypes, float16) > 0) refuse("{} of {}", name, fusible::name(dtypes[0]));
  return std::move(*ufunc);
}

Item cast(Writer& w, const Item& x, DType dtype) {
  if (x.dtype() == dtype) return x.is_array() ? x : number(dtype, x.words);
  if (is_complex(x.dtype()) && !is_complex(dtype) && dtype != boolean) refuse("a cast that drops imaginary parts");
  if (!is_float(x.dtype()) || !is_integer(dtype)) {
    return x.is_array() ? deferred(w, Formula::cast(dtype), dtype, {x})
                        : lowered(w, Formula::cast(dtype), dtype, {&x, 1});
  }
  // What NumPy makes of a float that does not fit depends on the CPU.
  if (!x.is_array()) return fit(w, x, dtype);
  const Item floats = computed(w, x);
  for (const char* extreme : {"min", "max"}) fit(w, *reduce(w, extreme, floats, {{Sort::none}}, false), dtype);
  return deferred(w, Formula::cast(dtype), dtype, {floats});
}

Item fit(Writer& w, const Item& x, DType dtype) {
  constexpr std::string_view outside = "a number does not fit its dtype";
  if (is_complex(x.dtype()) && !is_complex(dtype)) refuse("a complex number as {}", name(dtype));
  if (!is_integer(dtype) || x.dtype() == dtype || x.dtype() == boolean) {
    const bool rounds_twice = x.type.is_python && x.dtype() == int64 && component(dtype) == float32;
    return cast(w, rounds_twice ? cast(w, x, float64) : x, dtype);
  }
  if (is_float(x.dtype())) w.guard(magnitude(x.word()) < 0x1p63, outside);
  const Word value = convert(x.word(), Bank::word);
  if ((x.dtype() == uint64) != (dtype == uint64)) w.guard(value >= 0, outside);
  if (is_float(x.dtype()) || promote_types(x.dtype(), dtype) != dtype)
    w.guard(equal(extend(value, dtype), value), outside);
  return number(dtype, {value});
}

Item call_ufunc(Writer& w, std::string_view name, Items operands) {
  std::vector<Item> x(operands.begin(), operands.end());
  const Ufunc ufunc = prepare(w, name, x);
  return apply(w, name, ufunc, std::move(x));
}

Item call_where(Writer& w, Items operands) {
  const DType dtype = common_dtype(operands.subspan(1));
  if (!operands[0].is_numeric() || std::ranges::none_of(operands, &Item::is_array)) refuse("where with no array");
  return deferred(
      w, Formula::map(Op::where, dtype), dtype,
      {cast(w, operands[0], boolean), converted(w, operands[1], dtype), converted(w, operands[2], dtype)});
}

Item operate(Writer& w, std::string_view name, Items operands) {
  if (name == "not") return python_bool(!truth_of(w, operands[0]));
  if (name == "is") {
    if (std::ranges::none_of(operands, [](const Item& x) { return x.is(Sort::none); }))
      refuse("`is`, other than with None");
    return python_bool(w.word(operands[0].type == operands[1].type ? 1 : 0));
  }
  if ((name == "equal" || name == "not_equal") && operands[0].is(Sort::text) && operands[1].is(Sort::text))
    return python_bool(w.word((operands[0].type == operands[1].type) == (name == "equal") ? 1 : 0));
  if (std::ranges::any_of(operands, [](const Item& x) { return x.type.is_partial; }))
    return apply_mask(w, name, operands);
  common_dtype(operands);
  if (name == "matmul") return multiply_matrices(w, operands[0], operands[1], false);
  if (std::ranges::any_of(operands, &Item::is_array))
    return name == "power" ? raise_array(w, operands[0], operands[1]) : call_ufunc(w, name, operands);
  // NumPy's float64 is a float of Python's too, so a complex on its left takes it.
  const bool is_taken = operands.size() == 2 && operands[0].is_python_number() && is_complex(operands[0].dtype()) &&
                        operands[1].dtype() == float64;
  if (is_taken) return operate_in_python(w, name, std::array{operands[0], to_python(w, operands[1])});
  if (std::ranges::all_of(operands, &Item::is_python_number)) return operate_in_python(w, name, operands);
  return operate_on_numbers(w, name, {operands.begin(), operands.end()});
}

Item update(Writer& w, std::string_view name, const Item& x, const Item& y) {
  if (!x.is_array()) return operate(w, name, std::array{x, y});
  if (name == "matmul") refuse("@= on an array");
  const Item result = operate(w, name, std::array{x, y});
  if (kind(result.dtype()) > kind(x.dtype()) || result.type.rank > x.type.rank)
    refuse("an update that does not fit its array");
  // NumPy takes another loop for one element in place, which does not fuse products and sums.
  if (is_complex(result.dtype()) && !result.pending)
    w.guard(differ(size_of(w, x.shape()), 1), "a complex product of one element");
  assign(w, x, result);
  return x;
}

}  // namespace fusible::detail::loops
