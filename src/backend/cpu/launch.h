#pragma once

#include "backend/backend.h"

namespace fusible::detail::cpu {

std::unique_ptr<Launch> prepare(const Kernel& kernel, Isa isa, int threads);
std::unique_ptr<Launch> prepare(const MatrixProduct& product, Isa isa, int threads);

/// Whether a product is too short for threads and needs no scratch memory. `multiply_briefly` then gives the bits
/// that its Launch would, with nothing prepared or reserved.
bool is_brief(const MatrixProduct& product);
void multiply_briefly(const MatrixProduct& product, Buffers buffers, Isa isa);

}  // namespace fusible::detail::cpu
