#pragma once

#include "fusible/linalg.h"
#include "fusible/matmul.h"
#include "ops/linalg/matrices.h"
#include "ops/linalg/stacks.h"

// What the ops that call LAPACK share.
namespace fusible::detail {

struct Factorization {
  static bool may_fail() { return true; }

  /// A derivative reaches the matrices at its own place in a stack.
  static Array reached(const Step& step, Array mask, bool backward);
};

/// The first operand, once its shape is checked.
const Array& square_operand(const Call& call);
const Array& matrix_operand(const Call& call);

std::int64_t shorter_side(const Array& x);

/// Lays a factorization out for a device's own routines. What is unusual is left to the host, which has the errors
/// and the rules for NaN: these throw Refused for an operand that is not finite, and for a routine that fails.
class DeviceStacks {
 public:
  using Routine = Factoring::Routine;

  explicit DeviceStacks(const DeviceCall& call);

  /// A stack in column order is kept as the C-ordered array of its transposes.
  Array in_columns(const Array& x) const { return writable_copy(matrix_transpose(x), dtype, call_.device); }

  /// Room for a matrix at each place of the stack.
  Array room(const Dims& sides, DType type) const;

  /// A stack of single rows as vectors.
  static Array flat(const Array& rows) { return reshape(rows, stacked(rows, {columns(rows)})); }

  void run(Routine routine, Arrays stacks, bool option = false) const;
  void check() const;

  /// The LU factors of the first operand, and their pivots.
  std::pair<Array, Array> lu() const;

  DType dtype;  ///< that it is computed in

 private:
  const DeviceCall& call_;
  Array faults_;
};

bool holds_everywhere(const Array& condition);

// ---- for derivatives

inline constexpr std::complex<double> i_unit(0, 1);

using fusible::matmul;
Array matmul(const Array& a, const Array& b, const Array& c);

/// The lower triangle, with its diagonal halved.
Array lower_half(const Array& x);

/// The Hermitian matrix that an op makes of the lower triangle.
Array from_lower(const Array& x);

/// x / y where the mask is true, and 0 elsewhere, in every derivative.
Array masked_quotient(const Array& mask, const Array& x, const Array& y);

/// x[i, j] / (values[j] - values[i]) off the diagonal.
Array over_gaps(const Array& x, const Array& values);

enum class Build : std::uint8_t { tall, square, wide };
Build build_of(const Step& step);

inline Array first_columns(const Array& x, std::int64_t count) { return x[{ellipsis, Slice{0, count}}]; }

/// The change in a square unitary matrix, from that in its first columns. The others turn no more than they must.
Array completed(const Array& whole, const Array& change);

}  // namespace fusible::detail
