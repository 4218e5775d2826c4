// Elementwise functions that are one op for floats, reductions, sorting and products.
#include <fusible/detail/elements.h>
#include <fusible/fusible.h>

#include <numbers>

#include "../operators.h"
#include "natives.h"

namespace fusible::python {
namespace {

using nb::handle;

bool has_wide_floats(const Array* x) {
  return x != nullptr && (x->dtype() == DType::float64 || x->dtype() == DType::float32);
}

bool is_real_number(handle object) {
  return PyFloat_CheckExact(object.ptr()) || (PyLong_CheckExact(object.ptr()) && integer_in(object));
}

// ---- elementwise

template <Op op>
nb::object op_of_floats(const Bound& given) {
  PyObject* x = given[0].ptr();
  return has_wide_floats(ndarray_in(x)) || PyFloat_CheckExact(x) ? numpy_op(op, {&x, 1}) : nb::object();
}

nb::object native_conjugate(const Bound& given) {
  const Array* x = ndarray_in(given[0]);
  if (x == nullptr || !detail::is_inexact(x->dtype())) return {};
  return numpy_op(Op::conj, std::array{given[0].ptr()});
}

nb::object conjugate_method(const Bound& given) {
  const Array* x = ndarray_in(given[0]);
  return x != nullptr && !detail::is_complex(x->dtype()) ? nb::borrow(given[0]) : native_conjugate(given);
}

template <bool to_degrees>
nb::object other_angles(const Bound& given) {
  if (!has_wide_floats(ndarray_in(given[0])) && !PyFloat_CheckExact(given[0].ptr())) return {};
  const nb::float_ factor(to_degrees ? 180 / std::numbers::pi : std::numbers::pi / 180);
  return numpy_op(Op::multiply, std::array{given[0].ptr(), factor.ptr()});
}

template <Op op, DType second>
nb::object op_of_doubles(const Bound& given) {
  const Array* x = ndarray_in(given[0]);
  const Array* y = ndarray_in(given[1]);
  if (x == nullptr || y == nullptr || x->dtype() != DType::float64 || y->dtype() != second) return {};
  return numpy_op(op, std::array{given[0].ptr(), given[1].ptr()});
}

nb::object native_angle(const Bound& given) {
  const Array* z = ordered_in(given[0]);
  if (z == nullptr || !detail::is_complex(z->dtype())) return {};
  return wrap_for_numpy([&] { return atan2(imag(*z), real(*z)); });
}

nb::object native_clip(const Bound& given) {
  const Array* x = ordered_in(given[0]);
  if (!has_wide_floats(x) || !is_real_number(given[1]) || !is_real_number(given[2])) return {};
  return wrap_for_numpy(
      [&] { return clip(*x, Argument("clip", given[1]).operand(), Argument("clip", given[2]).operand()); });
}

nb::object native_where(const Bound& given) {
  const Array* condition = ordered_in(given[0]);
  const auto is_choice = [](handle x) { return ordered_in(x) != nullptr || PyFloat_CheckExact(x.ptr()); };
  if (condition == nullptr || condition->ndim() == 0 || !is_choice(given[1]) || !is_choice(given[2])) return {};
  return new_ndarray([&] { return where(*condition, Argument("where", given[1]), Argument("where", given[2])); });
}

// ---- reductions

template <Array (*reduce)(const Array&, const Axes&, bool)>
nb::object reducing(const Bound& given) {
  const bool keepdims = given[2].ptr() == Py_True;
  const Array* x = is_absent(given[1]) && !keepdims ? ndarray_in(given[0]) : ordered_in(given[0]);
  if (x == nullptr || x->ndim() == 0 || detail::is_complex(x->dtype()) ||
      (given[2].is_valid() && !PyBool_Check(given[2].ptr())))
    return {};
  const std::optional<Dims> axes = is_absent(given[1]) ? std::nullopt : dims_in(given[1]);
  if (!is_absent(given[1]) && !axes) return {};
  return wrap_for_numpy([&] { return reduce(*x, axes ? Axes(*axes) : Axes(), keepdims); });
}

Array plain_sum(const Array& x, const Axes& axes, bool keepdims) { return sum(x, axes, keepdims); }
Array plain_prod(const Array& x, const Axes& axes, bool keepdims) { return prod(x, axes, keepdims); }

// NumPy's routine stops at the first element of a long mask that decides.
template <Array (*reduce)(const Array&, const Axes&, bool)>
nb::object of_truths(const Bound& given) {
  const Array* x = ndarray_in(given[0]);
  const bool is_long_mask = x != nullptr && x->dtype() == DType::boolean && x->size() > detail::most_small_elements;
  return is_long_mask && is_absent(given[1]) ? nb::object() : reducing<reduce>(given);
}

template <Array (*reduce)(const Array&, const Axes&, bool)>
nb::object of_vector(const Bound& given) {
  const Array* x = ndarray_in(given[0]);
  return x != nullptr && x->ndim() == 1 ? reducing<reduce>(given) : nb::object();
}

Array euclidean(const Array& x, const Axes& axes, bool keepdims) { return linalg::vector_norm(x, axes, keepdims); }

// A sum of squares in this range needed no scale, so one pass gives the bits that `vector_norm` would.
nb::object norm_of_all(const Bound& given) {
  const Array* x = ndarray_in(given[0]);
  if (x == nullptr || x->dtype() != DType::float64 || !detail::is_direct_on_host()) return {};
  double squares = 0;
  const Array values = detail::lent(*x);
  if (!detail::read_scalar(sum(square(values)), &squares) || !(squares > 0x1p-790 && squares < 0x1p900)) return {};
  return numpy_op(Op::sqrt, std::array{nb::float_(squares).ptr()});
}

nb::object native_norm(const Bound& given) {
  if (!given[1].is_valid() && !given[2].is_valid()) return norm_of_all(given);
  const bool is_along_one = given[1].is_valid() && integer_in(given[1]) && has_wide_floats(ndarray_in(given[0]));
  return is_along_one ? reducing<euclidean>(given) : nb::object();
}

nb::object norm_of_matrix(const Bound& given) {
  const Array* x = ndarray_in(given[0]);
  return x != nullptr && x->ndim() == 2 ? norm_of_all(given) : nb::object();
}

template <Array (*scan)(const Array&, std::optional<std::int64_t>, std::optional<DType>, bool)>
nb::object running(const Bound& given) {
  const Array* x = ndarray_in(given[0]);
  return x != nullptr && x->ndim() == 1 ? new_ndarray([&] { return scan(*x, 0, {}, false); }) : nb::object();
}

// ---- sorting and selecting

template <Array (*order)(const Array&, std::int64_t, bool)>
nb::object sorting(const Bound& given) {
  const Array* x = ordered_in(given[0]);
  if (x == nullptr || x->ndim() == 0 || detail::is_complex(x->dtype())) return {};
  return new_ndarray([&] { return order(*x, -1, false); });
}

template <bool gives_positions>
nb::object partitioning(const Bound& given) {
  const Array* x = ndarray_in(given[0]);
  const std::optional<std::int64_t> kth = integer_in(given[1]);
  if (x == nullptr || x->ndim() != 1 || detail::is_complex(x->dtype()) || !kth || *kth < -x->size() ||
      *kth >= x->size())
    return {};
  const std::int64_t rank = *kth < 0 ? *kth + x->size() : *kth;
  return new_ndarray([&] { return detail::partition(*x, 0, false, {rank, rank + 1}, gives_positions); });
}

nb::object native_take(const Bound& given) {
  const Array* x = ndarray_in(given[0]);
  const Array* index = ndarray_in(given[1]);
  if (x == nullptr || index == nullptr || index->dtype() != DType::int64) return {};
  std::optional<Array> few = detail::read_few(*x, *index);
  return few ? new_ndarray([&] { return *std::move(few); }) : nb::object();
}

template <bool in_tuple>
nb::object true_places(const Bound& given) {
  const Array* x = ndarray_in(given[0]);
  if (x == nullptr || x->ndim() != 1) return {};
  nb::object positions = new_ndarray([&] { return std::move(nonzero(*x)[0]); });
  return in_tuple ? nb::make_tuple(std::move(positions)) : positions;
}

// ---- products

nb::object native_vecdot(const Bound& given) {
  const Array* x = ndarray_in(given[0]);
  const Array* y = ndarray_in(given[1]);
  if (!has_wide_floats(x) || !has_wide_floats(y) || x->ndim() != 1 || y->ndim() != 1) return {};
  return wrap_for_numpy([&] { return vecdot(*x, *y); });
}

nb::object of_real_vectors(const Bound& given) {
  const Array* x = ndarray_in(given[0]);
  const Array* y = ndarray_in(given[1]);
  if (!has_wide_floats(x) || !has_wide_floats(y) || x->ndim() != 1 || y->ndim() != 1) return {};
  return numpy_op(Op::matmul, std::array{given[0].ptr(), given[1].ptr()});
}

nb::object of_matrices(const Bound& given) {
  const Array* x = ndarray_in(given[0]);
  const Array* y = ndarray_in(given[1]);
  if (x == nullptr || y == nullptr || x->ndim() > 2 || y->ndim() > 2) return {};
  return numpy_op(Op::matmul, std::array{given[0].ptr(), given[1].ptr()});
}

nb::object native_solve(const Bound& given) {
  const Array* a = ndarray_in(given[0]);
  const Array* b = ndarray_in(given[1]);
  if (a == nullptr || b == nullptr || a->dtype() != DType::float64 || b->dtype() != DType::float64) return {};
  return new_ndarray([&] { return linalg::solve(*a, *b); });
}

template <Array (*function)(const Array&)>
nb::object of_doubles(const Bound& given) {
  const Array* a = ndarray_in(given[0]);
  if (a == nullptr || a->dtype() != DType::float64) return {};
  return wrap_for_numpy([&] { return function(*a); });
}

constexpr std::array<const char*, 5> reduction_parameters{"", "axis", "*", "keepdims"};

constexpr std::array computers{
    Native{"fabs", {""}, 1, op_of_floats<Op::abs>},
    Native{"rint round around .round", {""}, 1, op_of_floats<Op::round>},
    Native{"fix", {""}, 1, op_of_floats<Op::trunc>},
    Native{"reciprocal", {""}, 1, op_of_floats<Op::reciprocal>},
    Native{"conjugate", {""}, 1, native_conjugate},
    Native{".conj .conjugate", {""}, 1, conjugate_method},
    Native{"deg2rad radians", {""}, 1, other_angles<false>},
    Native{"rad2deg degrees", {""}, 1, other_angles<true>},
    Native{"float_power", {"", ""}, 2, op_of_doubles<Op::pow, DType::float64>},
    Native{"ldexp", {"", ""}, 2, op_of_doubles<Op::ldexp, DType::int64>},
    Native{"angle", {""}, 1, native_angle},
    Native{"clip .clip", {"", "", ""}, 3, native_clip},
    Native{"where", {"", "", ""}, 3, native_where},
    Native{"sum .sum", reduction_parameters, 1, reducing<plain_sum>},
    Native{"prod .prod", reduction_parameters, 1, reducing<plain_prod>},
    Native{"mean .mean", reduction_parameters, 1, reducing<mean>},
    Native{"max amax .max", reduction_parameters, 1, reducing<max>},
    Native{"min amin .min", reduction_parameters, 1, reducing<min>},
    Native{"all .all", reduction_parameters, 1, of_truths<all>},
    Native{"any .any", reduction_parameters, 1, of_truths<any>},
    Native{"add.reduce", {""}, 1, of_vector<plain_sum>},
    Native{"linalg.norm linalg.vector_norm", {"", "*", "axis", "keepdims"}, 1, native_norm},
    Native{"linalg.matrix_norm", {""}, 1, norm_of_matrix},
    Native{"cumsum .cumsum cumulative_sum add.accumulate", {""}, 1, running<cumulative_sum>},
    Native{"cumprod .cumprod cumulative_prod", {""}, 1, running<cumulative_prod>},
    Native{"sort", {""}, 1, sorting<sort>},
    Native{"argsort .argsort", {""}, 1, sorting<argsort>},
    Native{"partition", {"", ""}, 2, partitioning<false>},
    Native{"argpartition .argpartition", {"", ""}, 2, partitioning<true>},
    Native{"take .take", {"", ""}, 2, native_take},
    Native{"nonzero .nonzero", {""}, 1, true_places<true>},
    Native{"flatnonzero", {""}, 1, true_places<false>},
    Native{"vecdot linalg.vecdot", {"", ""}, 2, native_vecdot},
    Native{"vdot inner", {"", ""}, 2, of_real_vectors},
    Native{"linalg.matmul", {"", ""}, 2, of_matrices},
    Native{"linalg.solve", {"", ""}, 2, native_solve},
    Native{"linalg.inv", {""}, 1, of_doubles<linalg::inv>},
    Native{"linalg.det", {""}, 1, of_doubles<linalg::det>},
};

}  // namespace

std::span<const Native> natives_that_compute() { return computers; }

}  // namespace fusible::python
