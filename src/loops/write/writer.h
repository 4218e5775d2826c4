#pragma once

#include <set>

#include "core/fail.h"
#include "loops/run/frame.h"

// Writes scalar code so that it reads like its arithmetic.
namespace fusible::detail::loops {

using cpu::scalar::Bank;
using cpu::scalar::Code;
using Cause = Obstacle::Cause;

/// What the compiler takes for granted, until a turn shows otherwise.
enum class Hope : std::uint8_t {
  no_negative_index,
  no_broadcast,
  no_overflow,  ///< of NumPy's integers, of which it warns
  few_versions,
  no_long_integer,  ///< of Python's, before a mask
};

/// What a loop has learned from its earlier programs.
struct Lessons {
  std::uint32_t lost_hopes = 0;
  std::set<std::pair<const Form*, int>> long_lines;  ///< on which `no_long_integer` is lost, which is by line
  std::size_t most_versions = 4;                     ///< of one place in the code, for different types
};

/// The statuses that are no obstacle.
enum Status : std::uint8_t { paused, finished, other_types, first_exit };

struct Exit {
  Cause cause;
  const Form* form;
  int line;
  std::string reason;
  std::optional<Hope> hope = {};
};

/// A compiled loop.
struct Program {
  std::vector<std::pair<int, Type>> constants;  ///< the inputs that never change, and the types that they must have
  std::vector<Exit> exits;
  std::vector<std::unique_ptr<Helper>> helpers;
  std::unique_ptr<cpu::scalar::Executable> code;
};

/// Thrown at a construct that cannot be compiled. A turn that gets there is left to the interpreter.
struct Refusal {
  std::string reason;
};

template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) {
  throw Refusal{fmt::format(format, std::forward<Args>(args)...)};
}

class Writer;

/// A value under construction.
struct Word {
  Writer* writer = nullptr;
  cpu::scalar::Id id = cpu::scalar::no_id;

  Bank bank() const;
  std::optional<std::int64_t> known() const;
  bool is(Word other) const { return id == other.id; }
};

class Writer : Immovable {
 public:
  Writer(Host& host, Program& program, const Lessons& lessons) : host(host), program(program), lessons(lessons) {}

  Word emit(cpu::scalar::Instr instr);
  Word emit(Code code, Bank bank, std::initializer_list<Word> args, std::int64_t immediate = 0);

  Word bits(Bank bank, std::int64_t value) { return {this, graph.constant(bank, value)}; }
  Word word(std::int64_t value) { return bits(Bank::word, value); }
  Word real(Bank bank, double value);

  Word get(std::int64_t number, Bank bank = Bank::word) { return emit(Code::get, bank, {}, number); }
  void put(std::int64_t number, Word value) { emit(Code::put, Bank::none, {value}, number); }

  /// The format is not complex.
  Word load(Word address, DType format);
  void store(Word address, DType format, Word value, bool is_logged);

  /// The status for an obstacle at the step in hand.
  std::int32_t exit(Cause cause, std::string_view reason, std::optional<Hope> hope = {});

  /// Leaves the turn to the interpreter unless the condition holds. The reason says what was found instead.
  void guard(Word condition, std::string_view reason, Cause cause = Cause::value);
  Word checked(Code code, Word a, Word b, std::int32_t status);

  bool hopes(Hope hope) const {
    if (hope == Hope::no_long_integer) return !lessons.long_lines.contains({form, line});
    return (lessons.lost_hopes >> static_cast<int>(hope) & 1) == 0;
  }
  std::int32_t exit_for(Hope hope);
  void hope(Hope hope, Word condition) { guard_with(condition, exit_for(hope)); }

