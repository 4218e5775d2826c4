#pragma once

#include <string>
#include <vector>

#include "fusible/dtype.h"

// The inner half of the kernel IR: straight-line typed primitives that compute one element.
// Narrow integers, float16 and complex numbers are lowered to these few types, so no back end knows about ops.
namespace fusible::detail {

/// The type of a value in a register.
enum class Type : std::uint8_t { boolean, i32, u32, i64, u64, f32, f64 };

constexpr bool is_float(Type type) { return type == Type::f32 || type == Type::f64; }
constexpr bool is_signed(Type type) { return type == Type::i32 || type == Type::i64; }
constexpr bool is_unsigned(Type type) { return type == Type::u32 || type == Type::u64; }
constexpr bool is_integer(Type type) { return is_signed(type) || is_unsigned(type); }
constexpr bool is_wide(Type type) { return type == Type::i64 || type == Type::u64 || type == Type::f64; }
constexpr int bit_width(Type type) { return is_wide(type) ? 64 : 32; }
constexpr Type unsigned_type(Type type) { return is_wide(type) ? Type::u64 : Type::u32; }
constexpr Type signed_type(Type type) { return is_wide(type) ? Type::i64 : Type::i32; }

/// The type that holds a dtype, or each part of a complex one.
constexpr Type register_type(DType dtype) {
  switch (component(dtype)) {
    case DType::boolean: return Type::boolean;
    case DType::int64: return Type::i64;
    case DType::uint64: return Type::u64;
    case DType::float64: return Type::f64;
    default: return is_inexact(dtype) ? Type::f32 : is_signed(dtype) ? Type::i32 : Type::u32;
  }
}

/// Integer arithmetic wraps, and float arithmetic is IEEE 754. No primitive traps.
enum class Prim : std::uint8_t {
  constant,   ///< the immediate's bits
  parameter,  ///< the run-time scalar numbered by the immediate
  load,       ///< this element of the stream numbered by the immediate, widened
  gather,  ///< the element of that stream at an i64 index, widened; a lane past the end of the loop reads nothing
  add,     //

  sub,         //
  mul,         //
  div,         ///< floats, or unsigned integers with a divisor that is not zero
  mul_high,    ///< the upper half of an unsigned product
  mul_halves,  ///< the u64 product of the low 32 bits of two u64
  fma,         //
  sqrt,        //
  min,         ///< a < b ? a : b
  max,         ///< a > b ? a : b
  bit_and,     //
  bit_or,      //
  bit_xor,     //
  shl,         ///< the count must lie below the width
  shr,         ///< likewise; arithmetic for signed types
  eq,          //
  ne,          //
  lt,          //
  le,          //
  select,      ///< a ? b : c
  convert,     ///< as static_cast between numbers; a float that becomes an integer must fit
  bitcast,     //
  floor,       //
  ceil,        //
  trunc,       //
  rint,        //
  round_half,  ///< the nearest float16 to an f32, as an f32
  call,        ///< the first result of the library function numbered by the immediate
  second,      ///< the second result of a call
};

/// The position of an instruction in its body, which also names its value.
using ValueId = std::int32_t;
inline constexpr ValueId no_value = -1;

struct Instr {
  Prim prim;
  Type type;
  std::array<ValueId, 4> args{no_value, no_value, no_value, no_value};
  std::uint64_t immediate = 0;

  friend auto operator<=>(const Instr&, const Instr&) = default;
};

/// Writes a value to this element of a stream. Stores happen after every load, so a kernel may run in place.
struct Store {
  std::int32_t stream;
  ValueId value;
};

struct Body {
  std::vector<DType> streams;               ///< each stream's format in memory, which is never complex
  std::vector<std::string_view> functions;  ///< the library functions that are called, by name
  std::vector<Instr> instrs;
  std::vector<Store> stores;
};

/// Bytes that are equal exactly when two bodies are.
std::string fingerprint(const Body& body);

/// The rough time of one element, in additions.
std::int64_t cost(const Body& body);

}  // namespace fusible::detail
