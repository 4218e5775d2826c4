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
constexpr std::size_t most_accounts = 1 << 14;

double worth_of_not_storing(const Estimate& value) {
  return static_cast<double>(value.size() * (value.is_mask ? 1 : value.width)) / bytes_per_unit;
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

bool holds_numbers(handle array) { return std::string_view("biufc").find(elements_of(array).kind) != std::string_view::npos; }

// How many times its size an op counts, where NumPy is slower than usual. A square is only a product.
double weight_of(const Operation& operation, const Arguments& arguments, const Shape& shape, bool has_mask) {
  if (operation.form == Form::reduced)
    return arguments.objects.size() > 1 && shape.size() > 1 && shape.back() <= longest_short_row ? 24 : 1;
  if (operation.form == Form::selected) return has_mask ? 8 : 1;
  if (operation.form != Form::power) return 1;
  const handle exponent = arguments.objects.back();
  if (!PyLong_CheckExact(exponent.ptr()) && !PyFloat_CheckExact(exponent.ptr())) return 1;
  return exponent.equal(nb::int_(2)) ? 0 : PyLong_CheckExact(exponent.ptr()) ? 4 : 1;
}

bool asks_for_stable(const Arguments& arguments) {
  const handle last = arguments.objects.back();
  if (PyUnicode_CheckExact(last.ptr())) return last.equal(nb::str("stable")) || last.equal(nb::str("mergesort"));
  return last.is(Py_True) && arguments.keywords != nullptr && handle(arguments.keywords)[PyTuple_Size(arguments.keywords) - 1].equal(nb::str("stable"));
}

// What one operand adds to an estimate.
struct Term {
  std::span<const std::int64_t> shape = {};
  std::int64_t width = 0;
  bool is_whole = true;
  bool is_mask = false;
  bool is_scattered = false;
};

// Kernels are slower than NumPy on complex numbers and float16.
std::optional<Term> term_of(handle object, Estimate& estimate) {
  if (const Deferred* deferred = deferred_in(object)) {
    const Estimate& inner = deferred->estimate;
    estimate.worth += inner.worth + worth_of_not_storing(inner);
    estimate.is_due |= inner.is_due;
    mix(estimate.signature, inner.signature);
    return Term{inner.shape, inner.width, inner.is_whole, inner.is_mask};
  }
  if (PyFloat_CheckExact(object.ptr())) return Term{.is_whole = false};
  if (is_numpys(object)) {
    const Elements elements = elements_of(object);
    if (!is_plain_numpy_array(object) || elements.kind == 'c' || (elements.kind == 'f' && elements.itemsize < 4))
      return std::nullopt;
    const bool is_stretched = elements.shape.size() == 1 && elements.size <= longest_stretched;
    for (const std::uint64_t extent : elements.shape) mix(estimate.signature, is_stretched ? std::bit_ceil(extent) : extent);
    mix(estimate.signature, elements.itemsize << 8 | elements.kind);
    return Term{elements.shape, elements.itemsize, elements.kind != 'f', elements.kind == 'b', elements.shape.size() > 1 && !elements.is_contiguous};
  }
  if (const std::optional<DType> dtype = numpy_scalar_dtype(object)) {
    if (detail::is_complex(*dtype) || dtype == DType::float16) return std::nullopt;
    return Term{.width = itemsize(*dtype), .is_whole = !detail::is_float(*dtype), .is_mask = dtype == DType::boolean};
  }
  return PyLong_CheckExact(object.ptr()) || PyBool_Check(object.ptr()) || object.is_none() ? std::optional(Term{.is_mask = PyBool_Check(object.ptr())}) : std::nullopt;
}

// A float that is out of range has no defined integer, and programs count on the one that NumPy happens to give.
const char* why_not_cast(const Arguments& arguments, Estimate& estimate) {
  const nb::object dtype = arguments.objects.size() == 2 && arguments.keywords == nullptr
                               ? nb::steal(guarded([&] { return wrap(to_dtype("astype", arguments.objects[1])); }))
                               : nb::object();
  PyErr_Clear();
  if (!dtype.is_valid()) return "of its arguments";
  const DType target = to_dtype("astype", dtype);
  if (detail::is_complex(target) || target == DType::float16) return "of its dtype";
  if (detail::is_integer(target) && !estimate.is_whole) return "it may cast floats to integers";
  estimate.is_whole = !detail::is_float(target);
  estimate.is_mask = target == DType::boolean;
  estimate.width = std::max(estimate.width, itemsize(target));
  mix(estimate.signature, static_cast<std::uint64_t>(target));
  return nullptr;
}

}  // namespace

