#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include "fusible/detail/immovable.h"

namespace fusible::detail {

/// The allocator of the host's buffers. A fresh page costs a fault that takes longer than computing it, so freed
/// blocks are kept by size.
///
/// Memory that is kept is lost to everyone else, so there are three bounds. The cache holds at most its limit, and
/// at most an eighth of the address space that is left. And it makes room for a new block, so that the process
/// grows little beyond the most that was ever in use, unless a loop has shown that it wants old sizes again.
class BlockCache : Immovable {
 public:
  explicit BlockCache(std::int64_t limit) : limit_(limit) {}
  ~BlockCache() { clear(); }

  /// The size of the block for this many bytes. The other functions take only such sizes.
  static std::int64_t size_class(std::int64_t bytes);

  /// A block that is aligned to a cache line, or null if there is no room.
  std::byte* take(std::int64_t size);
  void give(std::byte* block, std::int64_t size) noexcept;

  /// Whether zeros are better had from `take_fresh` than by filling a block.
  bool prefers_fresh_zeros(std::int64_t size) const;
  /// As `take`, for a size of which that is true. The block is all zeros, and takes memory only where written.
  std::byte* take_fresh(std::int64_t size);

  /// Gives every kept block back to the system.
  void clear() noexcept { shrink_to(0); }

  std::int64_t cached_bytes() const { return cached_; }
  std::int64_t limit() const { return limit_; }

 private:
  struct FreeBlock {
    FreeBlock* next;
  };
  struct Bin {
    FreeBlock* head = nullptr;
    std::uint64_t last_used = 0;
    bool is_reused = false;    // whether the last block that was asked for came from here
    bool was_evicted = false;  // whether a block has been given back since the last one was made
  };

  Bin& bin_of(std::int64_t size);
  std::byte* make(Bin& bin, std::int64_t size);
  std::byte* pop(Bin& bin, std::int64_t size);
  void shrink_to(std::int64_t bytes);
  void leave_address_space(std::int64_t freed);

  std::map<std::int64_t, Bin> bins_;
  std::array<Bin*, 257> small_bins_{};  // by cache lines, since the map takes as long as a small op
  std::uint64_t clock_ = 0;
  std::int64_t limit_;
  std::int64_t cached_ = 0;
  std::int64_t in_use_ = 0;
  std::int64_t peak_ = 0;       // of `in_use_`
  std::int64_t regretted_ = 0;  // bytes that were given back and then asked for again
  std::int64_t unchecked_ = 0;  // bytes freed since the address space was looked at
};

/// The process's own. Its limit is a sixteenth of the machine's memory, an eighth of a container's, and 2 GiB. The
/// engine lock guards it.
BlockCache& block_cache();

}  // namespace fusible::detail
