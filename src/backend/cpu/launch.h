#pragma once

#include "backend/backend.h"

namespace fusible::detail::cpu {

std::unique_ptr<Launch> prepare(const Kernel& kernel, Isa isa, int threads);
std::unique_ptr<Launch> prepare(const MatrixProduct& product, Isa isa, int threads);

}  // namespace fusible::detail::cpu
