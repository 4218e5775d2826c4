#include "backend/cpu/library/scatter.h"

#include <algorithm>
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

template <class T, auto widen, auto narrow>
void combine_as(const Scatter& scatter) {
  const auto with = [&](auto combine) {
    run_as<T>(scatter, [=](T old, T value) -> T { return narrow(combine(widen(old), widen(value))); });
  };
  switch (scatter.landing) {
    case Landing::multiplies: return with(std::multiplies{});
    case Landing::max: return with([](auto a, auto b) { return a >= b || std::isnan(a) ? a : b; });
    case Landing::min: return with([](auto a, auto b) { return a <= b || std::isnan(a) ? a : b; });
    case Landing::fmax: return with([](auto a, auto b) { return a >= b || std::isnan(b) ? a : b; });
    case Landing::fmin: return with([](auto a, auto b) { return a <= b || std::isnan(b) ? a : b; });
    default: return with(std::plus{});
  }
}

// Apart from their order, signed integers behave as unsigned ones.
template <class T>
void on_integers(const Scatter& scatter) {
  using Signed = std::make_signed_t<T>;
  const auto by_order = [&](auto choose) {
    is_signed(scatter.dtype) ? run_as<Signed>(scatter, choose) : run_as<T>(scatter, choose);
  };
  switch (scatter.landing) {
    case Landing::replaces: return run_as<T>(scatter, [](T /*old*/, T value) { return value; });
    case Landing::adds: return run_as<T>(scatter, std::plus<T>{});
    case Landing::multiplies: return run_as<T>(scatter, [](T a, T b) -> T { return 1U * a * b; });
    case Landing::max:
    case Landing::fmax: return by_order(std::ranges::max);
    case Landing::min:
    case Landing::fmin: return by_order(std::ranges::min);
    case Landing::bit_and: return run_as<T>(scatter, std::bit_and<T>{});
    case Landing::bit_or: return run_as<T>(scatter, std::bit_or<T>{});
    case Landing::bit_xor: return run_as<T>(scatter, std::bit_xor<T>{});
  }
}

template <class T>
void on_complex(const Scatter& scatter) {
  if (scatter.landing == Landing::adds) return run_as<T>(scatter, std::plus<T>{});
  run_as<T>(scatter, [](T /*old*/, T value) { return value; });
}

}  // namespace

void run(const Scatter& scatter) {
  const StandardFloatMode mode;
  constexpr auto same = [](auto value) { return value; };
  if (scatter.dtype == DType::complex64) return on_complex<std::complex<float>>(scatter);
  if (scatter.dtype == DType::complex128) return on_complex<std::complex<double>>(scatter);
  if (scatter.dtype == DType::boolean && scatter.landing == Landing::adds)
    return run_as<std::uint8_t>(scatter, std::logical_or{});
  if (scatter.landing != Landing::replaces) {
    switch (scatter.dtype) {
      case DType::float16: return combine_as<std::uint16_t, from_half, [](float x) { return to_half(x); }>(scatter);
      case DType::bfloat16:
        return combine_as<std::uint16_t, from_bfloat, [](float x) { return to_bfloat(x); }>(scatter);
      case DType::float32: return combine_as<float, same, same>(scatter);
      case DType::float64: return combine_as<double, same, same>(scatter);
      default: break;
    }
  }
  switch (itemsize(scatter.dtype)) {
    case 1: return on_integers<std::uint8_t>(scatter);
    case 2: return on_integers<std::uint16_t>(scatter);
    case 4: return on_integers<std::uint32_t>(scatter);
    default: return on_integers<std::uint64_t>(scatter);
  }
}

}  // namespace fusible::detail::cpu
