#pragma once

#include "fusible/array.h"

// For Fusible's own Python binding, and no part of the API. A loop over elements drops each scalar as soon as it
// has made the next, so the binding keeps a few, and has them overwritten instead of freed and made again. For
// NumPy's scalars it takes the bare values.
namespace fusible::detail {

/// The bound of the small tier.
inline constexpr std::int64_t most_small_elements = 2048;

enum class Overwrite : std::uint8_t {
  done,
  declined,  ///< the call must take the general path
  in_use,    ///< something else can see the spare, which must be given up
};

Array make_spare_scalar();

/// Makes `spare` the result of an elementwise op on scalars and 0-d arrays.
Overwrite overwrite_with_op(Array& spare, Op op, std::span<const Operand> operands);

/// Makes `spare` the value of this dtype that lies at an address.
Overwrite overwrite_with_value(Array& spare, const void* value, DType dtype);

/// Makes `spare` the element of `x` at these coordinates.
Overwrite overwrite_with_element(Array& spare, const Array& x, std::span<const std::int64_t> index);

/// Copies that element of `x` to `value`, and returns true, unless that must take the general path.
bool read_element(const Array& x, std::span<const std::int64_t> index, void* value);

/// Likewise for an elementwise op on weak scalars alone, whose dtype it returns.
std::optional<DType> read_op(Op op, std::span<const Operand> numbers, void* value);

/// Likewise for the product of two short vectors.
bool read_dot(const Array& x, const Array& y, void* value);

/// Writes that element of `x`, and returns true, unless that must take the general path.
bool write_element(const Array& x, std::span<const std::int64_t> index, const Operand& value);

/// `x[index]` and `x[index] = value` for two vectors, if the small tier takes them.
std::optional<Array> read_few(const Array& x, const Array& index);
bool write_few(const Array& x, const Array& index, const Operand& value);

/// A computed copy of a small view. The first such of a pending array stores no more than that; a second stores it.
Array glimpse(const Array& view);

/// Turns the small tier off or on, so that tests can reach plans with small arrays.
void set_small_tier(bool is_on);

}  // namespace fusible::detail
