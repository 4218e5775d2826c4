#pragma once

#include <cstdint>
#include <span>

// Highway's VQSort, on integers only: version 1.0.3 loses infinities and crashes on NaN.
namespace fusible::detail::cpu {

/// Sorts each row of `length` keys into ascending order, on the calling thread.
void sort_keys(std::span<std::int32_t> keys, std::size_t length);
void sort_keys(std::span<std::int64_t> keys, std::size_t length);

/// Moves the lesser keys to the front, about half of them if they differ, and returns how many those are. The two
/// parts can then be sorted apart. It needs over a thousand keys, and returns zero where it has no fast way.
std::size_t split_keys(std::span<std::int32_t> keys);
std::size_t split_keys(std::span<std::int64_t> keys);

}  // namespace fusible::detail::cpu
