#pragma once

#include "graph/formula.h"
#include "loops/write/writer.h"

// Python's values while a loop is compiled, and all that can be done with them. A function here writes the code
// for one operation, guards against all that would make Python do anything else, or refuses.
namespace fusible::detail::loops {

struct Pending;

struct Item {
  Type type;
  std::vector<Word> words = {};
  std::shared_ptr<const Pending> pending = {};

  bool is(Sort sort) const { return type.sort == sort; }
  bool is_array() const { return is(Sort::array) || is(Sort::pending); }
  bool is_numeric() const { return is_array() || is(Sort::number); }
  bool is_python_number() const { return is(Sort::number) && type.is_python; }
  DType dtype() const { return type.dtype; }

  /// A real number, or an array's address.
  Word word() const { return words[0]; }
  std::span<const Word> shape() const {
    return std::span(words).subspan(is(Sort::array) ? ArrayWords::shape : 0, type.rank);
  }
  std::span<const Word> strides() const { return std::span(words).subspan(ArrayWords::shape + type.rank); }
  std::vector<Item> items() const;
};

using Items = std::span<const Item>;

/// An elementwise op whose operands have its dtypes already.
struct Pending {
  Formula formula;
  std::vector<Item> operands;
  std::size_t leaves;
};

// ---- value.cpp

Item number(DType dtype, std::vector<Word> words);
Item python_number(DType dtype, std::vector<Word> words);
inline Item python_int(Word x) { return python_number(DType::int64, {x}); }
inline Item python_bool(Word x) { return python_number(DType::boolean, {x}); }
Item joined(Writer& w, Sort sort, Items items);

/// The bank of each word.
std::vector<Bank> banks_of(Type type);
/// Whether the host can make an object of it.
bool can_leave(Type type);
std::string describe(const Item& x);

Word truth_of(Writer& w, const Item& x);
/// As `operator.index` gives it.
Word index_of(Writer& w, const Item& x);
/// An integer that must be written out in the code.
std::int64_t literal_of(Writer& w, const Item& x, std::string_view what);

// ---- lowering.cpp

/// One of the engine's own lowerings, on numbers.
Item lowered(Writer& w, const Formula& formula, DType dtype, Items operands);

// ---- python_numbers.cpp

/// An operator, by the name of NumPy's ufunc, on numbers of Python's.
Item operate_in_python(Writer& w, std::string_view name, Items operands);
/// An operator whose result goes to `&` or `%`, or one of those with such a result. Only the low bits count then.
Item operate_for_mask(Writer& w, std::string_view name, Items operands);
Item apply_mask(Writer& w, std::string_view name, Items operands);
/// Has Python call the builtin.
Item call_python(Writer& w, std::string_view name, Items operands);
/// `int`, `float`, `abs`, `round` and the functions of `math`.
std::optional<Item> call_on_numbers(Writer& w, std::string_view name, Items operands);
Item to_python(Writer& w, const Item& x);
Word call_libm(Writer& w, double (*function)(double, double), Word x, Word y);
/// `x // y` or `x % y` for an integer dtype.
Item divide_integers(Writer& w, Op op, DType dtype, const Item& x, const Item& y);

// ---- ufuncs.cpp

/// An operator on any numbers and arrays.
Item operate(Writer& w, std::string_view name, Items operands);
/// `x op= y`.
Item update(Writer& w, std::string_view name, const Item& x, const Item& y);
Item call_ufunc(Writer& w, std::string_view name, Items operands);
Item call_where(Writer& w, Items operands);
/// As `astype`.
Item cast(Writer& w, const Item& x, DType dtype);
/// A number as an assignment to an element converts it.
Item fit(Writer& w, const Item& x, DType dtype);
Ufunc find_ufunc(Writer& w, std::string_view name, std::span<const DType> dtypes);

// ---- arrays.cpp

/// A new array in C order, with no values yet.
Item allocate(Writer& w, DType dtype, std::span<const Word> shape, bool is_ours);
/// Of a list or a tuple of numbers, or of such lists.
Item array_from(Writer& w, const Item& listed, std::optional<DType> dtype);
Item deferred(Writer& w, const Formula& formula, DType dtype, std::vector<Item> operands);
/// The array that a pending one stands for. Anything else stays as it is.
Item computed(Writer& w, const Item& x);
/// A new array in C order, whatever the order of `x`.
Item packed(Writer& w, const Item& x);
Item computed_by(Writer& w, const Ufunc& ufunc, std::vector<Item> operands);
/// `target[...] = value`.
void assign(Writer& w, const Item& target, const Item& value);
/// Guards that NumPy would give a result in C order.
void require_c_order(Writer& w, const Item& x);
Word size_of(Writer& w, std::span<const Word> shape);

// ---- subscripts.cpp

Item view_of(Writer& w, const Item& x, Word address, std::span<const Word> shape, std::span<const Word> strides);
/// A contiguous array as a vector.
Item flattened(Writer& w, const Item& x);
Item load_number(Writer& w, Word address, DType dtype);
void store_number(Writer& w, Word address, const Item& x, bool is_logged);
/// The element or the row at a position that is in bounds.
Item row_of(Writer& w, const Item& x, Word position);
Item get_item(Writer& w, const Item& x, const Item& key);
void set_item(Writer& w, const Item& x, const Item& key, const Item& value);

// ---- iteration.cpp

Item make_range(Writer& w, Items bounds);
Item reversed(Writer& w, const Item& x);
Word length_of(Writer& w, const Item& x);
Item item_at(Writer& w, const Item& walked, Word position);
Item iterate(Writer& w, const Item& x);
Word has_next(const Item& iterator);
Item take_next(Writer& w, Item& iterator);
Item unpack(Writer& w, const Item& x, std::size_t count);

// ---- reductions.cpp

/// `sum` and its kin. `axis` may be None.
std::optional<Item> reduce(Writer& w, std::string_view name, const Item& x, const Item& axis, bool keeps_axes);
Item multiply_matrices(Writer& w, const Item& a, const Item& b, bool is_dot);

// ---- functions.cpp

struct CallArguments {
  std::vector<Item> values;
  std::span<const std::string> keywords;  ///< of the last values
};

std::optional<DType> dtype_named(std::string_view text);
Item get_attribute(Writer& w, const Item& x, std::string_view name);
Item call_builtin(Writer& w, const Item& function, CallArguments arguments);

}  // namespace fusible::detail::loops
