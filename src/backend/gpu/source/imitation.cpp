#include "backend/gpu/source/imitation.h"

#include "core/fail.h"
#include "kernel/rewrite.h"

namespace fusible::detail::gpu {
namespace {

constexpr std::uint64_t sign_of_wide = std::uint64_t{1} << 63;

// Float64 has more than twice the digits, so rounding twice gives what rounding once would.
Value through_float64(Builder& builder, const Instr& instr, ValueId /*id*/) {
  if (instr.type != Type::f32 || (instr.prim != Prim::div && instr.prim != Prim::sqrt)) return builder.emit(instr);
  const auto wide = [&](std::size_t i) { return convert({&builder, instr.args[i]}, Type::f64); };
  return convert(instr.prim == Prim::div ? wide(0) / wide(1) : sqrt(wide(0)), Type::f32);
}

// ---- arithmetic on the bits of float64 values

Value imitated(std::string_view function, Type result, std::initializer_list<Value> args) {
  return args.begin()->builder->call(function, result, args);
}

Value bits_for(Value model, double value) { return like(model, std::bit_cast<std::uint64_t>(value)); }
Value wide_fma(Value x, Value y, Value z) { return imitated("wide_fma", Type::u64, {x, y, z}); }
Value wide_sum(Value x, Value y) { return wide_fma(x, bits_for(x, 1), y); }
Value wide_order(Value x, Value y) { return imitated("wide_order", Type::i32, {x, y}); }
Value wide_less(Value x, Value y) { return wide_order(x, y) < 0; }
Value widened(Value single) { return imitated("wide_from_f32", Type::u64, {single}); }
Value narrowed(Value x) { return imitated("wide_to_f32", Type::f32, {x}); }

Value wide_whole(Prim prim, Value x) {
  const Value sign = x & sign_of_wide;
  const Value size = x ^ sign;
  const Value nearest = wide_sum(wide_sum(size, bits_for(x, 0x1p52)), bits_for(x, -0x1p52));
  const Value below = select(nearest > size, wide_sum(nearest, bits_for(x, -1)), nearest);
  const Value above = select(nearest < size, wide_sum(nearest, bits_for(x, 1)), nearest);
  const Value whole = prim == Prim::rint    ? nearest
                      : prim == Prim::trunc ? below
                      : prim == Prim::floor ? select(sign == 0, below, above)
                                            : select(sign == 0, above, below);
  return select(size < bits_for(x, 0x1p52), whole | sign, x);
}

Value wide_conversion(Value x, Type from, Type to) {
  if (from == Type::f32) return widened(x);
  if (to == Type::f32) return narrowed(x);
  if (from == Type::f64) return convert(imitated("wide_to_integer", Type::u64, {x}), to);
  const Value bits = bitcast(convert(x, is_signed(from) ? Type::i64 : Type::u64), Type::u64);
  const Value sign = is_signed(from) ? bits & sign_of_wide : like(bits, 0);
  return imitated("wide_from_integer", Type::u64, {select(sign == 0, bits, 0 - bits)}) | sign;
}

Body without_float64(const Body& body) {
  Body result = rewrite(body, [&](Builder& builder, Instr instr, ValueId id) {
    const ValueId first = body.instrs[id].args[0];
    const Type from = first != no_value ? body.instrs[first].type : instr.type;
    const Type to = instr.type;
    if (from != Type::f64 && to != Type::f64) return builder.emit(instr);
    if (to == Type::f64) instr.type = Type::u64;
    const Value x{&builder, instr.args[0]};
    const Value y{&builder, instr.args[1]};
    using enum Prim;
    switch (instr.prim) {
      case add: return wide_sum(x, y);
      case sub: return wide_sum(x, y ^ sign_of_wide);
      case mul: return wide_fma(x, y, bits_for(x, -0.0));
      case fma: return wide_fma(x, y, {&builder, instr.args[2]});
      case div: return imitated("wide_quotient", Type::u64, {x, y});
      case sqrt: return imitated("wide_root", Type::u64, {x});
      case min: return detail::select(wide_less(x, y), x, y);
      case max: return detail::select(wide_less(y, x), x, y);
      case eq: return wide_order(x, y) == 0;
      case ne: return wide_order(x, y) != 0;
      case lt: return wide_less(x, y);
      case le: return wide_order(x, y) <= 0;
      case floor:
      case ceil:
      case trunc:
      case rint: return wide_whole(instr.prim, x);
      case convert: return wide_conversion(x, from, to);
      case bitcast: return detail::bitcast(x, instr.type);
      case call:
        for (ValueId& arg : instr.args) arg = arg != no_value ? narrowed({&builder, arg}).id : no_value;
        instr.type = Type::f32;
        return widened(builder.emit(instr));
      default: return builder.emit(instr);
    }
  });
  std::ranges::replace(result.streams, DType::float64, DType::uint64);
  return result;
}

bool needs_float64(const Pass& pass) {
  for (std::size_t stream = 0; stream < pass.accesses.size(); ++stream) {
    if (pass.accesses[stream].reduction && pass.body.streams[stream] == DType::float64) return true;
  }
  return pass.calls_on_float64;
}

}  // namespace

Kernel with_imitations(Kernel kernel, const Target& target) {
  for (Pass& pass : kernel.passes) {
    if (!target.rounds_quotients) pass.body = rewrite(pass.body, through_float64);
    if (target.has_float64) continue;
    if (needs_float64(pass))
      fail<TypeError>("an operand is computed in float64, which this device lacks; use float32, or the CPU");
    pass.body = without_float64(pass.body);
  }
  return kernel;
}

// A finite number that is not zero is `significand` times 2 to the power `exponent`, with bit 52 the highest set.
constinit const std::string_view imitations = R"(
#define WIDE_SIGN ((u64)1 << 63)
#define WIDE_INFINITY ((u64)0x7ff << 52)
#define WIDE_NAN ((u64)0xfff << 51)

INLINE int wide_scale(u64 size) { return size >> 52 == 0 ? leading_zeros_u64(size) - 11 : 0; }
INLINE u64 significand(u64 size) { return (size << wide_scale(size) & (((u64)1 << 52) - 1)) | (u64)1 << 52; }
INLINE int exponent_of(u64 size) { return (size >> 52 == 0 ? 1 - wide_scale(size) : (int)(size >> 52)) - 1075; }

// The bits of the float nearest to m * 2^e, for an m that is not zero. Its last bit stands for any that were lost.
INLINE u64 rounded(u64 m, int e, int digits, int lowest_unit, u64 infinity) {
  const int zeros = leading_zeros_u64(m), usual = e - zeros + 64 - digits;
  const int unit = usual > lowest_unit ? usual : lowest_unit, dropped = unit - e + zeros;
  if (dropped > 64) return 0;
  if ((u64)(unit - lowest_unit) >= infinity >> (digits - 1)) return infinity;
  const u64 kept = m << zeros >> 1 >> (dropped - 1), rest = m << zeros << (64 - dropped);
  const u64 bits = ((u64)(unit - lowest_unit) << (digits - 1)) + kept + (rest > WIDE_SIGN - (kept & 1));
  return least(bits, infinity);
}
INLINE u64 wide_rounded(u64 m, int e) { return rounded(m, e, 53, -1074, WIDE_INFINITY); }

typedef struct { u64 high, low; } Long;

INLINE Long shifted_down(Long x, int by) {
  if (by >= 64) { x.low = x.high | (x.low != 0); x.high = 0; by = least(by - 64, 63); }
  const u64 lost = x.low << 1 << (63 - by);
  x.low = x.low >> by | x.high << 1 << (63 - by) | (lost != 0);
  x.high >>= by;
  return x;
}

// Both terms end in at least 20 zeros, so where many digits cancel, none has been lost.
OUTLINE u64 wide_fma(u64 x, u64 y, u64 z) {
  const u64 p = x & ~WIDE_SIGN, q = y & ~WIDE_SIGN, r = z & ~WIDE_SIGN;
  u64 sign = (x ^ y) & WIDE_SIGN;
  const bool subtracts = sign != (z & WIDE_SIGN);
  if (p > WIDE_INFINITY || q > WIDE_INFINITY || r > WIDE_INFINITY) return WIDE_NAN;
  if (p == WIDE_INFINITY || q == WIDE_INFINITY)
    return p == 0 || q == 0 || (r == WIDE_INFINITY && subtracts) ? WIDE_NAN : sign | WIDE_INFINITY;
  if (p == 0 || q == 0 || r == WIDE_INFINITY) return r == 0 ? z & sign : z;
  const u64 first = significand(p) << 10, second = significand(q) << 10;
  Long u = {mul_high_u64(first, second), first * second}, v = {r == 0 ? 0 : significand(r) << 9, 0};
  const int of_u = exponent_of(p) + exponent_of(q) - 20, of_v = r == 0 ? of_u : exponent_of(r) - 73;
  const int e = of_u > of_v ? of_u : of_v;
  u = shifted_down(u, e - of_u);
  v = shifted_down(v, e - of_v);
  if (subtracts && (u.high < v.high || (u.high == v.high && u.low < v.low))) {
    const Long smaller = u;
    u = v;
    v = smaller;
    sign ^= WIDE_SIGN;
  }
  const u64 low = subtracts ? u.low - v.low : u.low + v.low;
  const u64 high = subtracts ? u.high - v.high - (u.low < v.low) : u.high + v.high + (low < u.low);
  if (high == 0) return low == 0 ? 0 : sign | wide_rounded(low, e);
  const int zeros = leading_zeros_u64(high);
  return sign | wide_rounded(high << zeros | low >> (64 - zeros) | (low << zeros != 0), e + 64 - zeros);
}

OUTLINE u64 wide_quotient(u64 x, u64 y) {
  const u64 p = x & ~WIDE_SIGN, q = y & ~WIDE_SIGN, sign = (x ^ y) & WIDE_SIGN;
  if (p > WIDE_INFINITY || q > WIDE_INFINITY || (p == q && (p == 0 || p == WIDE_INFINITY))) return WIDE_NAN;
  if (p == WIDE_INFINITY || q == 0) return sign | WIDE_INFINITY;
  if (p == 0 || q == WIDE_INFINITY) return sign;
  const u64 divisor = significand(q);
  u64 rest = significand(p), digits = 0;
  for (int i = 0; i < 56; ++i) {
    const bool fits = rest >= divisor;
    digits = digits << 1 | fits;
    rest = (fits ? rest - divisor : rest) << 1;
  }
  return sign | wide_rounded(digits << 1 | (rest != 0), exponent_of(p) - exponent_of(q) - 56);
}

OUTLINE u64 wide_root(u64 x) {
  if (x << 1 == 0 || x == WIDE_INFINITY) return x;
  if (x > WIDE_INFINITY) return WIDE_NAN;
  const int odd = exponent_of(x) & 1;
  u64 pairs = significand(x) << (10 + odd), rest = 0, digits = 0;
  for (int i = 0; i < 56; ++i, pairs <<= 2) {
    const u64 trial = digits << 2 | 1;
    rest = rest << 2 | pairs >> 62;
    digits = digits << 1 | (rest >= trial);
    rest -= rest >= trial ? trial : 0;
  }
  return wide_rounded(digits << 1 | (rest != 0), (exponent_of(x) - odd) / 2 - 30);
}

// Negative if x is less, and zero if they are equal.
INLINE i32 wide_order(u64 x, u64 y) {
  const u64 p = x & ~WIDE_SIGN, q = y & ~WIDE_SIGN;
  const i64 first = x == p ? (i64)p : -(i64)p, second = y == q ? (i64)q : -(i64)q;
  return p > WIDE_INFINITY || q > WIDE_INFINITY || first > second ? 1 : first < second ? -1 : 0;
}

OUTLINE u64 wide_from_integer(u64 size) { return size == 0 ? 0 : wide_rounded(size, 0); }

OUTLINE u64 wide_to_integer(u64 x) {
  const u64 p = x & ~WIDE_SIGN;
  const int e = (int)(p >> 52) - 1075;
  const u64 size = e < -52 || e > 11 ? 0 : e < 0 ? significand(p) >> -e : significand(p) << e;
  return x == p ? size : 0 - size;
}

OUTLINE u64 wide_from_f32(f32 x) {
  const u32 bits = bits_of_f32(x), field = bits >> 23 & 255, fraction = bits & 0x7fffff;
  const u64 sign = (u64)(bits >> 31) << 63;
  if (field == 255) return sign | (fraction == 0 ? WIDE_INFINITY : WIDE_NAN);
  if (field == 0) return fraction == 0 ? sign : sign | wide_rounded(fraction, -149);
  return sign | (u64)(field + 896) << 52 | (u64)fraction << 29;
}

OUTLINE f32 wide_to_f32(u64 x) {
  const u64 p = x & ~WIDE_SIGN;
  const u64 size = p > WIDE_INFINITY ? 0x7fc00000 : p == 0 ? 0 : rounded(significand(p), exponent_of(p), 24, -149, 0x7f800000);
  return f32_of((u32)size | (u32)(x >> 63) << 31);
}
)";

}  // namespace fusible::detail::gpu
