#pragma once

#include <span>

#include "backend/cpu/isa.h"

// Reads arrays of booleans, in which any byte but zero is true.
namespace fusible::detail::cpu {

std::int64_t count_true(std::span<const std::uint8_t> mask, Isa isa);

/// Fills `positions` with `first` plus the position of each true boolean, and writes nothing past its end.
void list_true(std::span<const std::uint8_t> mask, std::int64_t first, std::span<std::int64_t> positions, Isa isa);

}  // namespace fusible::detail::cpu