  /// Calls a new helper of class H.
  template <class H, class... Args>
  void call(std::span<const Word> arguments, std::string_view reason, Args&&... args) {
    const auto run = [](void* helper, cpu::scalar::Frame frame) {
      try {
        return static_cast<H*>(helper)->run(*reinterpret_cast<Frame*>(frame));
      } catch (const std::exception&) {  // which cannot pass through generated code
        return false;
      }
    };
    auto helper = std::make_unique<H>(std::forward<Args>(args)...);
    call_helper({run, helper.get()}, arguments, reason);
    program.helpers.push_back(std::move(helper));
  }
  Word result(int number = 0, Bank bank = Bank::word) {
    return get(word_at(offsetof(Frame, arguments)) + number, bank);
  }
  /// The address of one of those arguments.
  Word argument_address(int number);

  Host& host;
  Program& program;
  const Lessons& lessons;
  cpu::scalar::Graph graph;
  std::int32_t block = 0;
  const Form* form = nullptr;  ///< with `line`, the step in hand
  int line = 0;
  std::int64_t owed = 0;  ///< fuel that the code has used since it last paid
  Word mark;              ///< where the arena stood before this statement made an array, if it has
  int views = 0;

 private:
  void guard_with(Word condition, std::int32_t status);
  void call_helper(cpu::scalar::Call call, std::span<const Word> arguments, std::string_view reason);
};

/// The one frame, which every loop uses.
Frame& the_frame();

inline Bank bank_of(DType dtype) {
  return component(dtype) == DType::float32 ? Bank::f32 : is_inexact(dtype) ? Bank::f64 : Bank::word;
}

/// A Word, or a literal that takes the bank of the Word beside it.
struct Term {
  Term(Word word) : word(word) {}
  template <std::integral T>
  Term(T value) : whole(static_cast<std::int64_t>(value)), number(static_cast<double>(value)) {}
  Term(double value) : number(value) {}

  Word like(Word model) const;

  Word word;
  std::int64_t whole = 0;
  double number = 0;
};

Word compute(Code code, Term a, Term b);
Word compare(cpu::scalar::Test test, Term a, Term b, bool is_negated = false);

// Words are signed, and a comparison gives 0 or 1.
inline Word operator+(Word a, Term b) { return compute(Code::add, a, b); }
inline Word operator-(Term a, Term b) { return compute(Code::sub, a, b); }
inline Word operator*(Word a, Term b) { return compute(Code::mul, a, b); }
inline Word operator/(Word a, Term b) { return compute(Code::div, a, b); }
inline Word operator&(Word a, Term b) { return compute(Code::bit_and, a, b); }
inline Word operator|(Word a, Term b) { return compute(Code::bit_or, a, b); }
inline Word operator^(Word a, Term b) { return compute(Code::bit_xor, a, b); }
inline Word operator<<(Word a, Term b) { return compute(Code::shl, a, b); }
inline Word operator>>(Word a, Term b) { return compute(Code::sar, a, b); }
inline Word operator<(Word a, Term b) { return compare(cpu::scalar::Test::less, a, b); }
inline Word operator<=(Word a, Term b) { return compare(cpu::scalar::Test::less_equal, a, b); }
inline Word operator>(Word a, Term b) { return compare(cpu::scalar::Test::less, b, a); }
inline Word operator>=(Word a, Term b) { return compare(cpu::scalar::Test::less_equal, b, a); }
inline Word equal(Word a, Term b) { return compare(cpu::scalar::Test::equal, a, b); }
inline Word differ(Word a, Term b) { return compare(cpu::scalar::Test::equal, a, b, true); }
inline Word below(Word a, Term b) { return compare(cpu::scalar::Test::below, a, b); }
inline Word operator!(Word condition) { return equal(condition, 0); }

Word choose(Word condition, Term a, Term b);
inline Word lesser(Word a, Term b) { return choose(a < b, a, b); }
inline Word greater(Word a, Term b) { return choose(a > b, a, b); }
Word extend(Word x, DType format);
Word convert(Word x, Bank bank);
Word rounded(Word x, cpu::scalar::Rounding how);
Word magnitude(Word x);
Word is_finite(Word x);

}  // namespace fusible::detail::loops
