// Digamma has a root between every two negative integers, and near each the reflection formula cancels. The more it
// does, the wider the type that it is worked out in.
#include "backend/cpu/math/digamma.h"

#include <numbers>

namespace fusible::detail::cpu {
namespace {

#ifdef __x86_64__
using Quad = __float128;
#else
using Quad = long double;
#endif

long double log_of(long double x) { return std::log(x); }
long double tan_of(long double x) { return std::tan(x); }
#ifdef __x86_64__
extern "C" Quad logf128(Quad) noexcept;
extern "C" Quad tanf128(Quad) noexcept;
Quad log_of(Quad x) { return logf128(x); }
Quad tan_of(Quad x) { return tanf128(x); }
#endif

// The numerator and denominator of B(2k) / 2k, from k = 12 down.
constexpr std::array<std::array<double, 2>, 12> series{{{-236364091, 65520},
                                                        {77683, 276},
                                                        {-174611, 6600},
                                                        {43867, 14364},
                                                        {-3617, 8160},
                                                        {1, 12},
                                                        {-691, 32760},
                                                        {1, 132},
                                                        {-1, 240},
                                                        {1, 252},
                                                        {-1, 120},
                                                        {1, 12}}};

// digamma(1 - x) - pi * cot(pi * x). The recurrence moves 1 - x up to `start`, where the series is accurate enough.
template <class T>
double reflected(double x, double start) {
  const T pi = T{std::numbers::pi} + T{0x1.1a62633145c07p-53} + T{-0x1.f1976b7ed8fbcp-109};
  T z = 1 - T{x};
  T sum = 0;
  for (; z < start; z += 1) sum += 1 / z;
  T tail = 0;
  for (const auto& [numerator, denominator] : series) tail = (tail + T{numerator} / denominator) / (z * z);
  return static_cast<double>(log_of(z) - (1 / (2 * z) + tail + sum) - pi / tan_of(pi * (x - std::rint(x))));
}

double reflect(double x, double mirrored) {
  if (!(x < 0) || x == std::floor(x)) return NAN;
  const auto pole =
      std::numbers::pi_v<long double> / std::tan(std::numbers::pi_v<long double> * (x - std::rint(x)));
  const auto estimate = static_cast<double>(mirrored - pole);
  const double size = std::abs(mirrored) + 1;
  if (std::abs(estimate) > 4 * size) return estimate;
  return std::abs(estimate) > size / 128 ? reflected<long double>(x, 10) : reflected<Quad>(x, 40);
}

void run(const Routine* /*self*/, void* lanes, std::int64_t count) {
  auto* x = static_cast<double*>(lanes);
  for (std::int64_t i = 0; i < count; ++i) x[i] = reflect(x[i], x[count + i]);
}

}  // namespace

Routine digamma_routine() { return {run}; }

}  // namespace fusible::detail::cpu
