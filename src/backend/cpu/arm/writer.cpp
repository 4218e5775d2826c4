// The instructions of NEON, for lanes of every size. A mask is a vector whose lanes are all ones or all zeros.
#include "backend/cpu/jit/writer.h"

#include <cmath>

#include "backend/cpu/arm/assembler.h"
#include "backend/cpu/arm/target.h"
#include "core/fail.h"

namespace fusible::detail::cpu::jit {
namespace {

using A = a64::MacroAssembler;
using O = const Operands&;

constexpr std::uint64_t all_ones = ~std::uint64_t{0};
constexpr std::uint32_t no_byte = 0xff;  // in the indices of a table lookup, it gives zero

// a ? b : c. There is a form that overwrites each of the three.
void blend(Assembler& x, O o) {
  if (o.d.Aliases(o.c)) return x.Bit(o.d, o.b, o.a);
  if (o.d.Aliases(o.b)) return x.Bif(o.d, o.c, o.a);
  x.copy(o.d, o.a);
  x.Bsl(o.d, o.b, o.c);
}

void multiply_low(Assembler& x, O o) { x.Umull(o.d, low_halved(o.a), low_halved(o.b)); }
void multiply_high(Assembler& x, O o) { x.Umull2(o.d, halved(o.a), halved(o.b)); }

// These three overwrite a copy of a.

void add_product(Assembler& x, O o) { x.Fmla(o.d, o.b, o.c); }
void add_low_product(Assembler& x, O o) { x.Umlal(o.d, low_halved(o.b), low_halved(o.c)); }
void narrow_into_high(Assembler& x, O o) { x.Fcvtn2(halved(o.d), o.b); }

Encoder float_arithmetic(Prim prim) {
  switch (prim) {
    case Prim::add: return binary<&A::Fadd>;
    case Prim::sub: return binary<&A::Fsub>;
    case Prim::mul: return binary<&A::Fmul>;
    case Prim::div: return binary<&A::Fdiv>;
    case Prim::sqrt: return unary<&A::Fsqrt>;
    case Prim::floor: return unary<&A::Frintm>;
    case Prim::ceil: return unary<&A::Frintp>;
    case Prim::trunc: return unary<&A::Frintz>;
    case Prim::rint: return unary<&A::Frintn>;
    default: internal_error("not a float primitive");
  }
}

Encoder greater(Type type, bool or_equal) {
  if (is_float(type)) return or_equal ? binary<&A::Fcmge> : binary<&A::Fcmgt>;
  if (is_signed(type)) return or_equal ? binary<&A::Cmge> : binary<&A::Cmgt>;
  return or_equal ? binary<&A::Cmhs> : binary<&A::Cmhi>;
}

class NeonWriter final : public Writer {
 public:
  using Writer::Writer;

  Vreg apply(Prim prim, Type type, Vreg a, Vreg b, Vreg c) override {
    const int bytes = bytes_of(type);
    switch (prim) {
      case Prim::bit_and:
      case Prim::bit_or:
      case Prim::bit_xor: return bitwise(prim, a, b);
      case Prim::eq: return emit(is_float(type) ? binary<&A::Fcmeq> : binary<&A::Cmeq>, bytes, a, b);
      case Prim::ne: return inverted(apply(Prim::eq, type, a, b, no_vreg));
      case Prim::lt:
      case Prim::le: return emit(greater(type, prim == Prim::le), bytes, b, a);
      case Prim::min:
      case Prim::max: return extreme(prim == Prim::min, type, a, b);
      case Prim::fma: return overwrite(add_product, bytes, c, a, b);
      default: return is_float(type) ? emit(float_arithmetic(prim), bytes, a, b) : on_integers(prim, type, a, b);
    }
  }

  Vreg choose(Vreg condition, const Arm& yes, const Arm& no, bool wide) override {
    if (const std::optional<Vreg> opposite = inverse_of(condition)) return choose(*opposite, no, yes, wide);
    if (no.bits == 0) return emit(binary<&A::And>, 1, yes.reg, condition);
    if (yes.bits == 0) return emit(binary<&A::Bic>, 1, no.reg, condition);
    return emit(blend, 1, condition, yes.reg, no.reg);
  }

  Parts convert(const Parts& x, Type from, Type to) override {
    return each_part(is_wide(to), [&](int part) {
      if (is_wide(from) == is_wide(to)) return emit(change_of_kind(from, to), bytes_of(to), x.regs[part]);
      if (is_wide(to)) return emit(widening(from, part), 8, x.regs[0]);
      if (is_integer(from)) return emit(binary<&A::Uzp1>, 4, x.regs[0], x.regs[1]);
      return overwrite(narrow_into_high, 8, emit(narrowing<&A::Fcvtn>, 8, x.regs[0]), x.regs[1]);
    });
  }

