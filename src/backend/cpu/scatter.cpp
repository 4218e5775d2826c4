#include "backend/cpu/scatter.h"

#include <algorithm>
#include <complex>

#include <cstring>
#include <functional>
#include <numeric>
#include <utility>
#include "core/float_mode.h"
#include "core/half.h"

namespace fusible::detail::cpu {
namespace {

template <class T, class Combine>
void run_as(const Scatter& scatter, Combine combine) {
  T* target = reinterpret_cast<T*>(scatter.target);
  const T* value = reinterpret_cast<const T*>(scatter.values);
  const std::int64_t step = scatter.repeats_value ? 0 : 1;
  const std::int64_t count = scatter.inner_count;
  const std::int64_t* inner = scatter.inner;
  if (inner == nullptr && count == 1) {
    for (const std::int64_t offset : scatter.outer)
      target[offset] = combine(target[offset], *std::exchange(value, value + step));
    return;
  }
  for (const std::int64_t offset : scatter.outer) {
    T* block = target + offset;
    if (inner != nullptr) {
      for (std::int64_t j = 0; j < count; ++j) block[inner[j]] = combine(block[inner[j]], value[j * step]);
    } else {
      for (std::int64_t j = 0; j < count; ++j) block[j] = combine(block[j], value[j * step]);
    }
    value += count * step;
  }
}

template <class T>
void add_as(const Scatter& scatter) {
  run_as<T>(scatter, [](T old, T value) { return static_cast<T>(old + value); });
}

template <class T>
void add_or_write_as(const Scatter& scatter) {
  if (scatter.adds) return add_as<T>(scatter);
  run_as<T>(scatter, [](T /*old*/, T value) { return value; });
}

}  // namespace

void run(const Scatter& scatter) {
  const StandardFloatMode mode;
  if (scatter.adds) {
    switch (scatter.dtype) {
      case DType::boolean: return run_as<std::uint8_t>(scatter, std::logical_or{});
      case DType::float16:
        return run_as<std::uint16_t>(
            scatter, [](auto old, auto value) { return to_half(from_half(old) + from_half(value)); });
      case DType::float32: return add_as<float>(scatter);
      case DType::float64: return add_as<double>(scatter);
      default: break;
    }
  }
  if (scatter.dtype == DType::complex64) return add_or_write_as<std::complex<float>>(scatter);
  switch (itemsize(scatter.dtype)) {
    case 1: return add_or_write_as<std::uint8_t>(scatter);
    case 2: return add_or_write_as<std::uint16_t>(scatter);
    case 4: return add_or_write_as<std::uint32_t>(scatter);
    case 8: return add_or_write_as<std::uint64_t>(scatter);
    default: return add_or_write_as<std::complex<double>>(scatter);
  }
}

std::int64_t count_true(std::span<const std::uint8_t> mask) {
  std::int64_t total = 0;
  while (!mask.empty()) {
    const std::size_t size = std::min<std::size_t>(mask.size(), 240);  // so that the vectors count in bytes
    std::uint8_t count = 0;
    for (const std::uint8_t flag : mask.first(size)) count += flag != 0 ? 1 : 0;
    total += count;
    mask = mask.subspan(size);
  }
  return total;
}

// Each position is written and only then kept or not, so there is no branch to mispredict. Runs of false or
// of true need no test for each.
void list_true(std::span<const std::uint8_t> mask, std::int64_t first, std::span<std::int64_t> positions) {
  constexpr std::size_t word = sizeof(std::uint64_t);
  constexpr std::uint64_t all_true = 0x0101010101010101;
  std::size_t found = 0;
  std::size_t i = 0;
  for (; found + word <= positions.size() && i + word <= mask.size(); i += word) {
    std::uint64_t flags = 0;
    std::memcpy(&flags, &mask[i], word);
    if (flags == 0) continue;
    if (flags == all_true) {
      std::iota(&positions[found], &positions[found] + word, first + static_cast<std::int64_t>(i));
      found += word;
      continue;
    }
    for (std::size_t j = 0; j < word; ++j, flags >>= 8) {
      positions[found] = first + static_cast<std::int64_t>(i + j);
      found += (flags & 0xff) != 0 ? 1 : 0;
    }
  }
  for (; found < positions.size() && i < mask.size(); ++i) {
    if (mask[i] != 0) positions[found++] = first + static_cast<std::int64_t>(i);
  }
}

}  // namespace fusible::detail::cpu
