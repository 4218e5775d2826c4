#pragma once

#include <cmath>

#include "backend/cpu/scalar/code.h"

// What each pure instruction means. Folding and the register machine share it.
namespace fusible::detail::cpu::scalar {

template <class T>
T as_float(std::int64_t bits) {
  if constexpr (sizeof(T) == 4) {
    return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
  } else {
    return std::bit_cast<double>(bits);
  }
}

inline std::int64_t bits_of(float x) { return std::bit_cast<std::uint32_t>(x); }
inline std::int64_t bits_of(double x) { return std::bit_cast<std::int64_t>(x); }

inline std::int64_t extended(std::int64_t bits, DType format) {
  const std::int64_t unused = 64 - 8 * itemsize(format);
  const std::uint64_t top = static_cast<std::uint64_t>(bits) << unused;
  return is_signed(format) ? static_cast<std::int64_t>(top) >> unused : static_cast<std::int64_t>(top >> unused);
}

/// `from` is the bank of the first argument.
inline bool holds(const Instr& instr, Bank from, std::int64_t a, std::int64_t b) {
  const auto test = [&](auto x, auto y) {
    return instr.test == Test::equal                               ? x == y
           : instr.test == Test::less || instr.test == Test::below ? x < y
                                                                   : x <= y;
  };
  const bool is_unsigned = instr.test == Test::below || instr.test == Test::below_equal;
  const bool result = from == Bank::f64   ? test(as_float<double>(a), as_float<double>(b))
                      : from == Bank::f32 ? test(as_float<float>(a), as_float<float>(b))
                      : is_unsigned       ? test(static_cast<std::uint64_t>(a), static_cast<std::uint64_t>(b))
                                          : test(a, b);
  return result != instr.is_negated;
}

inline bool overflows(Code code, std::int64_t a, std::int64_t b, std::int64_t& result) {
  return code == Code::checked_add   ? __builtin_add_overflow(a, b, &result)
         : code == Code::checked_sub ? __builtin_sub_overflow(a, b, &result)
                                     : __builtin_mul_overflow(a, b, &result);
}

template <class T>
std::int64_t evaluate_floats(const Instr& instr, T a, T b) {
  switch (instr.code) {
    case Code::add: return bits_of(a + b);
    case Code::sub: return bits_of(a - b);
    case Code::mul: return bits_of(a * b);
    case Code::div: return bits_of(a / b);
    case Code::sqrt: return bits_of(std::sqrt(a));
    case Code::min: return bits_of(a < b ? a : b);
    case Code::max: return bits_of(a > b ? a : b);
    case Code::convert:
      if (instr.bank == Bank::word) return std::abs(a) < 0x1p63 ? static_cast<std::int64_t>(a) : INT64_MIN;
      return instr.bank == Bank::f32 ? bits_of(static_cast<float>(a)) : bits_of(static_cast<double>(a));
    default: break;
  }
  switch (static_cast<Rounding>(instr.immediate)) {
    case Rounding::nearest: return bits_of(std::nearbyint(a));
    case Rounding::down: return bits_of(std::floor(a));
    case Rounding::up: return bits_of(std::ceil(a));
    default: return bits_of(std::trunc(a));
  }
}

/// The value of a pure instruction of one or two arguments.
inline std::int64_t evaluate(const Instr& instr, Bank from, std::int64_t a, std::int64_t b) {
  switch (instr.code) {
    case Code::bit_and: return a & b;
    case Code::bit_or: return a | b;
    case Code::bit_xor: return a ^ b;
    case Code::bitcast: return instr.bank == Bank::f32 ? a & 0xffffffff : a;
    case Code::compare: return holds(instr, from, a, b) ? 1 : 0;
    default: break;
  }
  if (from == Bank::f64) return evaluate_floats(instr, as_float<double>(a), as_float<double>(b));
  if (from == Bank::f32) return evaluate_floats(instr, as_float<float>(a), as_float<float>(b));
  const std::uint64_t x = a;
  const std::uint64_t y = b;
  switch (instr.code) {
    case Code::add: return x + y;
    case Code::sub: return x - y;
    case Code::mul: return x * y;
    case Code::div: return y != 0 ? x / y : 0;
    case Code::mul_high: return static_cast<std::int64_t>(static_cast<__uint128_t>(x) * y >> 64);
    case Code::shl: return x << (y & 63);
    case Code::shr: return x >> (y & 63);
    case Code::sar: return a >> (y & 63);
    case Code::extend: return extended(a, instr.format);
    default: return instr.bank == Bank::f32 ? bits_of(static_cast<float>(a)) : bits_of(static_cast<double>(a));
  }
}

}  // namespace fusible::detail::cpu::scalar
