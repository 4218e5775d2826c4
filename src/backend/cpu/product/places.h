#pragma once

#include "backend/backend.h"

namespace fusible::detail::cpu {

/// A kernel's places, renumbered as the buffers of its parts. A temporary that one part keeps to itself stays one.
class Places {
 public:
  explicit Places(const Kernel& kernel) : kernel_(kernel) {}

  /// Every use is noted, in the order of the parts, before any is renumbered.
  void note(Place place, std::size_t part);
  /// `part` takes over the temporaries that only it uses.
  void renumber(Place& place, Kernel* part = nullptr);

  /// Lays out a frame for so many rows, and gives its bytes.
  std::int64_t lay_out(std::int64_t rows);
  /// The temporaries in the frame hold the rows from this one on.
  Buffers bind(const Arguments& arguments, std::byte* frame, std::int64_t first_row) const;

 private:
  struct Use {
    Place place;
    std::size_t first;  // part
    std::size_t last;
    std::int32_t own = -1;   // its number in the one part
    std::int64_t begin = 0;  // in a frame
    std::int64_t end = 0;
  };

  const Kernel& kernel_;
  std::vector<Use> uses_;
};

}  // namespace fusible::detail::cpu
