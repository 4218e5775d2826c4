#pragma once

#include <bit>
#include <exception>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "fusible/detail/immovable.h"
#include "fusible/dtype.h"

// Compiles a Python loop for the types that it meets, and runs it: see "Loops" in docs/architecture.md.
// For Fusible's own Python binding, and no part of the API. Only one thread at a time may use any of it.
namespace fusible::detail::loops {

/// A value is a Type and some words.
using Words = std::span<std::int64_t>;
inline constexpr std::size_t most_words = 31;
inline constexpr std::size_t most_axes = 8;

enum class Sort : std::uint8_t {
  unbound,
  other,     ///< nothing can be done with it
  none,      //
  ellipsis,  //
  number,    ///< a word for each part: an integer extended, or a float's bits
  array,     ///< see ArrayWords
  range,     ///< its start, stop and step
  tuple,     ///< the words of its items, as for the next five
  slice,     //
  list,      ///< which nothing may change
  zip,       //
  iterator,  ///< its one item is what it walks, and two more words say where it is and where it ends
  method,    ///< its first item is the owner, and its second a builtin
  dtype,     //
  text,      ///< a short string, which is known by its number
  builtin,   ///< a function that is known by its name
  routine,   ///< a function of the user's
  object,    ///< an input, whose attributes may be read
  pending,   ///< an array that is not computed yet. Its words are its shape.
};

struct Type {
  Sort sort = Sort::unbound;
  DType dtype = DType::boolean;
  std::uint8_t rank = 0;
  bool is_python : 1 = false;    ///< a number of Python's own
  bool is_writable : 1 = false;  ///< an array that may be written, and has no element twice
  bool is_dense : 1 = false;     ///< an array whose last stride is one element, or an iterator that counts by one
  bool is_ours : 1 = false;      ///< an array or a builtin of `fusible.numpy`
  bool is_callable : 1 = false;  ///< a dtype that is a scalar's class
  bool is_bound : 1 = false;     ///< a routine that is a method of its owner
  bool is_strict : 1 = false;    ///< a zip whose lengths must agree
  bool is_partial : 1 = false;   ///< an int of which only the low 64 bits are known, on its way to a mask
  std::uint16_t input = 0;       ///< that a routine or an object is
  std::uint16_t number = 0;      ///< of its list of items, its name or its form

  std::int64_t tag() const { return std::bit_cast<std::int64_t>(*this); }
  static Type of_tag(std::int64_t tag) { return std::bit_cast<Type>(tag); }
  friend bool operator==(const Type& a, const Type& b) { return a.tag() == b.tag(); }
};

/// The places of an array's words. Its strides, in bytes, follow its shape.
struct ArrayWords {
  static constexpr std::size_t address = 0;
  /// The host's handle for the array that owns the elements, which is even. For an array that the loop made, it is
  /// one more than the address of its first element.
  static constexpr std::size_t origin = 1;
  static constexpr std::size_t view = 2;  ///< 0 for the origin itself, or else a number that no other view has
  static constexpr std::size_t shape = 3;
};

/// The shape of an array that the loop made, in C order. It holds until the next run.
std::span<const std::int64_t> shape_of_made(std::int64_t origin);

/// `other` if there are too many such types.
Type type_with_items(Sort sort, std::span<const Type> items);
std::span<const Type> items_of(Type type);
std::size_t words_of(Type type);

Type builtin_named(std::string_view name);
/// `other` if there are too many.
Type text_type(std::string_view text);
std::string_view name_of(Type builtin_or_text);

/// python/fusible/_runner/forms.py says what each means.
enum class Verb : std::uint8_t {
  constant,
  move,
  operate,
  operate_for_mask,
  update,
  attribute,
  updated_attribute,
  call,
  tuple,
  list,
  slice,
  item,
  store,
  unpack,
  iterate,
  next,
  turn,
  finish,
  jump,
  branch,
  give,
  end,
  refuse,
};

struct Step {
  Verb verb;
  int line;
  int to;  ///< a register, or -1
  std::vector<int> from;
  std::string name = {};
  std::vector<std::string> keywords = {};
  int number = 0;  ///< a step to go to, or a count
  Type type = {};  ///< of a constant
  std::vector<std::int64_t> words = {};
};

/// A loop or a function, with no types.
struct Form {
  std::string file;
  std::vector<std::string> names;  ///< of the first registers, and the parameters first of all
  int registers = 0;
  int parameters = 0;
  int first_keyword = 0;  ///< the parameters before this cannot be named
  int positionals = 0;    ///< and those from this on must be
  std::vector<Step> steps;
};

/// How to reach something that the loop reads.
struct Input {
  enum class Way : std::uint8_t {
    variable,       ///< of the loop's frame. The name "" is what a `for` walks.
    outer,          ///< a global or a closure's variable of the parent, which is a routine
    default_value,  ///< of a parameter of the parent
    owner,          ///< of the parent, which is a bound method
    attribute,      ///< of the parent
    updated,        ///< likewise, where storing it again would change nothing
    entry,          ///< of the parent, which is a dict
  };

