#pragma once

#include <functional>

#include "fusible/indexing.h"

// Where `fusible.numpy` follows NumPy and not the standard. For Fusible's own Python binding, and no part of the
// API.
namespace fusible::detail {

// ---- memory order. An order lists the axes from the outermost to the innermost.

/// Whether the elements follow each other in C order. With a symbolic extent, that is not known.
bool is_contiguous(const Array& x);

/// Whether no axis takes shorter steps than a later one, so that NumPy's results from `x` are in C order.
bool is_c_ordered(const Array& x);

/// The order that NumPy gives a result of `rank` axes, to which these broadcast. Where they disagree, C's wins.
Dims memory_order(std::span<const Array> operands, std::size_t rank);

/// The order that NumPy gives a copy of `x`.
Dims copy_order(const Array& x);

/// `x` if its elements follow one another in this order, and otherwise a copy whose do.
Array in_order(const Array& x, const Dims& order);

// ---- ops

/// `elementwise`, with NumPy's values and errors for powers and floor division.
Array numpy_values(Op op, std::span<const Operand> operands);

/// `numpy_values`, in NumPy's memory order.
Array numpy_elementwise(Op op, std::span<const Operand> operands);

/// `get_at`, in NumPy's memory order.
Array numpy_get_at(const Array& x, const Selectors& index);

/// A function such as "maximum.at", for a value of the dtype of `x`. With no array in the index, it does nothing
/// and returns false.
bool numpy_at(std::string_view function, const Array& x, const Selectors& index, const Array& value);

/// `sort` or `argsort`, but only the ranks from one up to another must be in their places, with the others on their
/// sides. The order of those depends on nothing but the values.
Array partition(const Array& x, std::int64_t axis, bool descending, const Dims& ranks, bool gives_positions);

// These two run on the host, and take no traced array.

/// The greatest or least real number so far along an axis. From a NaN on, it is NaN.
Array running_extreme(const Array& x, std::int64_t axis, bool greatest);

/// The sum of `signal[i + j] * taps[j]` over j, at each place i of the taps in a signal with zeros before and after
/// it. Both are vectors of float32 or of float64, and the taps are finite.
Array sliding_sums(const Array& signal, const Array& taps, std::int64_t before, std::int64_t after);

/// `numpy.unique` with no axis: the distinct elements, and then each of the other results that is asked for.
std::vector<Array> unique(const Array& x, bool gives_indices, bool gives_inverse, bool gives_counts,
                          bool nan_is_equal);

/// `Array::update`, with a function that computes an elementwise op.
using Elementwise = Array (*)(Op, std::span<const Operand>);
void update(Array& x, Op op, const Operand& value, Elementwise compute);

// ---- scalars

/// The value of this dtype that lies at an address, as a weak scalar.
Scalar scalar_at(const void* value, DType dtype);

/// Computes a 0-d array and copies its element to `value`, unless it is traced or on a GPU.
bool read_scalar(const Array& x, void* value);

bool is_under_transform();

/// Whether there is no transform, and the default device is the CPU.
bool is_direct_on_host();

/// Calls `body` with no transform and with the CPU as the default device.
void run_directly_on_host(const std::function<void()>& body);

}  // namespace fusible::detail