bool is_inert(handle object, int depth) {
  PyObject* raw = object.ptr();
  if (!PyTuple_CheckExact(raw)) {
    return PyFloat_CheckExact(raw) || PyLong_CheckExact(raw) || PyBool_Check(raw) || raw == Py_None || raw == Py_Ellipsis ||
           PyUnicode_CheckExact(raw) || PyComplex_CheckExact(raw) || numpy_scalar_dtype(object) || PyType_CheckExact(raw) || is_numpy_dtype(object);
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
  const Form form = operation.form;
  if (form == Form::harmless) return "Fusible would gain nothing";
  const bool has_only_operands = form == Form::pointwise || form == Form::power || form == Form::outer;
  if (arguments.positional() < operation.operands || arguments.objects.size() > (has_only_operands ? operation.operands : most_arguments))
    return "of its arguments";

  estimate.signature = std::bit_cast<std::uintptr_t>(&operation);
  estimate.is_whole = true;
  bool is_scattered = false;
  bool has_mask = false;
  bool has_only_masks = true;
  for (std::size_t i = 0; i < operation.operands; ++i) {
    const std::optional<Term> term = term_of(current(arguments.objects[i]), estimate);
    if (!term) return "of its dtype";
    estimate.width = std::max(estimate.width, term->width);
    estimate.is_whole &= term->is_whole;
    has_mask = term->is_mask;
    has_only_masks &= term->is_mask;
    is_scattered |= term->is_scattered || (!term->shape.empty() && !estimate.shape.empty() && !std::ranges::equal(term->shape, estimate.shape));
    if (form == Form::outer) {
      estimate.shape.push_back(Estimate{Shape(term->shape)}.size());
    } else if (form == Form::pointwise || form == Form::power) {
      if (!broadcast(estimate.shape, term->shape)) return "the shapes do not broadcast";
    } else if (i == (form == Form::selected ? 1 : 0)) {
      estimate.shape = Shape(term->shape);
    }
  }
  const auto size = std::reduce(estimate.shape.begin(), estimate.shape.end(), 1.0, std::multiplies());
  if (size < fewest_elements) return small_arrays;
  if (size > 0x1p50) return "the result is too large";

  if (operation.refuses == Values::floats ? !estimate.is_whole : operation.refuses == Values::booleans && has_only_masks) return "of its dtype";
  if (operation.gives == Values::floats) estimate.is_whole = false;
  if (estimate.width < 4 && !estimate.is_whole) estimate.width = 8;
  estimate.is_mask = operation.gives == Values::booleans || (has_only_masks && form != Form::power && estimate.is_whole);
  estimate.is_whole |= estimate.is_mask;
  if (const char* reason = form == Form::cast ? why_not_cast(arguments, estimate) : nullptr) return reason;
  if (estimate.width < 4 && !operation.takes_narrow) return "NumPy is faster on narrow elements";
  if (form == Form::stable && !asks_for_stable(arguments)) return "the order of ties is NumPy's own";
  if (form == Form::product && !estimate.is_whole) return "its BLAS is as fast";
  if (is_strict()) return "errstate asks to hear of floating-point errors";

  // Which library computes an inexact op must not depend on what is around it, or `exp(x) == exp(x) * 1` could fail.
  const double gain = size * weight_of(operation, arguments, estimate.shape, has_mask) / operation.least;
  if (!operation.is_exact && gain > 0) {
    if (gain < 1) return small_arrays;
    estimate.is_due = true;
  }
  estimate.worth += gain * (1 + operation.overhead) - operation.overhead;
  if (is_scattered && form == Form::pointwise) estimate.worth += size / scattered_per_unit;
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
