#pragma once

#include "backend/cpu/scalar/code.h"
#include "fusible/detail/loops.h"

// What compiled code, its helpers and the driver share while a batch of turns runs.
namespace fusible::detail::loops {

using cpu::Address;

inline constexpr std::size_t most_inputs = 255;
inline constexpr std::int64_t most_elements = 1 << 16;  ///< of one op. More are worth a plan, and threads.

/// The fuel of a batch. A unit is about one instruction, or one byte of the log.
inline constexpr std::int64_t full_tank = 1 << 23;
inline constexpr std::int64_t arena_bytes = 16 << 20;

struct Slot {
  std::int64_t tag;
  std::array<std::int64_t, most_words> words;
};

struct Frame {
  std::int64_t fuel;
  Address log;
  std::int64_t reserve;   ///< no turn starts with less fuel than this
  std::int64_t start;     ///< the position of the batch's first turn
  std::int64_t stop;      //
  std::int64_t position;  ///< of the turn in hand
  Address arena;          ///< the next free byte for an array
  Address arena_end;
  Address fresh;  ///< the arrays from here to there were made in this batch, so stores into them need no log
  std::int64_t batch;
  bool is_too_large;  ///< why a helper failed
  std::array<std::int64_t, 1024> arguments;

  /// A batch reads `before` and writes `after`.
  struct Variable {
    Slot before;
    Slot after;
  };
  std::array<Variable, most_inputs> inputs;

  /// Takes fuel for a helper's work, and says whether there was enough.
  bool spend(std::int64_t amount) { return (fuel -= amount) >= 0 || too_large(); }
  bool too_large() { return !(is_too_large = true); }
};

static_assert(offsetof(Frame, fuel) == 8 * cpu::scalar::fuel_word &&
              offsetof(Frame, log) == 8 * cpu::scalar::log_word);

/// The number of a word, from its offset in bytes.
constexpr std::int64_t word_at(std::size_t offset) { return static_cast<std::int64_t>(offset / 8); }

/// The word that has the tag of an input's slot.
constexpr std::int64_t slot_word(int input, bool is_after) {
  return word_at(offsetof(Frame, inputs) + input * sizeof(Frame::Variable) + (is_after ? sizeof(Slot) : 0));
}

/// What compiled code calls, with its operands in the frame's `arguments`. It lives as long as that code.
struct Helper : Immovable {
  virtual ~Helper() = default;
};

}  // namespace fusible::detail::loops
