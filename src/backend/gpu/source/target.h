#pragma once

#include <cstdint>
#include <string_view>

// What a source is written for. Sources are in the part of C that CUDA C++ and OpenCL C share.
namespace fusible::detail::gpu {

/// How one language spells the rest.
struct Dialect {
  /// Gives these names:
  /// - the types `i8` to `u64`, `f32`, and `f64` if `HAS_FLOAT64` is defined
  /// - `INLINE` and `OUTLINE` before a function, and `ALIGNED(bytes)` after `struct`
  /// - `GLOBAL` and `LOCAL` before what a pointer to the device's or a block's memory points to
  /// - `BLOCK_ARRAY` before a kernel's array that its block shares
  /// - `BLOCK`, `THREAD` and `BARRIER`, which every thread of a block must reach
  /// - `SHUFFLE_DOWN(x, apart)`, only if each 32 threads are known to run as one
  /// - `f32_of`, `bits_of_f32`, `from_half`, `to_half`, `mul_high_u32`, `leading_zeros_u32`, and those for 64 bits
  std::string_view prelude;
  std::string_view kernel;         ///< all that comes before the name of a kernel
  std::string_view shared_memory;  ///< the parameter that gives it `block_memory`, unless the prelude does
  std::string_view single_suffix;  ///< of the math functions of float32
  bool has_addresses;              ///< or else each block of memory is a parameter, and the arguments are offsets
};

extern const Dialect cuda_dialect;
extern const Dialect opencl_dialect;

/// A device, as far as sources depend on it.
struct Target {
  const Dialect* dialect;
  int multiprocessors;
  std::int64_t parameter_bytes;  ///< of a kernel, all together
  std::int64_t shared_bytes;     ///< of a block
  bool has_float64 = true;
  bool rounds_quotients = true;  ///< whether the quotients and square roots of float32 are correctly rounded
  bool is_cpu = false;           ///< whether a block's threads take turns on one core
};

}  // namespace fusible::detail::gpu
