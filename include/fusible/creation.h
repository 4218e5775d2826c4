#pragma once

#include <ranges>

#include "fusible/array.h"
#include "fusible/memory.h"
#include "fusible/views.h"

namespace fusible {

/// An array filled with `value`, which may be an array that broadcasts. The dtype defaults to that of the value.
Array full(const Shape& shape, const Operand& value, std::optional<DType> dtype = {});

/// `full`, with the shape and by default the dtype of `x`.
Array full_like(const Array& x, const Operand& value, std::optional<DType> dtype = {});

/// Zeros with the shape and dtype of `x`.
inline Array zeros_like(const Array& x) { return full_like(x, 0); }

/// A weak 0-d array, which passes a scalar where an array is needed. Given to `grad` or `compile`, it is
/// differentiated or varies from call to call, and still takes the dtype of the arrays beside it.
Array from_scalar(const Scalar& value);

/// An array of zeros.
inline Array zeros(const Shape& shape, DType dtype = DType::float64) { return full(shape, 0, dtype); }

/// An array of ones.
inline Array ones(const Shape& shape, DType dtype = DType::float64) { return full(shape, 1, dtype); }

/// The values from `start` up to, but without, `stop`, `step` apart.
Array arange(const Scalar& start, const Scalar& stop, const Scalar& step = 1, std::optional<DType> dtype = {});

/// The integers from 0 up to, but without, `stop`.
inline Array arange(const Scalar& stop) { return arange(0, stop); }

/// `count` evenly spaced values from `start` to `stop`.
Array linspace(const Scalar& start, const Scalar& stop, std::int64_t count, bool endpoint = true,
               std::optional<DType> dtype = {});

/// A matrix with ones on the diagonal that lies `diagonal` places right of the main one.
Array eye(std::int64_t rows, std::int64_t columns, std::int64_t diagonal = 0, DType dtype = DType::float64);

/// A 1-d copy of a vector, span or other contiguous range.
template <std::ranges::contiguous_range Range>
Array asarray(const Range& values) {
  using T = std::ranges::range_value_t<Range>;
  return copy_from({.data = const_cast<T*>(std::ranges::data(values)),
                    .dtype = dtype_of<T>(),
                    .shape = {static_cast<std::int64_t>(std::ranges::size(values))},
                    .strides = {1}});
}

/// A 1-d array of these values.
template <class T>
Array asarray(std::initializer_list<T> values) {
  return asarray(std::span(values));
}

}  // namespace fusible
