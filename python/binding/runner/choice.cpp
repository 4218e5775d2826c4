#include "choice.h"

#include <numeric>
#include <unordered_map>

#include "../ndarrays.h"

namespace fusible::python::runner {
namespace {

using nb::handle;

// The unit of worth is the fixed cost of an evaluation, about 2 microseconds. bench/statements.py shows how well
// these figures hold.
constexpr double bytes_per_unit = 56 << 10;  // of a temporary array that is not stored
constexpr double scattered_per_unit = 6000;  // elements, for which NumPy loops over rows or copies to a buffer
constexpr double worth_of_compiling = 100;
constexpr std::int64_t longest_short_row = 32;
constexpr std::int64_t longest_stretched = 1 << 16;  // vectors up to this share a plan with those of like length
constexpr double least_complex = 16384;        // elements, for an op that is cheap and exact only on real numbers
constexpr std::int64_t thinnest_for_blas = 8;  // rows of a matrix
constexpr std::int64_t fewest_in_stack = 64;
constexpr std::size_t most_accounts = 1 << 14;

double worth_of_not_storing(const Estimate& value) {
  return static_cast<double>(value.size() * (value.contents.is_mask ? 1 : value.contents.width)) / bytes_per_unit;
}

void mix(std::uint64_t& hash, std::uint64_t word) { hash = std::rotl(hash ^ word, 27) * 0x9e3779b97f4a7c15; }

bool broadcast(Shape& shape, std::span<const std::int64_t> other) {
  if (other.size() > shape.size()) {
    const Shape shorter = std::exchange(shape, Shape(other));
    return broadcast(shape, shorter);
  }
  std::int64_t* extent = shape.end() - other.size();
  for (const std::int64_t theirs : other) {
    if (*extent != theirs && theirs != 1 && std::exchange(*extent, theirs) != 1) return false;
    ++extent;
  }
  return true;
}

bool holds_numbers(handle array) {
  return std::string_view("biufc").find(elements_of(array).kind) != std::string_view::npos;
}

bool asks_for_stable(const Arguments& arguments) {
  const handle last = arguments.objects.back();
  if (PyUnicode_CheckExact(last.ptr())) return last.equal(nb::str("stable")) || last.equal(nb::str("mergesort"));
  return last.is(Py_True) && arguments.keywords != nullptr &&
         handle(arguments.keywords)[PyTuple_Size(arguments.keywords) - 1].equal(nb::str("stable"));
}

// What is known of the elements of one operand, or of several.
struct Term {
  std::span<const std::int64_t> shape = {};
  Contents contents = {};
  bool is_scattered = false;
};

std::optional<Contents> contents_of(char kind, std::int64_t width) {
  if (kind == 'f' && width < 4) return std::nullopt;
  return Contents{width, kind != 'f' && kind != 'c', kind == 'b', kind == 'c'};
}

std::optional<Contents> contents_of(DType dtype) {
  return contents_of(detail::is_complex(dtype) ? 'c'
                     : detail::is_float(dtype) ? 'f'
                     : dtype == DType::boolean ? 'b'
                                               : 'i',
                     itemsize(dtype));
}

// Nothing if kernels should not get it, as with float16. What it brings is added to `estimate`.
std::optional<Term> term_of(handle object, Estimate& estimate) {
  PyObject* raw = object.ptr();
  if (const Deferred* deferred = deferred_in(object)) {
    const Estimate& inner = deferred->estimate;
    estimate.worth += inner.worth + worth_of_not_storing(inner);
    estimate.is_due |= inner.is_due;
    mix(estimate.signature, inner.signature);
    return Term{inner.shape, inner.contents};
  }
  if (PyFloat_CheckExact(raw) || PyComplex_CheckExact(raw))
    return Term{{}, {0, false, false, PyComplex_CheckExact(raw) != 0}};
  if (PyLong_CheckExact(raw) || PyBool_Check(raw) || raw == Py_None)
    return Term{{}, {0, true, PyBool_Check(raw) != 0, false}};
  if (!is_plain_numpy_array(object)) {
    const std::optional<DType> dtype = numpy_scalar_dtype(object);
    const std::optional<Contents> contents = dtype ? contents_of(*dtype) : std::nullopt;
    return contents ? std::optional(Term{{}, *contents}) : std::nullopt;
  }
  const Elements elements = elements_of(object);
  const bool is_stretched = elements.shape.size() == 1 && elements.size <= longest_stretched;
  for (const std::uint64_t extent : elements.shape)
    mix(estimate.signature, is_stretched ? std::bit_ceil(extent) : extent);
  mix(estimate.signature, elements.itemsize << 8 | elements.kind);
  const std::optional<Contents> contents = contents_of(elements.kind, elements.itemsize);
  return contents
             ? std::optional(Term{elements.shape, *contents, elements.shape.size() > 1 && !elements.is_contiguous})
             : std::nullopt;
}

// Works out the estimate of one op. Each part gives a reason to leave the op to NumPy, or null.
class Judge {
 public:
  Judge(const Operation& operation, const Arguments& arguments, Estimate& estimate)
      : operation_(operation), form_(operation.form), arguments_(arguments), estimate_(estimate) {}

