// The functions that kernels call: SLEEF for real math, libm for complex math, and loops over integers.
#include "backend/cpu/math/routines.h"

#include <dlfcn.h>
#include <sleef.h>

#include <numeric>

#include "backend/cpu/loops/loops.h"
#include "backend/cpu/math/complex_math.h"
#include "backend/cpu/math/digamma.h"

namespace fusible::detail::cpu {
namespace {

// Their 3.5-ULP forms are about twice as fast as the 1-ULP ones, and cover the same range.
constexpr auto circular_functions = std::to_array<std::string_view>({"acos", "asin", "atan", "cos", "sin", "tan"});

// Functions are found by name, so that a new one needs no entry here. SLEEF's header would in any case hide a
// vector width unless the whole file were compiled for it.
Routine::Function find_symbol(const std::string& symbol) {
  static void* const sleef = [] {
    Dl_info info{};
    dladdr(reinterpret_cast<void*>(&Sleef_sin_u10), &info);
    return dlopen(info.dli_fname, RTLD_NOW);
  }();
  void* address = dlsym(symbol.starts_with("Sleef") ? sleef : RTLD_DEFAULT, symbol.c_str());
  return reinterpret_cast<Routine::Function>(address);
}

// The "finz" functions give the same bits at every width. The suffix is the bound on their error, in tenths of a
// ULP.
Routine::Function find_in_sleef(std::string_view name, Type type, Isa isa) {
  const int lanes = isa == Isa::portable ? 1 : static_cast<int>(lanes_of(isa)) * 32 / bit_width(type);
  const char* suffix = std::array{"purecfma", "avx2", "avx512f", "advsimd"}[static_cast<std::size_t>(isa)];
  for (const char* accuracy :
       {std::ranges::count(circular_functions, name) > 0 ? "u35" : "u10", "u05", "u15", ""}) {
    const Routine::Function found = find_symbol(
        fmt::format("Sleef_finz_{}{}{}_{}{}", name, is_wide(type) ? 'd' : 'f', lanes, accuracy, suffix));
    if (found != nullptr) return found;
  }
  return nullptr;
}

template <class T, int Arity>
[[gnu::always_inline]] inline T invoke(Routine::Function function, T x, T y) {
  if constexpr (Arity == 1) {
    return reinterpret_cast<T (*)(T)>(function)(x);
  } else {
    return reinterpret_cast<T (*)(T, T)>(function)(x, y);
  }
}

template <class T, int Arity>
void real_scalar(const Routine* self, void* lanes, std::int64_t count) {
  T* x = static_cast<T*>(lanes);
  const T* y = x + (Arity - 1) * count;
  for (std::int64_t i = 0; i < count; ++i) {
    const T result = self->fast != nullptr ? invoke<T, Arity>(self->fast, x[i], y[i]) : static_cast<T>(NAN);
    x[i] = checked<T, Arity>(*self, result, x[i], y[i]);
  }
}

// The long double form has digits to spare, and unlike lgamma it writes to no global.
double precise_lgamma(double x) {
  int sign = 0;
  return static_cast<double>(lgammal_r(x, &sign));
}

template <class T>
Routine real_routine(std::string_view name, Type type, int arity, Isa isa) {
#if defined(__clang__) && defined(__x86_64__)
  // Unless a whole file is compiled for AVX, Clang passes wide vectors in memory, where SLEEF does not look for
  // them.
  isa = Isa::portable;
#endif
  Routine routine{.fast = has_fma() ? find_in_sleef(name, type, isa) : nullptr,
                  .exact = find_symbol(std::string(name))};
  if (routine.exact == nullptr) return {};
  if (name == "lgamma") {  // SLEEF's cancels near the negative roots
    routine.exact = reinterpret_cast<Routine::Function>(precise_lgamma);
    routine.lowest = 0;
  }
  if (name == "erfc") routine.highest = is_wide(type) ? 26 : 9;  // past this it loses digits to underflow
  if (isa == Isa::portable || routine.fast == nullptr) {
    routine.run = arity == 1 ? real_scalar<T, 1> : real_scalar<T, 2>;
  } else {
    routine.run = (arity == 1 ? loops_for(isa).unary_real : loops_for(isa).binary_real)[is_wide(type)];
  }
  return routine;
}

template <class T>
void where_flagged(const Routine* self, void* lanes, std::int64_t count) {
  T* values = static_cast<T*>(lanes);
  T* x = values + count;
  const T* flags = x + count;
  if (std::all_of(flags, flags + count, [](T flag) { return flag == 0; })) return;
  self->inner(self, x, count);
  for (std::int64_t i = 0; i < count; ++i) values[i] = flags[i] != 0 ? x[i] : values[i];
}

template <class T>
Routine float_routine(std::string_view name, Type type, int arity, Isa isa) {
  if (name == "digamma_reflect") return digamma_routine();
  if (constexpr std::string_view rare = "rare_"; name.starts_with(rare)) {
    Routine routine = real_routine<T>(name.substr(rare.size()), type, 1, isa);
    routine.inner = std::exchange(routine.run, where_flagged<T>);
    return routine;
  }
  constexpr std::string_view prefix = "complex_";
  return name.starts_with(prefix) ? complex_routine(name.substr(prefix.size()), type)
                                  : real_routine<T>(name, type, arity, isa);
}

template <class T>
T integer_pow(T base, T exponent) {
  T product = 1;
  for (; exponent != 0; base *= base, exponent >>= 1) product *= (exponent & 1) != 0 ? base : 1;
  return product;
}

template <class T>
T integer_divide(T a, T b) {
  return a / b;
}

template <class T, T (*Function)(T, T)>
void integer_scalar(const Routine* /*self*/, void* lanes, std::int64_t count) {
  T* x = static_cast<T*>(lanes);
  for (std::int64_t i = 0; i < count; ++i) x[i] = Function(x[i], x[count + i]);
}

template <class T>
Routine integer_routine(std::string_view name, Isa isa) {
  const bool is_scalar = isa == Isa::portable;
  constexpr std::size_t width = sizeof(T) / 8;
  if (name == "gcd") return {is_scalar ? integer_scalar<T, std::gcd<T, T>> : loops_for(isa).gcd[width]};
  if (name == "integer_pow")
    return {is_scalar ? integer_scalar<T, integer_pow> : loops_for(isa).integer_pow[width]};
  return name == "divide" ? Routine{integer_scalar<T, integer_divide>} : Routine{};
}

}  // namespace

Routine find_routine(const Body& body, const Instr& call, Isa isa) {
  const std::string_view name = body.functions[call.immediate];
  const Type type = call.type;
  const int arity = call.args[1] == no_value ? 1 : 2;
  Routine routine;
  if (type == Type::f32) routine = float_routine<float>(name, type, arity, isa);
  if (type == Type::f64) routine = float_routine<double>(name, type, arity, isa);
  if (type == Type::u32) routine = integer_routine<std::uint32_t>(name, isa);
  if (type == Type::u64) routine = integer_routine<std::uint64_t>(name, isa);
  if (routine.run == nullptr) internal_error(fmt::format("the CPU library has no function {}", name));
  return routine;
}

}  // namespace fusible::detail::cpu
