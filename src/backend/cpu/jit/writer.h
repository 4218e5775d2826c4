#pragma once

#include <cstring>
#include <map>
#include <optional>

#include "backend/cpu/jit/machine.h"

namespace fusible::detail::cpu::jit {

/// The registers of one vector of a value. If every lane is the same, one register serves as both halves.
struct Parts {
  std::array<Vreg, 2> regs{no_vreg, no_vreg};
  bool wide = false;
};

/// Appends instructions to a block of machine code. What depends on the instruction set is virtual.
/// A mask covers the lanes of one register of the values that were compared.
class Writer : Immovable {
 public:
  /// One arm of a choice.
  struct Arm {
    Vreg reg;
    std::optional<std::uint64_t> bits;  ///< if it is a constant
  };

  Writer(MachineCode& code, const Target& target) : code_(code), target_(target) {}
  virtual ~Writer() = default;

  void start(Block& block) { block_ = &block; }
  /// Whether every lane of the block's values is the same.
  bool hoisting() const { return block_ == &code_.once || block_ == &code_.each_row; }
  bool partial() const { return block_ == &code_.partial; }

  /// Appends an instruction that has no result.
  void append(const Instruction& instruction) { block_->push_back(instruction); }

  Vreg add(Instruction instruction, bool is_mask = false) {
    instruction.result = new_vreg({}, is_mask);
    append(instruction);
    return instruction.result;
  }

  Vreg compute(Encoder encode, Vreg a, Vreg b = no_vreg, Vreg c = no_vreg, std::int32_t immediate = 0) {
    return add({.sources = {a, b, c}, .encode = encode, .immediate = immediate});
  }

  /// A constant vector whose 32-bit word i is `word(i)`.
  template <class Word>
  Vreg pattern(Word word) {
    Words words{};
    for (int i = 0; i < target_.lanes(); ++i) words[i] = static_cast<std::uint32_t>(word(i));
    const auto [entry, is_new] = patterns_.try_emplace(words);
    if (is_new) {
      entry->second = new_vreg({Home::Kind::constant, static_cast<std::int32_t>(patterns_.size() - 1)}, false);
      const auto* bytes = reinterpret_cast<const std::uint8_t*>(words.data());
      code_.constants.insert(code_.constants.end(), bytes, bytes + target_.vector_bytes);
    }
    return entry->second;
  }

  Vreg constant(std::uint64_t bits, bool wide = false) {
    return pattern([&](int i) { return wide && i % 2 == 1 ? bits >> 32 : bits; });
  }

  /// The number of each lane, in one part of a value.
  Vreg lane_numbers(bool wide, int part) {
    return pattern([&](int i) { return !wide ? i : i % 2 == 1 ? 0 : (i + part * target_.lanes()) / 2; });
  }

  /// It is read from the first bits of a constant vector.
  Vreg constant_mask(bool truth) {
    return new_vreg(code_.homes[constant(truth ? ~std::uint64_t{0} : 0)], target_.mask_registers > 0);
  }

  template <class Make>
  Parts each_part(bool wide, Make make) {
    const Vreg first = make(0);
    return {{first, wide && !hoisting() ? make(1) : first}, wide};
  }

  /// A legal primitive on one register of each operand. Conversions and choices are not among them.
  virtual Vreg apply(Prim prim, Type type, Vreg a, Vreg b = no_vreg, Vreg c = no_vreg) = 0;
  virtual Vreg choose(Vreg condition, const Arm& yes, const Arm& no, bool wide) = 0;

  virtual Parts convert(const Parts& x, Type from, Type to) = 0;
  virtual Vreg shift(Prim prim, Type type, Vreg x, std::uint64_t count) = 0;

  /// A vector that is zero if a gather's indices are a run, or `no_vreg` if looking for one would not pay.
  virtual Vreg strays(const Parts& indices) = 0;

  /// The first or second element of each pair in two registers, and the reverse. An element has `size` bytes.
  virtual Vreg split_pairs(Vreg low, Vreg high, int size, int which) = 0;
  virtual std::array<Vreg, 2> join_pairs(Vreg firsts, Vreg seconds, int size) = 0;

  /// The same mask, for values of the other width.
  virtual Parts resize_mask(const Parts& mask) = 0;

  /// Between a register's lanes and a format narrower than 32 bits, which fills the low end of a register.
  virtual Vreg unpack(Vreg packed, DType format) = 0;
  virtual Vreg pack(Vreg lanes, DType format) = 0;

  /// Elements of a format that lie `spacing` bytes apart in a register, in its lanes.
  virtual Vreg unpack_spaced(Vreg packed, DType format, int spacing) = 0;

  /// In a partial block, the mask of one part of elements of this size, or `no_vreg` if there is none.
  virtual Vreg existing_lanes(int size, int part) = 0;

  /// The same, if a load or store can take it.
  virtual Vreg mask_for_move(int size, int part) { return existing_lanes(size, part); }

 protected:
  /// A mask of the 32-bit words that exist, in one register's worth of elements of at least that size.
  Vreg existing_words(int size, int part) {
    const auto [entry, is_new] = existing_words_.try_emplace({size, part});
    if (is_new) {
      const Vreg columns = pattern([&](int i) { return (i + part * target_.lanes()) / (size / 4); });
      entry->second = apply(Prim::lt, Type::i32, columns, add({.form = Instruction::Form::count}));
    }
    return entry->second;
  }

  bool is_in_memory(Vreg reg) const { return code_.homes[reg].kind != Home::Kind::none; }

  /// The first 64 bits of a constant.
  std::optional<std::uint64_t> constant_bits(Vreg reg) const {
    const Home& home = code_.homes[reg];
    if (home.kind != Home::Kind::constant) return std::nullopt;
    std::uint64_t bits = 0;
    std::memcpy(&bits, &code_.constants[home.index * target_.vector_bytes], sizeof bits);
    return bits;
  }

  int lanes() const { return target_.lanes(); }
  int lane_bytes() const { return code_.lane_bytes; }

 private:
  using Words = std::array<std::uint32_t, lanes_of(Isa::avx512)>;

  Vreg new_vreg(Home home, bool is_mask) {
    code_.homes.push_back(home);
    code_.is_mask.push_back(is_mask);
    return static_cast<Vreg>(code_.homes.size() - 1);
  }

  MachineCode& code_;
  const Target& target_;
  Block* block_ = nullptr;
  std::map<Words, Vreg> patterns_;
  std::map<std::pair<int, int>, Vreg> existing_words_;
};

}  // namespace fusible::detail::cpu::jit
