#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "backend/cpu/program.h"

// Code on single values, with branches and loops, in SSA form. A guard that fails just returns its status: the
// caller undoes the stores from a log, so no other state is ever needed there.
namespace fusible::detail::cpu::scalar {

/// The position of an instruction, which also names its value.
using Id = std::int32_t;
inline constexpr Id no_id = -1;

/// What a value is held in. Every integer is extended to a word of 64 bits.
enum class Bank : std::uint8_t { none, word, f32, f64 };

/// The words that code reads and writes by number. The first two have a meaning here.
using Frame = std::uint64_t*;
inline constexpr std::int64_t fuel_word = 0;  ///< what `spend` has left
inline constexpr std::int64_t log_word = 1;   ///< the address of the next Saved

/// The old value of an element. The top byte of `place` is its size, and the rest its address.
struct Saved {
  std::uint64_t bits;
  std::uint64_t place;
};

/// What code calls. Arguments and results are in the frame, and false fails as a guard does.
using Helper = bool (*)(void* context, Frame frame);

enum class Code : std::uint8_t {
  constant,     ///< the immediate's bits
  input,        ///< the frame's word of that number, which nothing changes during a run
  parameter,    ///< of a block
  add,          //
  sub,          //
  mul,          //
  div,          ///< floats, or unsigned words with a divisor that is not zero
  mul_high,     ///< the upper half of an unsigned product
  bit_and,      //
  bit_or,       //
  bit_xor,      //
  shl,          ///< by the low 6 bits of the count, as are the next two
  shr,          //
  sar,          //
  extend,       ///< the low bits that the format holds, with their sign if it has one
  sqrt,         //
  min,          ///< a < b ? a : b
  max,          ///< a > b ? a : b
  round,        ///< by the Rounding in the immediate
  convert,      ///< between banks. Words are signed, and a float that does not fit gives any word.
  bitcast,      //
  compare,      ///< 1 if the test holds, or else 0
  select,       ///< the third argument if the test holds, or else the fourth
  checked_add,  ///< these three fail on a signed overflow
  checked_sub,  //
  checked_mul,  //
  guard,        ///< fails unless the test holds
  load,    ///< the element of the format at the first argument, plus the second << the immediate if it is there
  store,   ///< the second argument there
  save,    ///< logs the element at the first argument
  get,     ///< the frame's word of that number
  put,     //
  spend,   ///< takes the immediate from the fuel, and fails if there is too little
  call,    ///< the Helper of the number in the immediate
  jump,    ///< to `next[0]`
  branch,  ///< to `next[0]` if the test holds, or else to `next[1]`
  leave,   //
};

enum class Rounding : std::uint8_t { nearest, down, up, toward_zero };

/// Of the first two arguments. The last two take words as unsigned.
enum class Test : std::uint8_t { equal, less, less_equal, below, below_equal };

struct Instr {
  Code code;
  Bank bank = Bank::none;
  DType format = DType::int64;
  Test test = Test::equal;
  bool is_negated = false;
  std::array<Id, 4> args{no_id, no_id, no_id, no_id};
  std::int64_t immediate = 0;
  std::int32_t status = 0;  ///< what the run returns if this fails or leaves

  /// Whether it belongs to no block, and has its value throughout.
  bool is_fixed() const { return code == Code::constant || code == Code::input; }
  bool is_pure() const { return code <= Code::select; }
  bool is_checked() const {
    return code == Code::checked_add || code == Code::checked_sub || code == Code::checked_mul;
  }
  bool has_test() const {
    return code == Code::compare || code == Code::select || code == Code::guard || code == Code::branch;
  }
};

/// Its last instruction jumps, branches or leaves. Only a block that is jumped to has parameters.
struct Block {
  std::vector<Id> parameters;
  std::vector<Id> instrs;
  std::array<std::int32_t, 2> next{-1, -1};
  std::vector<Id> passed;  ///< to the parameters of `next[0]`
  int depth = 0;           ///< how many loops it seems to be in, which guides only choices of speed
};

struct Call {
  Helper helper;
  void* context;
};

class Graph {
 public:
  Id constant(Bank bank, std::int64_t bits);
  Id add(const Instr& instr);

  /// The bits of a constant.
  std::optional<std::int64_t> known(Id id) const {
    return instrs[id].code == Code::constant ? std::optional(instrs[id].immediate) : std::nullopt;
  }

  /// A value that makes the instruction needless, or `no_id`. It may make the instruction simpler instead.
  Id fold(Instr& instr);

  std::vector<Instr> instrs;
  std::vector<Block> blocks;  ///< a run starts at the first
  std::vector<Call> calls;

 private:
  Id fold_test(Instr& instr);
  Id fold_words(Instr& instr);

  std::map<std::pair<Bank, std::int64_t>, Id> constants_;
};

/// Merges repeated work, moves it out of loops, and drops what is not needed. Gives the blocks that can be reached,
/// each after all that dominate it.
std::vector<std::int32_t> optimise(Graph& graph);

/// A graph that is ready to run.
class Executable : Immovable {
 public:
  virtual ~Executable() = default;
  virtual std::int32_t run(Frame frame) const = 0;
};

/// Machine code if the back end has a generator for it, or else a program for the register machine.
std::unique_ptr<Executable> compile(Graph graph, Isa isa);

/// Null if memory cannot be made executable.
std::unique_ptr<Executable> generate_x86(const Graph& graph, std::span<const std::int32_t> order);

}  // namespace fusible::detail::cpu::scalar