  // In narrow lanes the count is repeated, and may be more than their width.
  Vreg shift(Prim prim, Type type, Vreg x, std::uint64_t count) override {
    const int bytes = bytes_of(type);
    const int bits = std::min<int>(static_cast<std::uint8_t>(count), 8 * bytes);
    if (bits == 0) return x;
    if (prim == Prim::shl && bits == 8 * bytes) return constant(0);
    const Encoder encode = prim == Prim::shl ? with_immediate<&A::Shl>
                           : is_signed(type) ? with_immediate<&A::Sshr>
                                             : with_immediate<&A::Ushr>;
    return add({.sources = {x, no_vreg, no_vreg}, .encode = encode, .immediate = bits, .bytes = bytes});
  }

  // Four elements are loaded in fewer instructions than it takes to see that they are a run.
  Vreg strays(const Parts& /*indices*/) override { return no_vreg; }

  Vreg split_pairs(Vreg low, Vreg high, int size, int which) override {
    return emit(which == 0 ? binary<&A::Uzp1> : binary<&A::Uzp2>, size, low, high);
  }

  std::array<Vreg, 2> join_pairs(Vreg firsts, Vreg seconds, int size) override {
    const Vreg low = emit(binary<&A::Zip1>, size, firsts, seconds);
    return {low, emit(binary<&A::Zip2>, size, firsts, seconds)};
  }

  Parts resize_mask(const Parts& mask) override {
    return mask.wide ? convert(mask, Type::i64, Type::i32) : convert(mask, Type::i32, Type::i64);
  }

  Vreg unpack(Vreg packed, DType format) override {
    if (format == DType::float16) return emit(widening_low<&A::Fcvtl>, 4, packed);
    const auto size = static_cast<int>(itemsize(format));
    Vreg lanes = packed;
    if (4 * size == lane_bytes()) {
      lanes = unpack_spaced(packed, format, 1);
    } else if (2 * size == lane_bytes()) {
      lanes = emit(widening(register_type(format), 0), lane_bytes(), packed);
    }
    return format == DType::boolean ? emit(binary<&A::Cmtst>, lane_bytes(), lanes, lanes) : lanes;
  }

  Vreg pack(Vreg lanes, DType format) override {
    if (format == DType::float16) return emit(narrowing<&A::Fcvtn>, 4, lanes);
    if (format == DType::boolean) lanes = bitwise(Prim::bit_and, constant(0x01010101), lanes);
    if (itemsize(format) == lane_bytes()) return lanes;
    if (2 * itemsize(format) == lane_bytes()) return emit(narrowing<&A::Xtn>, lane_bytes(), lanes);
    return emit(binary<&A::Tbl>, 1, lanes, constant(0x0c080400));
  }

  // A signed element is put at the top of its lane, and shifted down.
  Vreg unpack_spaced(Vreg packed, DType format, int spacing) override {
    const auto size = static_cast<int>(itemsize(format));
    const int start = is_signed(format) ? 4 - size : 0;
    const Vreg indices = pattern([&](int lane) {
      std::uint32_t word = 0;
      for (int byte = 0; byte < 4; ++byte)
        word |= (byte >= start && byte < start + size ? lane * spacing + byte - start : no_byte) << 8 * byte;
      return word;
    });
    return shift(Prim::shr, Type::i32, emit(binary<&A::Tbl>, 1, packed, indices), 8 * start);
  }

  Vreg existing_lanes(int size, int part) override { return existing_words(size, part); }
  Vreg mask_for_move(int /*size*/, int /*part*/) override { return no_vreg; }

 private:
  int bytes_of(Type type) const { return is_wide(type) ? 8 : lane_bytes(); }

  Vreg emit(Encoder encode, int bytes, Vreg a, Vreg b = no_vreg, Vreg c = no_vreg) {
    return add({.sources = {a, b, c}, .encode = encode, .bytes = bytes});
  }

  Vreg overwrite(Encoder encode, int bytes, Vreg a, Vreg b, Vreg c = no_vreg) {
    return add({.overwrites = true, .sources = {a, b, c}, .encode = encode, .bytes = bytes});
  }

  static Encoder change_of_kind(Type from, Type to) {
    if (is_float(to)) return is_signed(from) ? with_immediate<&A::Scvtf> : with_immediate<&A::Ucvtf>;
    return is_signed(to) ? with_immediate<&A::Fcvtzs> : with_immediate<&A::Fcvtzu>;
  }