  const char* arguments() {
    if (form_ == Form::harmless) return "Fusible would gain nothing";
    const bool has_only_operands = form_ == Form::pointwise || form_ == Form::power || form_ == Form::outer;
    const std::size_t most = has_only_operands ? operation_.operands : form_ == Form::cast ? 2 : most_arguments;
    if (arguments_.positional() < operation_.operands || arguments_.objects.size() > most)
      return other_arguments.data();
    return nullptr;
  }

  const char* operands() {
    estimate_.signature = std::bit_cast<std::uintptr_t>(&operation_);
    Shape& shape = estimate_.shape;
    Contents& all = estimate_.contents = {0, true, true, false};
    for (std::size_t i = 0; i < operation_.operands; ++i) {
      const std::optional<Term> term = term_of(current(arguments_.objects[i]), estimate_);
      if (!term) return other_dtype;
      const Contents& one = last_ = term->contents;
      last_rank_ = term->shape.size();
      all = {std::max(all.width, one.width), all.is_whole && one.is_whole, all.is_mask && one.is_mask,
             all.is_complex || one.is_complex};
      is_scattered_ |=
          term->is_scattered || (!term->shape.empty() && !shape.empty() && !std::ranges::equal(term->shape, shape));
      if (form_ == Form::outer) {
        if (operation_.name != "outer" && term->shape.size() != 1) return "its operands are not vectors";
        shape.push_back(Estimate{Shape(term->shape)}.size());
      } else if (form_ == Form::pointwise || form_ == Form::power) {
        if (!broadcast(shape, term->shape)) return "the shapes do not broadcast";
      } else if (i == (form_ == Form::selected ? 1 : 0)) {
        shape = Shape(term->shape);
      }
    }
    size_ = std::reduce(shape.begin(), shape.end(), 1.0, std::multiplies());
    return size_ < fewest_elements ? small_arrays : size_ > 0x1p50 ? "the result is too large" : nullptr;
  }

  const char* contents() {
    Contents& all = estimate_.contents;
    takes_complex_ = all.is_complex;
    if (operation_.refuses == Values::floats ? !all.is_whole
                                             : operation_.refuses == Values::booleans && all.is_mask)
      return other_dtype;
    if (all.is_complex && (operation_.complex == Complex::left_to_numpy || (form_ == Form::power && !is_square())))
      return other_dtype;
    if (form_ == Form::product && !all.is_whole && !is_thin_stack()) return "its BLAS is as fast";
    if (operation_.gives == Values::floats) all.is_whole = all.is_mask = false;
    if (all.width < 4 && !all.is_whole) all.width = 8;
    if (operation_.gives == Values::booleans) all.is_whole = all.is_mask = true;
    if (operation_.complex == Complex::real) all.is_complex = false;
    if (const char* reason = form_ == Form::cast ? cast() : nullptr) return reason;
    const bool has_narrow_lanes = operation_.takes_narrow || form_ == Form::pointwise || form_ == Form::cast;
    return all.width < 4 && !has_narrow_lanes ? "NumPy is faster on narrow elements" : nullptr;
  }

  // Which library computes an inexact op must not depend on what is around it, or `exp(x) == exp(x) * 1` could
  // fail.
  const char* gain() {
    if (form_ == Form::stable && !asks_for_stable(arguments_)) return "the order of ties is NumPy's own";
    if (form_ == Form::rows && !has_short_rows()) return "NumPy is as fast unless the rows are short";
    if (is_strict()) return "errstate asks to hear of floating-point errors";
    const bool is_complex_math = takes_complex_ && operation_.complex != Complex::exact;
    const double gain =
        is_square() ? (is_complex_math ? size_ / least_complex : 0)
                    : size_ * weight() / std::min(operation_.least, is_complex_math ? least_complex : HUGE_VAL);
    const bool is_exact = form_ == Form::product ? estimate_.contents.is_whole : operation_.is_exact;
    if (is_complex_math || (!is_exact && !is_square())) {
      if (gain < 1) return small_arrays;
      estimate_.is_due = true;
    }
    estimate_.worth += gain * (1 + operation_.overhead) - operation_.overhead;
    if (is_scattered_ && form_ == Form::pointwise) estimate_.worth += size_ / scattered_per_unit;
    return nullptr;
  }

 private:
  static constexpr const char* small_arrays = "the arrays are small";
  static constexpr const char* other_dtype = "of its dtype";

