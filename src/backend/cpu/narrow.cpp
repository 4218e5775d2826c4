#include "backend/cpu/narrow.h"

#include <algorithm>
#include <optional>

#include "kernel/rewrite.h"

namespace fusible::detail::cpu {
namespace {

// Bounds on a value's 32 bits, read as a signed number.
struct Range {
  std::int64_t low = std::numeric_limits<std::int32_t>::min();
  std::int64_t high = std::numeric_limits<std::int32_t>::max();

  static Range of_bits(std::int64_t bits, bool is_signed) {
    const std::int64_t values = std::int64_t{1} << bits;
    return is_signed ? Range{-values / 2, values / 2 - 1} : Range{0, values - 1};
  }

  bool is_in(Range outer) const { return low >= outer.low && high <= outer.high; }
  Range unless_it_wraps() const { return is_in({}) ? *this : Range{}; }
};

Range hull(Range a, Range b) { return {std::min(a.low, b.low), std::max(a.high, b.high)}; }

class Narrower {
 public:
  explicit Narrower(const Body& body) : body_(body) {
    for (const Instr& instr : body.instrs) {
      ranges_.push_back(range_of(instr).unless_it_wraps());
      is_uniform_.push_back(instr.prim != Prim::load && std::ranges::all_of(instr.args, [&](ValueId arg) {
                              return arg == no_value || is_uniform_[arg];
                            }));
    }
  }

  bool allows(int bits) const {
    const auto is_narrow = [&](DType format) { return 8 * itemsize(format) <= bits; };
    if (!std::ranges::all_of(body_.streams, is_narrow)) return false;
    std::vector<bool> is_needed(body_.instrs.size());
    for (const Store& store : body_.stores) is_needed[store.value] = true;
    for (std::size_t id = is_needed.size(); id-- > 0;) {
      if (!is_needed[id]) continue;
      const Instr& instr = body_.instrs[id];
      if (!lane_type(instr, bits)) return false;
      const bool skips_operand = extension_bits(instr) > 0 || is_high_product(instr, bits);
      for (const ValueId arg : (skips_operand ? operand(instr, 0) : instr).args) {
        if (arg != no_value) is_needed[arg] = true;
      }
    }
    return true;
  }

  Body run(int bits) const {
    std::vector<Value> values;
    return rewrite(body_, [&](Builder& builder, const Instr& instr, ValueId id) {
      return values.emplace_back(in_lanes(builder, instr, body_.instrs[id], values, bits));
    });
  }

 private:
  const Instr& operand(const Instr& instr, std::size_t place) const { return body_.instrs[instr.args[place]]; }

  // For `(x << k) >> k` with a sign, the bits of x that it keeps. Otherwise zero.
  std::int64_t extension_bits(const Instr& instr) const {
    if (instr.prim != Prim::shr || instr.type != Type::i32 || operand(instr, 1).prim != Prim::constant) return 0;
    const Instr& inner = operand(instr, 0);
    const auto kept = 32 - static_cast<std::int64_t>(operand(instr, 1).immediate);
    return inner.prim == Prim::shl && inner.args[1] == instr.args[1] && (kept == 8 || kept == 16) ? kept : 0;
  }

  bool is_high_product(const Instr& instr, int bits) const {
    if (bits != 16 || instr.prim != Prim::shr || instr.type != Type::u32) return false;
    const Instr& product = operand(instr, 0);
    return operand(instr, 1).prim == Prim::constant && operand(instr, 1).immediate == 16 &&
           product.prim == Prim::mul && both_fit(product, bits, false);
  }

  // `max(x, 0 - x)` has the right low bits even for the least x.
  bool is_magnitude(const Instr& instr, int bits) const {
    if (instr.prim != Prim::max || instr.type != Type::i32) return false;
    const Instr& other = operand(instr, 1);
    return other.prim == Prim::sub && other.args[1] == instr.args[0] && ranges_[other.args[0]].is_in({0, 0}) &&
           ranges_[instr.args[0]].is_in(Range::of_bits(bits, true));
  }

  bool both_fit(const Instr& instr, int bits, bool is_signed) const {
    return hull(ranges_[instr.args[0]], ranges_[instr.args[1]]).is_in(Range::of_bits(bits, is_signed));
  }

