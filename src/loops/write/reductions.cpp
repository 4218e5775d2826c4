// Reductions and products, by the steps that NumPy takes, and so with its bits.
#include "loops/run/helpers.h"
#include "loops/write/value.h"

namespace fusible::detail::loops {
namespace {

using enum DType;

constexpr int result_argument = 32;  // past those of any helper here

// Which terms go into each result.
struct Span {
  std::uint32_t axes;
  bool keeps_axes;
};

std::uint32_t axes_of(Writer& w, const Item& axis, std::int64_t rank) {
  if (axis.is(Sort::none)) return (1U << rank) - 1;
  std::uint32_t axes = 0;
  for (const Item& one : axis.is(Sort::tuple) ? axis.items() : std::vector{axis}) {
    const std::int64_t given = literal_of(w, one, "an axis");
    const std::int64_t number = given < 0 ? given + rank : given;
    if (one.dtype() == boolean || number < 0 || number >= rank || (axes >> number & 1) != 0) refuse("a wrong axis");
    axes |= 1U << number;
  }
  if (axes == 0) refuse("a reduction over no axis");
  return axes;
}

// A pending array is computed in the order that NumPy would give it.
Item contiguous(Writer& w, const Item& x) {
  require_c_order(w, x);
  return x.is(Sort::array) && x.type.rank == 1 && x.type.is_dense ? x : packed(w, x);
}

// NumPy takes the rows of any other view through a buffer, and sums each filling of that by itself.
void require_one_filling(Writer& w, const Item& x) {
  constexpr std::int64_t buffered_elements = 8192;
  Word size = w.word(1);
  Word is_contiguous = w.word(1);
  for (std::size_t axis = x.type.rank; axis-- > 0; size = size * x.shape()[axis])
    is_contiguous = is_contiguous & equal(x.strides()[axis], size * itemsize(x.dtype()));
  w.guard(is_contiguous | (size <= buffered_elements), "the arrays are large", Cause::size);
}

Item fold(Writer& w, std::string_view name, std::optional<int> identity, const Item& x, DType dtype, Span span) {
  if (is_inexact(dtype) && identity && x.is(Sort::array) && x.type.rank > 1) require_one_filling(w, x);
  if (name == "multiply" && is_complex(dtype) && x.type.rank > 1) refuse("prod of a complex matrix");
  const Item cast_terms = cast(w, x, dtype);
  const Item terms = cast_terms.is(Sort::array) && x.type.rank == 1 ? cast_terms : contiguous(w, cast_terms);
  const Word size = size_of(w, terms.shape());
  if (!identity || x.type.rank > 1) w.guard(size > 0, "a reduction has no elements");
  w.guard(size <= most_elements, "the arrays are large", Cause::size);
  std::vector<Word> shape;
  for (std::size_t axis = 0; axis < x.type.rank; ++axis) {
    const bool is_reduced = (span.axes >> axis & 1) != 0;
    if (!is_reduced || span.keeps_axes) shape.push_back(is_reduced ? w.word(1) : x.shape()[axis]);
  }
  const Item result = shape.empty() ? number(int64, {w.argument_address(result_argument)})
                                    : allocate(w, dtype, shape, x.type.is_ours);
  std::vector<Word> arguments{result.word(), terms.word(), terms.strides().back()};
  arguments.insert(arguments.end(), terms.shape().begin(), terms.shape().end());
  w.call<Reduce>(arguments, "", find_ufunc(w, name, std::array{dtype, dtype}), identity, x.type.rank, span.axes);
  return shape.empty() ? load_number(w, result.word(), dtype) : result;
}

// The count is an integer of NumPy's, so even float32 is divided in float64.
Item mean(Writer& w, const Item& x, Span span) {
  const DType dtype = is_inexact(x.dtype()) ? x.dtype() : float64;
  Word count = w.word(1);
  for (std::size_t axis = 0; axis < x.type.rank; ++axis)
    count = (span.axes >> axis & 1) != 0 ? count * x.shape()[axis] : count;
  w.guard(count > 0, "a mean has no elements");
  return cast(w, operate(w, "divide", std::array{fold(w, "add", 0, x, dtype, span), number(int64, {count})}),
              dtype);
}

Item variance(Writer& w, const Item& given, Span span) {
  if (is_complex(given.dtype())) refuse("the variance of complex numbers");
  const Item x = computed(w, given);
  const Item deviations = call_ufunc(w, "subtract", std::array{x, mean(w, x, {span.axes, x.type.rank > 1})});
  return mean(w, call_ufunc(w, "square", {&deviations, 1}), span);
}

Item find_extreme(Writer& w, const Item& x, bool is_maximum) {
  const Item row = flattened(w, contiguous(w, x));
  w.guard(row.shape()[0] > 0, "a reduction has no elements");
  w.call<FindExtreme>(std::array{row.word(), row.shape()[0]}, "",
                      w.host.routines(x.dtype()).argmin_and_argmax[is_maximum ? 1 : 0]);
  return number(int64, {w.result()});
}

Item norm(Writer& w, const Item& x) {
  if (is_complex(x.dtype())) refuse("the norm of complex numbers");
  const Item row = flattened(w, contiguous(w, is_float(x.dtype()) ? x : cast(w, x, float64)));
  const Item square = multiply_matrices(w, row, row, true);
  return call_ufunc(w, "sqrt", {&square, 1});
}

// `numpy.dot` takes a vector of one element for a number, so its product has no sum that could change a zero's
// sign.
Item multiply_vectors(Writer& w, const Item& a, const Item& b, bool is_dot) {
  const DType dtype = a.dtype();
  const Word to = w.argument_address(result_argument);
  const Word count = a.shape()[0];
  w.call<Dot>(std::array{count, a.word(), a.strides()[0], b.word(), b.strides()[0], to}, "", w.host.routines(dtype),
              itemsize(dtype), is_dot);
  Item sum = load_number(w, to, dtype);
  if (!is_dot && is_complex(dtype)) w.guard(differ(count, 1), "a complex product of one term");
  if (!is_dot || !is_inexact(dtype)) return sum;
  const Word is_single = equal(count, 1);
  const auto first = [&](const Item& x) { return load_number(w, choose(is_single, x.word(), to), dtype); };
  Item product = lowered(w, Formula::map(Op::multiply, dtype), dtype, std::array{first(a), first(b)});
  for (std::size_t part = 0; Word & word : product.words) word = choose(is_single, word, sum.words[part++]);
  return product;
}

}  // namespace

std::optional<Item> reduce(Writer& w, std::string_view name, const Item& x, const Item& axis, bool keeps_axes) {
  const Span span{axes_of(w, axis, x.type.rank), keeps_axes};
  const DType own = x.dtype();
  const DType total = is_inexact(own) ? own : is_unsigned(own) ? uint64 : int64;
  if (name == "sum") return fold(w, "add", 0, x, total, span);
  if (name == "prod") return fold(w, "multiply", 1, x, total, span);
  if (name == "any") return fold(w, "logical_or", 0, x, boolean, span);
  if (name == "all") return fold(w, "logical_and", 1, x, boolean, span);
  if (name == "max" || name == "amax") return fold(w, "maximum", {}, x, own, span);
  if (name == "min" || name == "amin") return fold(w, "minimum", {}, x, own, span);
  if (name == "mean") return mean(w, x, span);
  if (name == "var") return variance(w, x, span);
  if (name == "std") return call_ufunc(w, "sqrt", std::array{variance(w, x, span)});
  if (keeps_axes || !(axis.is(Sort::none) || (x.type.rank == 1 && axis.is(Sort::number) && name != "norm")))
    return {};
  if (name == "argmax" || name == "argmin") return find_extreme(w, x, name == "argmax");
  return name == "norm" ? std::optional(norm(w, x)) : std::nullopt;
}

Item multiply_matrices(Writer& w, const Item& left, const Item& right, bool is_dot) {
  for (const Item& x : {left, right}) {
    if (!x.is_array() || x.type.rank > 2) refuse("a product of what is neither a vector nor a matrix");
  }
  const DType dtype = promote_types(left.dtype(), right.dtype());
  for (const Item& x : {left, right}) {
    if (x.is(Sort::array) && x.dtype() != dtype) w.guard(differ(x.strides()[0], 0), "an operand is not in C order");
  }
  const Item a = computed(w, cast(w, left, dtype));
  const Item b = computed(w, cast(w, right, dtype));
  const Word inner = a.shape().back();
  w.guard(equal(inner, b.shape()[0]), "the shapes of a product do not align");
  if (a.type.rank == 1 && b.type.rank == 1) return multiply_vectors(w, a, b, is_dot);
  const bool has_rows = a.type.rank == 2;
  const bool has_columns = b.type.rank == 2;
  const Word rows = has_rows ? a.shape()[0] : w.word(1);
  const Word columns = has_columns ? b.shape()[1] : w.word(1);
  if (is_dot && is_inexact(dtype)) w.guard(differ(inner, 1), "numpy.dot takes an operand for a number");
  const std::array shape{rows, columns};
  Item result = allocate(w, dtype, std::span(shape).subspan(has_rows ? 0 : 1, has_rows && has_columns ? 2 : 1),
                         a.type.is_ours || b.type.is_ours);
  const auto stride = [&](bool is_there, Word step) { return is_there ? step : w.word(0); };
  const std::array arguments{rows,
                             inner,
                             columns,
                             a.word(),
                             stride(has_rows, a.strides()[0]),
                             a.strides().back(),
                             b.word(),
                             b.strides()[0],
                             stride(has_columns, b.strides().back()),
                             result.word(),
                             stride(has_rows, result.strides()[0]),
                             stride(has_columns, result.strides().back())};
  w.call<Product>(arguments, "", find_ufunc(w, "matmul", std::array{dtype, dtype}), is_dot);
  return result;
}

}  // namespace fusible::detail::loops
