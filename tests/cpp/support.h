#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <string_view>
#include <vector>

#include "fusible/fusible.h"

namespace fusible::testing {

using Bools = std::vector<bool>;
using Integers = std::vector<std::int64_t>;
using Doubles = std::vector<double>;

/// The elements of an array that must have this dtype.
inline Bools bools(const Array& x) { return x.to_vector<bool>(); }
inline Integers integers(const Array& x) { return x.to_vector<std::int64_t>(); }
inline Doubles doubles(const Array& x) { return x.to_vector<double>(); }

/// A computed array that holds 0, 1, 2, ... in C order.
inline Array counting(const Shape& shape, DType dtype = DType::int64) {
  std::int64_t size = 1;
  for (const std::int64_t extent : shape) size *= extent;
  const Array flat = arange(0, size, 1, dtype);
  eval(flat);
  return flat.reshape(shape);
}

/// Whether `function` throws an `Exception` whose message contains `text`.
template <class Exception, class Function>
::testing::AssertionResult throws(std::string_view text, const Function& function) {
  try {
    function();
  } catch (const Exception& error) {
    if (std::string_view(error.what()).find(text) != std::string_view::npos) return ::testing::AssertionSuccess();
    return ::testing::AssertionFailure() << "the message is: " << error.what();
  }
  return ::testing::AssertionFailure() << "nothing is thrown";
}

}  // namespace fusible::testing
