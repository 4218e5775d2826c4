#include "backend/cpu/library/scatter.h"

#include <functional>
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

}  // namespace fusible::detail::cpu