  Way way;
  int parent;
  std::string name;

  friend bool operator==(const Input&, const Input&) = default;
};

/// An inner loop of one of NumPy's ufuncs.
struct Ufunc {
  std::vector<DType> dtypes;  ///< of the operands, and then of the result
  void (*run)(char** addresses, const std::intptr_t* counts, const std::intptr_t* strides, void* data) = nullptr;
  void* data = nullptr;
};

/// NumPy's other routines for one dtype.
struct Routines {
  void (*dot)(void* a, std::intptr_t a_stride, void* b, std::intptr_t b_stride, void* to, std::intptr_t count,
              void*);
  std::array<int (*)(void* from, std::intptr_t count, std::intptr_t* to, void*), 2> argmin_and_argmax;
};

/// The interpreter, as a loop sees it. Nothing here may run the user's code.
class Host {
 public:
  virtual ~Host() = default;

  /// Looks an input up, after its parent. The words stay right until the run ends.
  virtual Type read(int number, const Input& input, Words words) = 0;
  /// What an input is, in a few words.
  virtual std::string describe(int number) = 0;
  virtual const Form& form_of(Type routine) = 0;
  /// A builtin that is written in the subset, or null: see python/fusible/_runner/composites.py.
  virtual const Form* composite(Type builtin) = 0;

  /// The loop that NumPy would choose for operands of these dtypes.
  virtual std::optional<Ufunc> ufunc(std::string_view name, std::span<const DType> dtypes) = 0;
  virtual Routines routines(DType dtype) = 0;

  /// Calls a builtin on numbers, whose words the result's replace. It gives `other` for an error.
  using Caller = Type (*)(Type builtin, std::span<const Type> types, Words words);
  virtual Caller caller() = 0;
  /// Whether Python makes a real operand complex before it adds or multiplies.
  virtual bool widens_real_operands() = 0;
};

/// Why a turn was left to the interpreter.
struct Obstacle {
  enum class Cause : std::uint8_t {
    value,        ///< an exception, or a value that compiled code cannot hold
    construct,    ///< outside the subset
    size,         ///< the turn or an array in it is so large that the interpreter loses nothing
    warning,      ///< NumPy may want to warn
    wrong_guess,  ///< of the compiler's, which `run` mends by itself
  };

  Cause cause;
  std::string file;
  int line;
  std::string reason;
};

struct Outcome {
  std::int64_t position;  ///< how many turns are done in all
  bool is_finished = false;
  const Obstacle* obstacle = nullptr;  ///< in the next turn. It holds until the next run.
  std::int64_t work = 0;               ///< that was done, in units of about 10 ns of the interpreter's
  std::int64_t overhead = 0;           ///< likewise, of compiling and of what was undone
  int compilations = 0;
  std::exception_ptr error = {};  ///< to throw once the results are with the host
};

class Loop : Immovable {
 public:
  explicit Loop(const Form& form);
  ~Loop();

  /// Takes whole turns from `position`, until `stop`, an obstacle, or some milliseconds have passed.
  Outcome run(Host& host, std::int64_t position, std::int64_t stop);

  /// A variable that the last run has given a value.
  struct Result {
    int input;
    const Input* variable;
    Type type;
    std::span<const std::int64_t> words;
  };
  std::span<const Result> results() const;

  bool assigns(std::string_view name) const;

 private:
  class Driver;
  std::unique_ptr<Driver> driver_;
};

}  // namespace fusible::detail::loops
