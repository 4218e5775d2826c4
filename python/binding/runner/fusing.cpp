#include "fusing.h"

#include <nanobind/stl/string.h>

#include <numeric>

#include "../ndarrays.h"
#include "choice.h"

namespace fusible::python::runner {
namespace {

using nb::handle;

handle counterpart(const Operation& operation) {
  if (!operation.ours.is_valid())
    operation.ours = nb::module_::import_("fusible._runner.engine").attr("counterpart")(operation.theirs).release();
  return operation.ours;
}

// Records a tree as Fusible's ops. Nothing may write to its arrays until those are computed.
class Recording {
 public:
  // These operands are read from copies.
  explicit Recording(std::span<const handle> to_copy = {}) : to_copy_(to_copy) {}

  // Null if NumPy should have its say, which for a mistake is its own error. During exit, nothing can be imported.
  nb::object operator()(const Deferred& tree) {
    nb::object result = nb::steal(guarded([&] { return op(tree); }));
    if (result.is_valid()) return result;
    const std::array mistakes{PyExc_TypeError, PyExc_ValueError, PyExc_LookupError, PyExc_ArithmeticError,
                              PyExc_ImportError};
    if (std::ranges::none_of(mistakes, PyErr_ExceptionMatches)) throw nb::python_error();
    PyErr_Clear();
    return result;
  }

 private:
  nb::object op(const Deferred& deferred) {
    Held own;
    std::array<PyObject*, most_arguments> objects{};
    for (std::size_t i = 0; i < deferred.count; ++i) {
      own[i] = operand(deferred.held[i]);
      objects[i] = own[i].ptr();
    }
    return Arguments{{objects.data(), deferred.count}, deferred.keywords.ptr()}.pass_to(
        counterpart(*deferred.operation));
  }

  nb::object operand(handle object) {
    if (const Deferred* deferred = deferred_in(object)) return op(*deferred);
    if (!is_numpys(object)) return nb::borrow(object);
    for (const auto& [theirs, ours] : lent_) {
      if (theirs.is(object)) return ours;
    }
    const bool is_copied = std::ranges::any_of(to_copy_, [&](handle one) { return one.is(object); });
    const std::optional<Memory> memory = memory_of(is_copied ? object.attr("copy")() : nb::borrow(object));
    if (!memory) throw TypeError("the array is not aligned");
    return lent_.emplace_back(object, wrap([&] { return detail::lend(*memory); }, ndarray_type)).second;
  }

