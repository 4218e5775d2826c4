#pragma once

#include "backend/gpu/source/grids.h"

// A grid as CUDA C++. Sizes, strides, addresses and scalars are arguments, so the text serves many plans.
namespace fusible::detail::gpu {

/// The name of the one kernel in a source.
inline constexpr const char* kernel_name = "fused";

/// Arguments of more than this are passed in the GPU's memory, since every GPU and driver takes this much directly.
inline constexpr std::int64_t most_argument_bytes = 4096;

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

struct Source {
  std::string text;
  std::vector<Argument> arguments;
  std::vector<Alignment> alignments;

  bool has_indirect_arguments() const { return 8 * std::ssize(arguments) > most_argument_bytes; }
};

Source write_source(const Grid& grid, const std::vector<Temporary>& temporaries);

}  // namespace fusible::detail::gpu
