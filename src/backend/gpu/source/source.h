#pragma once

#include "backend/gpu/source/grids.h"

// Kernels as source text. Sizes, strides, addresses and scalars are arguments, so one text serves many plans.
namespace fusible::detail::gpu {

/// The name of the one kernel in a source.
inline constexpr const char* kernel_name = "fused";

/// One 8-byte member of the structure that a kernel is given.
struct Argument {
  enum class Kind : std::uint8_t {
    number,   ///< `value`
    buffer,   ///< `value` bytes into the run's buffer numbered `id`
    scratch,  ///< `value` bytes into the scratch memory
    scalar,   ///< `parameter`
  };
  Kind kind = Kind::number;
  std::int64_t value = 0;
  std::int32_t id = 0;
  Parameter parameter = {};
};

/// The argument `flag`, which allows vector loads, is cleared unless the argument `address` is a multiple of
/// `bytes`.
struct Alignment {
  std::size_t flag;
  std::size_t address;
  std::uint64_t bytes;
};

/// In a dialect with no addresses, an argument that is an offset into the memory of one of the kernel's parameters.
struct Offset {
  std::size_t argument;
  std::size_t memory;
  bool is_written;
};

/// One launch. Its kernel's parameters are the arguments, then any block's shared memory and `memories`.
struct Source {
  std::string text;
  std::vector<Argument> arguments;
  std::vector<Alignment> alignments;
  std::vector<Offset> offsets;
  std::size_t memories = 0;
  bool is_crowded = false;   ///< whether the last of those stands for several blocks, which must be copied into one
  bool is_indirect = false;  ///< whether the arguments are too many, and so are given in the device's memory
  std::int64_t blocks = 1;
  std::int64_t shared_bytes = 0;
};

/// The launches of one step, in order.
struct Sources {
  std::vector<Source> list;
  std::int64_t scratch_bytes = 0;
};

/// Throws TypeError if it needs more of float64 than a target with none can imitate.
Sources write_sources(const Kernel& kernel, const Target& target);

}  // namespace fusible::detail::gpu
