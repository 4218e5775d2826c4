#pragma once

#include <complex>
#include <cstdint>

namespace fusible::detail::cpu {

/// exp(-2 pi i k / n), for 0 <= k < n < 2^60. Each part is within 0.51 ULP, and has the same bits on every machine.
std::complex<double> root(std::int64_t k, std::int64_t n);

}  // namespace fusible::detail::cpu
