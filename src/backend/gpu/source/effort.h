#pragma once

#include "backend/gpu/source/grids.h"

// What a compiler has to do for a source, and where to cut one that would take too long. A unit of effort is one
// plain instruction. The weights were fitted to NVRTC 13, where a unit takes about 0.1 ms.
namespace fusible::detail::gpu {

/// A source is cut if it would take more than this.
inline constexpr std::int64_t most_effort = 4000;

/// Its pieces are smaller, since a first, a repeated and a last one are compiled in the same wait.
inline constexpr std::int64_t piece_effort = most_effort / 3;

std::int64_t effort(const Instr& instr);

/// Of loading or storing one stream of a pass.
std::int64_t stream_effort(const Pass& pass);

/// With the body written out this many times.
std::int64_t effort(const Pass& pass, int copies = 1);

/// A place where a piece may end.
struct Cut {
  std::size_t end;
  std::int64_t effort;      ///< of the piece
  std::int64_t kept;        ///< how many values it must leave in memory
  std::uint64_t signature;  ///< a hash of the work just before
};

/// Adds an instruction to a signature, which forgets all but the last few.
std::uint64_t signed_with(std::uint64_t signature, const Instr& instr);

/// The best of the places where one piece may end, which are in order. The choice follows the work and not its
/// position, so the pieces of an unrolled loop come out alike and are compiled once.
std::size_t best_end(std::span<const Cut> cuts);

/// The grid itself, or if that would take too long, grids that each have some of its sweeps.
std::vector<Grid> divided(Grid grid);

}  // namespace fusible::detail::gpu
