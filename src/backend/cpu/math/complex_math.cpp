// Complex functions, in double precision for both dtypes. Most are libm's.
#include "backend/cpu/math/complex_math.h"

#include <dlfcn.h>

#include "core/fail.h"

namespace fusible::detail::cpu {
namespace {

using Complex = std::complex<double>;  // it is passed and returned as C's double _Complex is

Complex complex_sigmoid(Complex z) {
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

template <class T, int Arity>
void complex_loop(const Routine* self, void* lanes, std::int64_t count) {
  T* parts = static_cast<T*>(lanes);
  for (std::int64_t i = 0; i < count; ++i) {
    Complex z(parts[i], parts[count + i]);
    if constexpr (Arity == 1) {
      z = reinterpret_cast<Complex (*)(Complex)>(self->exact)(z);
    } else {
      z = complex_pow(z, Complex(parts[2 * count + i], parts[3 * count + i]));
    }
    parts[i] = static_cast<T>(z.real());
    parts[count + i] = static_cast<T>(z.imag());
  }
}

template <class T>
Routine routine_for(std::string_view name) {
  if (name == "pow") return {complex_loop<T, 2>};
  void* function = name == "sigmoid" ? reinterpret_cast<void*>(complex_sigmoid)
                                     : dlsym(RTLD_DEFAULT, fmt::format("c{}", name).c_str());
  return function != nullptr ? Routine{complex_loop<T, 1>, nullptr, reinterpret_cast<Routine::Function>(function)}
                             : Routine{};
}

}  // namespace

Routine complex_routine(std::string_view name, Type type) {
  return type == Type::f32 ? routine_for<float>(name) : routine_for<double>(name);
}

}  // namespace fusible::detail::cpu