  // A float that is out of range has no defined integer, and programs count on the one that NumPy happens to give.
  const char* cast() {
    std::optional<DType> dtype;
    nb::steal(guarded([&] { return wrap(*(dtype = to_dtype("astype", arguments_.objects.back()))); }));
    PyErr_Clear();
    std::optional<Contents> target = dtype && arguments_.positional() == 2 ? contents_of(*dtype) : std::nullopt;
    if (!target) return other_dtype;
    if (target->is_whole && !target->is_mask && !estimate_.contents.is_whole)
      return "it may cast floats to integers";
    target->width = std::max(target->width, estimate_.contents.width);
    estimate_.contents = *target;
    mix(estimate_.signature, static_cast<std::uint64_t>(*dtype));
    return nullptr;
  }

  bool is_square() const {
    const handle exponent = arguments_.objects.back();
    return form_ == Form::power && (PyLong_CheckExact(exponent.ptr()) || PyFloat_CheckExact(exponent.ptr())) &&
           exponent.equal(nb::int_(2));
  }

  // NumPy calls BLAS for each matrix of a stack, where Fusible has one tall product.
  bool is_thin_stack() const {
    const Shape& shape = estimate_.shape;
    return last_rank_ == 2 && shape.size() > 2 && shape[shape.size() - 2] <= thinnest_for_blas &&
           estimate_.size() >= fewest_in_stack * shape[shape.size() - 2] * shape.back();
  }

  bool has_short_rows() const {
    return arguments_.objects.size() > 1 && estimate_.shape.size() > 1 &&
           estimate_.shape.back() <= longest_short_row;
  }

  // How many times its size an op counts, where NumPy is slower than usual.
  double weight() const {
    if (form_ == Form::reduced || form_ == Form::rows) return has_short_rows() ? 24 : 1;
    if (form_ == Form::selected) return last_.is_mask ? 8 : 1;
    if (takes_complex_ && !operation_.is_exact) return form_ == Form::other ? 2 : 8;
    if (estimate_.contents.width < 4 && !operation_.takes_narrow)
      return static_cast<double>(estimate_.contents.width) / 8;
    return form_ == Form::power && PyLong_CheckExact(arguments_.objects.back()) ? 4 : 1;
  }

  const Operation& operation_;
  Form form_;
  const Arguments& arguments_;
  Estimate& estimate_;
  Contents last_;
  std::size_t last_rank_ = 0;
  double size_ = 0;
  bool is_scattered_ = false;
  bool takes_complex_ = false;
};

}  // namespace

bool is_inert(handle object, int depth) {
  PyObject* raw = object.ptr();
  if (!PyTuple_CheckExact(raw)) {
    return PyFloat_CheckExact(raw) || PyLong_CheckExact(raw) || PyBool_Check(raw) || raw == Py_None ||
           raw == Py_Ellipsis || PyUnicode_CheckExact(raw) || PyComplex_CheckExact(raw) ||
           numpy_scalar_dtype(object) || PyType_CheckExact(raw) || is_numpy_dtype(object);
  }
  if (depth == 0 || std::cmp_greater(PyTuple_Size(raw), max_rank)) return false;
  for (Py_ssize_t i = PyTuple_Size(raw); i-- > 0;) {
    if (!is_inert(PyTuple_GetItem(raw, i), depth - 1)) return false;
  }
  return true;
}

bool is_understood(const Operation& operation, const Arguments& arguments) {
  const std::size_t operands = std::min(operation.operands, arguments.positional());
  for (std::size_t i = 0; i < arguments.objects.size(); ++i) {
    const handle argument = current(arguments.objects[i]);
    const bool is_array = deferred_in(argument) != nullptr || (is_numpys(argument) && holds_numbers(argument));
    if (is_array ? i >= operands : !is_inert(argument)) return false;
  }
  return true;
}

const char* why_not_deferred(const Operation& operation, const Arguments& arguments, Estimate& estimate) {
  Judge judge(operation, arguments, estimate);
  for (const auto part : {&Judge::arguments, &Judge::operands, &Judge::contents, &Judge::gain}) {
    if (const char* reason = (judge.*part)()) return reason;
  }
  return nullptr;
}

Estimate written(Estimate estimate, Casting casting) {
  estimate.worth += (casting == Casting::assignment ? worth_of_not_storing(estimate) : 0) - 1;
  mix(estimate.signature, 1);
  return estimate;
}

// NumPy computes a tree until that has cost as much time as compiling it would.
const char* why_not_now(const Estimate& estimate) {
  static auto* accounts = new std::unordered_map<std::uint64_t, double>;  // never destroyed: it is used during exit
  if (estimate.is_due) return nullptr;
  if (!pays(estimate)) return "there is too little to fuse";
  if (accounts->size() > most_accounts) accounts->clear();
  double& lost = (*accounts)[estimate.signature];
  lost += estimate.worth;
  return lost >= worth_of_compiling ? nullptr : "compiling it has not paid yet";
}

}  // namespace fusible::python::runner
