#include "ops/linalg/matrices.h"

#include "core/layout.h"
#include "core/symbols.h"
#include "fusible/linalg.h"

namespace fusible::detail {

Array conjugate(const Array& x) { return is_complex(x.dtype()) ? conj(x) : x; }

Array adjoint(const Array& x) { return matrix_transpose(conjugate(x)); }

Shape stacked(const Array& x, const Dims& inner) {
  Shape shape(std::span(x.shape()).first(x.ndim() - 2));
  for (const std::int64_t extent : inner) shape.push_back(extent);
  return shape;
}

Array with_stack(const Array& x, Shape batch) {
  batch.push_back(rows(x));
  batch.push_back(columns(x));
  return batch == x.shape() ? x : broadcast_to(x, batch);
}

Array on_diagonal(const Array& x) { return coordinates(x, -2) == coordinates(x, -1); }

void check_matrices(std::string_view function, const Array& x) {
  if (x.ndim() < 2)
    fail<linalg::LinAlgError>("{}: an array of shape {} has fewer than 2 axes", function, describe(x.shape()));
}

void check_square(std::string_view function, const Array& x) {
  check_matrices(function, x);
  if (!pair_up(rows(x), columns(x)))
    fail<linalg::LinAlgError>("{}: the matrices of shape {} are not square", function, describe(x.shape()));
}

bool pair_up(std::int64_t a, std::int64_t b) { return may_equal(a, b) && (a == 1) == (b == 1); }

Array is_significant(const Array& s, const Array& rtol) {
  return s > as_column(rtol) * (s.shape().back() == 0 ? s : max(s, -1, true));
}

Array inverted_above(const Array& s, const Array& rtol) {
  const Array is_kept = is_significant(s, rtol);
  return where(is_kept, reciprocal(where(is_kept, s, 1)), 0);
}

Array orientation(const Array& u, const Array& vh) { return linalg::slogdet(u).sign * linalg::slogdet(vh).sign; }

}  // namespace fusible::detail