  std::span<const handle> to_copy_;
  std::vector<std::pair<handle, nb::object>> lent_;
};

// Null if it is an operand or a view of one, since only NumPy can give those.
nb::object as_numpys(handle result) {
  if (PyTuple_CheckExact(result.ptr())) {
    nb::list items;
    for (const handle item : result) {
      const nb::object one = as_numpys(item);
      if (!one.is_valid()) return one;
      items.append(one);
    }
    return nb::tuple(items);
  }
  const Array* array = held_array(result);
  if (array == nullptr) return is_numpy_scalar(result) || is_inert(result) ? nb::borrow(result) : nb::object();
  if (detail::lender_of(*array)) return {};
  const bool is_dense = array->size() > 0 && (detail::is_contiguous(*array) ||
                                              detail::are_views_of_one_array(
                                                  *array, detail::in_order(*array, detail::copy_order(*array))));
  Memory memory = share(*array);
  return is_dense && memory.writable ? give_to_numpy(std::move(memory))
                                     : view_as_numpy(std::move(memory)).attr("copy")("K");
}

// (name, NumPy's function, ours, arguments, keywords), for the checker.
nb::object described(handle object, const Deferred* deferred) {
  if (deferred == nullptr) return nb::borrow(object);
  nb::list arguments;
  for (const nb::object& argument : deferred->arguments())
    arguments.append(described(argument, deferred_in(argument)));
  const Operation& operation = *deferred->operation;
  return handle(checker).attr("op")(operation.name, operation.theirs, counterpart(operation), arguments,
                                    deferred->keywords.is_valid() ? deferred->keywords : nb::tuple());
}

void list_names(const Deferred& tree, std::string& names) {
  for (const nb::object& argument : tree.arguments()) {
    if (const Deferred* operand = deferred_in(argument)) list_names(*operand, names);
  }
  names.append(names.empty() ? "" : " ").append(tree.operation->name);
}

void note_fused(const Deferred& tree) {
  if (observer == nullptr) return;
  std::string names;
  list_names(tree, names);
  note("fused", names, "");
}

// ---- writes

std::pair<std::intptr_t, std::intptr_t> range_of(const Elements& x) {
  std::pair range(x.address, x.address + x.itemsize);
  for (std::size_t axis = 0; axis < x.shape.size(); ++axis)
    (x.strides[axis] < 0 ? range.first : range.second) += x.strides[axis] * (x.shape[axis] - 1);
  return range;
}

// Two fields of a record array span the same range, but no sum of their steps leads from one to the other.
bool may_overlap(const Elements& a, const Elements& b) {
  if (range_of(a).first >= range_of(b).second || range_of(b).first >= range_of(a).second) return false;
  std::int64_t step = 0;
  for (const Elements* x : {&a, &b}) {
    for (std::size_t axis = 0; axis < x->shape.size(); ++axis) {
      if (x->shape[axis] > 1) step = std::gcd(step, x->strides[axis]);
    }
  }
  if (step == 0) return true;
  const std::int64_t gap = ((b.address - a.address) % step + step) % step;
  return gap < a.itemsize || gap + b.itemsize > step;
}

// Whether the tree reads the target only at the element that it is about to write, apart from operands so
// small that they are worth copying, such as one row. It lists those.
bool reads_harmlessly(const Deferred& tree, const Elements& target, std::vector<handle>& to_copy,
                      bool is_in_place = true) {
  const Form form = tree.operation->form;
  is_in_place &= form == Form::pointwise || form == Form::cast || form == Form::power;
  return std::ranges::all_of(tree.arguments(), [&](handle argument) {
    if (const Deferred* operand = deferred_in(argument))
      return reads_harmlessly(*operand, target, to_copy, is_in_place);
    if (!is_numpys(argument)) return true;
    const Elements read = elements_of(argument);
    if (!may_overlap(read, target)) return true;
    if (read.size <= target.size / 16) return to_copy.emplace_back(argument).is_valid();
    return (is_in_place && read.address == target.address && read.itemsize == target.itemsize &&
            std::ranges::equal(read.shape, target.shape) && std::ranges::equal(read.strides, target.strides));
  });
}

}  // namespace

nb::object fused(const Deferred& tree) {
  nb::object value;
  detail::run_directly_on_host([&] {
    Recording record;
    if (const nb::object result = record(tree); result.is_valid()) value = as_numpys(result);
  });
  if (!value.is_valid()) return value;
  note_fused(tree);
  if (checker != nullptr) handle(checker).attr("compare")(described({}, &tree), value);
  return value;
}

bool fuse_into(handle target, const Deferred& tree, Casting casting) {
  const std::optional<Memory> memory = checker == nullptr ? memory_of(target) : std::nullopt;
  if (!memory || !memory->writable || memory->shape != tree.estimate.shape) return false;
  const Elements elements = elements_of(target);
  std::vector<handle> to_copy;
  if (!has_distinct_elements(elements) || !reads_harmlessly(tree, elements, to_copy) ||
      why_not_now(written(tree.estimate, casting)) != nullptr)
    return false;
  bool is_written = false;
  detail::run_directly_on_host([&] {
    Recording record(to_copy);
    const nb::object result = record(tree);
    const Array* value = result.is_valid() ? held_array(result) : nullptr;
    if (value == nullptr || detail::lender_of(*value)) return;
    const DType dtype = value->dtype();
    const bool may_cast = casting == Casting::assignment ? !detail::is_complex(dtype) : detail::is_float(dtype);
    is_written = dtype == memory->dtype || (detail::is_float(memory->dtype) && may_cast);
    if (is_written) borrow(*memory).set(std::span<const Index>(), *value);
  });
  if (is_written) note_fused(tree);
  return is_written;
}

}  // namespace fusible::python::runner