  Range range_of(const Instr& instr) const {
    if (instr.type == Type::boolean) return {0, 1};
    const Range a = instr.args[0] != no_value ? ranges_[instr.args[0]] : Range{};
    const Range b = instr.args[1] != no_value ? ranges_[instr.args[1]] : Range{};
    const bool is_ordered = instr.type == Type::i32 || (a.low >= 0 && b.low >= 0);
    switch (instr.prim) {
      case Prim::constant:
        return {static_cast<std::int32_t>(instr.immediate), static_cast<std::int32_t>(instr.immediate)};
      case Prim::load: return Range::of_bits(8 * itemsize(body_.streams[instr.immediate]), instr.type == Type::i32);
      case Prim::bitcast: return a;
      case Prim::select: return hull(b, ranges_[instr.args[2]]);
      case Prim::add: return {a.low + b.low, a.high + b.high};
      case Prim::sub: return {a.low - b.high, a.high - b.low};
      case Prim::mul: {
        const auto [low, high] = std::minmax({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
        return {low, high};
      }
      case Prim::min: return is_ordered ? Range{std::min(a.low, b.low), std::min(a.high, b.high)} : hull(a, b);
      case Prim::max: return is_ordered ? Range{std::max(a.low, b.low), std::max(a.high, b.high)} : hull(a, b);
      case Prim::shr:
        if (const std::int64_t bits = extension_bits(instr); bits > 0) return Range::of_bits(bits, true);
        if (instr.type == Type::i32 || a.low >= 0) return hull(a, {0, 0});
        return b.low > 0 && b.low < 32 ? Range::of_bits(32 - b.low, false) : Range{};
      case Prim::bit_and:
        if (a.low >= 0 || b.low >= 0)
          return {0, std::min(a.low >= 0 ? a.high : b.high, b.low >= 0 ? b.high : a.high)};
        [[fallthrough]];
      case Prim::bit_or:
      case Prim::bit_xor: {
        const Range both = hull(a, b);
        const auto largest = static_cast<std::uint64_t>(std::max({both.high, ~both.low, std::int64_t{0}}));
        return Range::of_bits(std::bit_width(largest) + (both.low < 0 ? 1 : 0), both.low < 0);
      }
      default: return {};
    }
  }

  // How an instruction must read its lanes, if it can run in them. Extending a sign keeps the unsigned order too.
  std::optional<Type> lane_type(const Instr& instr, int bits) const {
    switch (instr.prim) {
      case Prim::mul: return bits == 16 ? std::optional(instr.type) : std::nullopt;
      case Prim::shl: return bits == 16 && is_uniform_[instr.args[1]] ? std::optional(instr.type) : std::nullopt;
      case Prim::shr:
        if (extension_bits(instr) > 0 || is_high_product(instr, bits)) return instr.type;
        if (bits != 16 || !is_uniform_[instr.args[1]]) return std::nullopt;
        if (ranges_[instr.args[0]].is_in(Range::of_bits(bits, false))) return Type::u32;
        if (instr.type == Type::i32 && ranges_[instr.args[0]].is_in(Range::of_bits(bits, true))) return Type::i32;
        return std::nullopt;
      case Prim::min:
      case Prim::max:
      case Prim::eq:
      case Prim::ne:
      case Prim::lt:
      case Prim::le:
        if (both_fit(instr, bits, true) || is_magnitude(instr, bits)) return operand(instr, 0).type;
        return both_fit(instr, bits, false) ? std::optional(Type::u32) : std::nullopt;
      case Prim::constant:
      case Prim::parameter:
      case Prim::load:
      case Prim::add:
      case Prim::sub:
      case Prim::bit_and:
      case Prim::bit_or:
      case Prim::bit_xor:
      case Prim::select:
      case Prim::bitcast: return instr.type;
      default: return std::nullopt;
    }
  }

  // `old` is the instruction as the body has it, and `values` stand for those before it.
  Value in_lanes(Builder& builder, const Instr& instr, const Instr& old, std::span<const Value> values,
                 int bits) const {
    const std::uint64_t all = (std::uint64_t{1} << bits) - 1;
    const auto repeated = [&](std::uint64_t value) {
      return builder.constant(instr.type, (value & all) * (0xffffffff / all));
    };
    const Value a{&builder, instr.args[0]};
    const Value b{&builder, instr.args[1]};
    if (instr.prim == Prim::constant && instr.type != Type::boolean) return repeated(instr.immediate);
    if (instr.prim == Prim::bit_and && instr.type != Type::boolean && operand(old, 1).prim == Prim::constant &&
        (operand(old, 1).immediate & all) == all)
      return a;
    if (const std::int64_t kept = extension_bits(old); kept > 0) {
      const Value x = values[operand(old, 0).args[0]];
      return kept >= bits ? x : (x << repeated(8)) >> repeated(8);
    }
    if (instr.prim == Prim::select && instr.type == Type::boolean)
      return (a & b) | (~a & Value{&builder, instr.args[2]});
    if (is_high_product(old, bits))
      return binary(Prim::mul_high, values[operand(old, 0).args[0]], values[operand(old, 0).args[1]]);
    const bool compares = instr.prim >= Prim::eq && instr.prim <= Prim::le;
    const bool reads_sign =
        compares || instr.prim == Prim::shr || instr.prim == Prim::min || instr.prim == Prim::max;
    const std::optional<Type> type = lane_type(old, bits);
    if (!reads_sign || !type) return builder.emit(instr);
    const Value result = binary(instr.prim, bitcast(a, *type), bitcast(b, *type));
    return compares ? result : bitcast(result, instr.type);
  }

  const Body& body_;
  std::vector<Range> ranges_;
  std::vector<bool> is_uniform_;  // whether it is the same for every element
};

}  // namespace

int lane_bytes(const Body& body) {
  const auto is_narrow = [](DType format) { return itemsize(format) < 4; };
  const auto is_word = [](const Instr& instr) { return !is_wide(instr.type) && !is_float(instr.type); };
  if (!std::ranges::all_of(body.streams, is_narrow) || !std::ranges::all_of(body.instrs, is_word)) return 4;
  const Narrower narrower(body);
  return narrower.allows(8) ? 1 : narrower.allows(16) ? 2 : 4;
}

Body narrowed(const Body& body, int bytes) { return Narrower(body).run(8 * bytes); }

}  // namespace fusible::detail::cpu
