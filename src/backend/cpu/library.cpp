// The functions that kernels call: SLEEF for real math, libm for complex math, and loops over integers.
#include "backend/cpu/library.h"

#include <dlfcn.h>
#include <sleef.h>

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstring>

#include "backend/cpu/integer_loops.h"
#include "core/fail.h"

namespace fusible::detail::cpu {
namespace {

// ---- real functions

struct RealFunction {
  std::string_view name;
  std::string_view accuracy;  // SLEEF's suffix: "u35" is within 3.5 ULP
  double (*unary)(double) = nullptr;
  double (*binary)(double, double) = nullptr;
};

const std::array real_functions = std::to_array<RealFunction>({
    {"acos", "u35", ::acos},
    {"acosh", "u10", ::acosh},
    {"asin", "u35", ::asin},
    {"asinh", "u10", ::asinh},
    {"atan", "u35", ::atan},
    {"atanh", "u10", ::atanh},
    {"cos", "u35", ::cos},
    {"cosh", "u10", ::cosh},
    {"sin", "u35", ::sin},
    {"sinh", "u10", ::sinh},
    {"tan", "u35", ::tan},
    {"fmod", "", nullptr, ::fmod},
    {"hypot", "u05", nullptr, ::hypot},
    {"pow", "u10", nullptr, ::pow},
});

// SLEEF's header hides a vector width unless the whole file is compiled for it, so functions are found by name.
// The "finz" ones give the same bits at every width.
Routine::Function find_in_sleef(const RealFunction& function, Type type, Isa isa) {
  static void* const library = [] {
    Dl_info info{};
    dladdr(reinterpret_cast<void*>(&Sleef_sin_u10), &info);
    return dlopen(info.dli_fname, RTLD_NOW);
  }();
  const int lanes = isa == Isa::portable ? 1 : 256 / bit_width(type);
  const std::string symbol = fmt::format("Sleef_finz_{}{}{}_{}{}", function.name, is_wide(type) ? 'd' : 'f', lanes,
                                         function.accuracy, isa == Isa::portable ? "purecfma" : "avx2");
  void* address = dlsym(library, symbol.c_str());
  if (address == nullptr) internal_error(symbol + " is missing from SLEEF");
  return reinterpret_cast<Routine::Function>(address);
}

template <class T, int Arity>
[[gnu::always_inline]] inline T invoke(Routine::Function function, T x, T y) {
  if constexpr (Arity == 1) {
    return reinterpret_cast<T (*)(T)>(function)(x);
  } else {
    return reinterpret_cast<T (*)(T, T)>(function)(x, y);
  }
}

// SLEEF overflows early in places, as in asinh(1e20f), so libm has the last word on every result that is not
// finite.
template <class T, int Arity>
T checked(const Routine& routine, T result, T x, T y) {
  if (std::isfinite(result)) return result;
  return static_cast<T>(invoke<double, Arity>(routine.exact, x, y));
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

template <class T, int Arity>
FUSIBLE_TARGET_AVX2 void real_vector(const Routine* self, void* lanes, std::int64_t count) {
  using V = Vector<T>;
  constexpr std::int64_t width = sizeof(V) / sizeof(T);
  V* x = static_cast<V*>(lanes);
  const V* y = x + (Arity - 1) * count / width;
  for (std::int64_t i = 0; i < count / width; ++i) {
    V result;
    if constexpr (Arity == 1) {
      result = reinterpret_cast<V (*)(V)>(self->fast)(x[i]);
    } else {
      result = reinterpret_cast<V (*)(V, V)>(self->fast)(x[i], y[i]);
    }
    if (any_lane(result * 0 != 0)) [[unlikely]] {
      for (int lane = 0; lane < width; ++lane)
        result[lane] = checked<T, Arity>(*self, result[lane], x[i][lane], y[i][lane]);
    }
    x[i] = result;
  }
}

template <class T>
Routine real_routine(const RealFunction& function, Type type, Isa isa) {
  const Routine::Function fast = has_fma() ? find_in_sleef(function, type, isa) : nullptr;
  const bool scalar = isa == Isa::portable;
  if (function.unary != nullptr) {
    return {scalar ? real_scalar<T, 1> : real_vector<T, 1>, fast,
            reinterpret_cast<Routine::Function>(function.unary)};
  }
  return {scalar ? real_scalar<T, 2> : real_vector<T, 2>, fast,
          reinterpret_cast<Routine::Function>(function.binary)};
}

// ---- complex functions, in double precision for both dtypes

using Complex = std::complex<double>;

Complex complex_sigmoid(const Complex& z) {
  const Complex small = std::exp(z.real() < 0 ? z : -z);
  return (z.real() < 0 ? small : 1.0) / (1.0 + small);
}

// Whole powers are multiplied out, as in NumPy, so that 1j ** 2 is exactly -1. The extra precision absorbs the
// error that a large exponent magnifies.
Complex complex_pow(const Complex& base, const Complex& exponent) {
  using Long = std::complex<long double>;
  if (exponent == 0.0) return 1;
  if (base == 0.0) return exponent.real() > 0 ? Complex() : Complex(NAN, NAN);
  const double n = exponent.real();
  if (exponent.imag() != 0 || n != std::trunc(n) || std::abs(n) >= 100)
    return Complex(std::pow(Long(base), Long(exponent)));
  Long product = base;
  for (int i = 1; i < std::abs(n); ++i) product *= Long(base);
  return Complex(n < 0 ? 1.0L / product : product);
}

struct ComplexFunction {
  std::string_view name;
  Complex (*unary)(const Complex&);
};

const std::array complex_functions = std::to_array<ComplexFunction>({
    {"cacos", [](const Complex& z) { return std::acos(z); }},
    {"cacosh", [](const Complex& z) { return std::acosh(z); }},
    {"casin", [](const Complex& z) { return std::asin(z); }},
    {"casinh", [](const Complex& z) { return std::asinh(z); }},
    {"catan", [](const Complex& z) { return std::atan(z); }},
    {"catanh", [](const Complex& z) { return std::atanh(z); }},
    {"ccos", [](const Complex& z) { return std::cos(z); }},
    {"ccosh", [](const Complex& z) { return std::cosh(z); }},
    {"cexp", [](const Complex& z) { return std::exp(z); }},
    {"clog", [](const Complex& z) { return std::log(z); }},
    {"csigmoid", complex_sigmoid},
    {"csin", [](const Complex& z) { return std::sin(z); }},
    {"csinh", [](const Complex& z) { return std::sinh(z); }},
    {"csqrt", [](const Complex& z) { return std::sqrt(z); }},
    {"ctan", [](const Complex& z) { return std::tan(z); }},
    {"ctanh", [](const Complex& z) { return std::tanh(z); }},
});

template <class T, int Arity>
void complex_loop(const Routine* self, void* lanes, std::int64_t count) {
  T* parts = static_cast<T*>(lanes);
  for (std::int64_t i = 0; i < count; ++i) {
    Complex z(parts[i], parts[count + i]);
    if constexpr (Arity == 1) {
      z = reinterpret_cast<Complex (*)(const Complex&)>(self->exact)(z);
    } else {
      z = complex_pow(z, Complex(parts[2 * count + i], parts[3 * count + i]));
    }
    parts[i] = static_cast<T>(z.real());
    parts[count + i] = static_cast<T>(z.imag());
  }
}

template <class T>
Routine float_routine(std::string_view name, Type type, Isa isa) {
  if (name == "cpow") return {complex_loop<T, 2>};
  if (const auto* row = std::ranges::find(complex_functions, name, &ComplexFunction::name);
      row != complex_functions.end()) {
    return {complex_loop<T, 1>, nullptr, reinterpret_cast<Routine::Function>(row->unary)};
  }
  const auto* row = std::ranges::find(real_functions, name, &RealFunction::name);
  return row != real_functions.end() ? real_routine<T>(*row, type, isa) : Routine{};
}

template <class T>
Routine integer_routine(std::string_view name, Isa isa) {
  if (name == "gcd") return {isa == Isa::portable ? gcd_scalar<T> : gcd_vector<T>};
  if (name == "integer_pow") return {integer_pow<T>};
  return name == "divide" ? Routine{integer_divide<T>} : Routine{};
}

}  // namespace

Routine find_routine(std::string_view name, Type type, Isa isa) {
  Routine routine;
  if (type == Type::f32) routine = float_routine<float>(name, type, isa);
  if (type == Type::f64) routine = float_routine<double>(name, type, isa);
  if (type == Type::u32) routine = integer_routine<std::uint32_t>(name, isa);
  if (type == Type::u64) routine = integer_routine<std::uint64_t>(name, isa);
  if (routine.run == nullptr) internal_error(fmt::format("the CPU library has no function {}", name));
  return routine;
}

}  // namespace fusible::detail::cpu