  static Encoder widening(Type from, int part) {
    if (is_float(from)) return part == 0 ? widening_low<&A::Fcvtl> : widening_high<&A::Fcvtl2>;
    if (is_signed(from)) return part == 0 ? widening_low<&A::Sxtl> : widening_high<&A::Sxtl2>;
    return part == 0 ? widening_low<&A::Uxtl> : widening_high<&A::Uxtl2>;
  }

  // Most readers of the result can take `x` in its place, and the inversion is then pruned. A hoisted `x` would be
  // gone by then.
  Vreg inverted(Vreg x) {
    if (const std::optional<Vreg> opposite = inverse_of(x)) return *opposite;
    const Vreg result = emit(unary<&A::Mvn>, 1, x);
    if (!hoisting()) inverses_.emplace(result, x);
    return result;
  }

  std::optional<Vreg> inverse_of(Vreg x) const {
    const auto found = inverses_.find(x);
    return found != inverses_.end() ? std::optional(found->second) : std::nullopt;
  }

  Vreg bitwise(Prim prim, Vreg a, Vreg b) {
    if (prim == Prim::bit_xor) return constant_bits(b) == all_ones ? inverted(a) : emit(binary<&A::Eor>, 1, a, b);
    if (inverse_of(a)) std::swap(a, b);
    if (const std::optional<Vreg> opposite = inverse_of(b))
      return emit(prim == Prim::bit_and ? binary<&A::Bic> : binary<&A::Orn>, 1, a, *opposite);
    return emit(prim == Prim::bit_and ? binary<&A::And> : binary<&A::Orr>, 1, a, b);
  }

  // The primitives give b if either is NaN or both are zeros, which `fmin` and `fmax` do only when a is neither.
  Vreg extreme(bool is_min, Type type, Vreg a, Vreg b) {
    const int bytes = bytes_of(type);
    if (const std::optional<std::uint64_t> bits = constant_bits(a); bits && is_float(type)) {
      const double bound =
          is_wide(type) ? std::bit_cast<double>(*bits) : std::bit_cast<float>(static_cast<std::uint32_t>(*bits));
      if (bound != 0 && !std::isnan(bound)) return emit(is_min ? binary<&A::Fmin> : binary<&A::Fmax>, bytes, a, b);
    }
    if (is_float(type) || is_wide(type))
      return emit(blend, 1, emit(greater(type, false), bytes, is_min ? b : a, is_min ? a : b), a, b);
    if (is_signed(type)) return emit(is_min ? binary<&A::Smin> : binary<&A::Smax>, bytes, a, b);
    return emit(is_min ? binary<&A::Umin> : binary<&A::Umax>, bytes, a, b);
  }

  Vreg on_integers(Prim prim, Type type, Vreg a, Vreg b) {
    const int bytes = bytes_of(type);
    switch (prim) {
      case Prim::add: return emit(binary<&A::Add>, bytes, a, b);
      case Prim::sub: return emit(binary<&A::Sub>, bytes, a, b);
      case Prim::mul: return is_wide(type) ? multiply64(a, b) : emit(binary<&A::Mul>, bytes, a, b);
      case Prim::mul_high: {
        const Vreg low = emit(multiply_low, 2 * bytes, a, b);
        return emit(binary<&A::Uzp2>, bytes, low, emit(multiply_high, 2 * bytes, a, b));
      }
      case Prim::mul_halves: {
        const Vreg low = low_words(a);
        return emit(multiply_low, 8, low, low_words(b));
      }
      case Prim::shl: return emit(binary<&A::Ushl>, bytes, a, b);
      case Prim::shr:  // by a negative count
        return emit(is_signed(type) ? binary<&A::Sshl> : binary<&A::Ushl>, bytes, a,
                    emit(unary<&A::Neg>, bytes, b));
      default: internal_error("not an integer primitive");
    }
  }

  Vreg low_words(Vreg x) { return emit(narrowing<&A::Xtn>, 8, x); }

  // With the halves of b swapped, one product of 32-bit lanes has both cross terms.
  Vreg multiply64(Vreg a, Vreg b) {
    const Vreg crossed = emit(binary<&A::Mul>, 4, a, emit(unary<&A::Rev64>, 4, b));
    const Vreg high = shift(Prim::shl, Type::u64, emit(widening_high<&A::Uaddlp>, 8, crossed), 32);
    const Vreg low = low_words(a);
    return overwrite(add_low_product, 8, high, low, low_words(b));
  }

  std::map<Vreg, Vreg> inverses_;
};

}  // namespace

std::unique_ptr<Writer> make_neon_writer(MachineCode& code, const Target& target) {
  return std::make_unique<NeonWriter>(code, target);
}

}  // namespace fusible::detail::cpu::jit
