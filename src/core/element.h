#pragma once

#include <bit>
#include <cstddef>
#include <string>

#include <cstring>
#include "fusible/dtype.h"
#include "fusible/scalar.h"

// Single values on the host: from a weak scalar to the bytes of one element, and back.
namespace fusible::detail {

/// One element of any dtype, as it lies in memory.
struct Element {
  alignas(8) std::array<std::byte, 16> bytes{};
};

/// `memcpy` of one element, as a single move.
inline void copy_element(std::byte* to, const std::byte* from, DType dtype) {
  switch (itemsize(dtype)) {
    case 1: *to = *from; break;
    case 2: std::memcpy(to, from, 2); break;
    case 4: std::memcpy(to, from, 4); break;
    case 8: std::memcpy(to, from, 8); break;
    default: std::memcpy(to, from, 16);
  }
}

/// The element at an address. It is built in registers, since a wide load after a narrow store stalls.
inline Element load_element(const std::byte* address, DType dtype) {
  const auto word = [&]<class T>(T value, int offset = 0) -> std::uint64_t {
    std::memcpy(&value, address + offset, sizeof value);
    return value;
  };
  const std::int64_t size = itemsize(dtype);
  const std::uint64_t low = size >= 8   ? word(std::uint64_t{})
                            : size == 4 ? word(std::uint32_t{})
                            : size == 2 ? word(std::uint16_t{})
                                        : word(std::uint8_t{});
  return std::bit_cast<Element>(std::array{low, size == 16 ? word(std::uint64_t{}, 8) : 0});
}

/// The dtype that a scalar has when no array gives it one.
DType default_dtype(const Scalar& scalar);

/// The dtype of arithmetic between an array and a weak scalar.
DType promote_weak(DType array, const Scalar& scalar);

/// -1 if an integer scalar lies below the range of an integer dtype, 1 if above, and 0 in every other case.
int range_side(const Scalar& scalar, DType dtype);

/// The nearest complex double.
std::complex<double> approximate(const Scalar& scalar);

/// Narrows a scalar as NumPy does on assignment. Throws, naming `function`, if the dtype cannot take it.
Element encode(const Scalar& scalar, DType dtype, std::string_view function);

/// The value of the element at `address`.
Scalar decode(const std::byte* address, DType dtype);

/// 1, as a scalar of the kind of this dtype.
inline Scalar one_of(DType dtype) { return decode(encode(1, dtype, "").bytes.data(), dtype); }

/// The scalar as it appears in a message.
std::string describe(const Scalar& scalar);

}  // namespace fusible::detail
