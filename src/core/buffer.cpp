// The caching allocator. A fresh page costs a fault that takes longer than computing it, so freed blocks are kept
// by size class, and large ones ask for huge pages. Under AddressSanitizer, all but the bytes that were asked for
// are poisoned.
#include "core/buffer.h"

#include <sys/mman.h>
#include <unistd.h>

#include <bit>
#include <cstdlib>
#include <map>
#include <utility>
#include <vector>

#include "core/counters.h"
#include "core/fail.h"
#include "core/layout.h"
#include "core/lock.h"
#include "core/poison.h"

namespace fusible::detail {
namespace {

constexpr std::int64_t cache_line = 64;
constexpr std::int64_t huge_page = std::int64_t{2} << 20;
constexpr std::int64_t largest_block = std::int64_t{1} << 56;

// Eight classes for each power of two, so that at most an eighth is wasted.
std::int64_t size_class(std::int64_t bytes) {
  const auto step = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(bytes)) / 8);
  return round_up(std::max(bytes, cache_line), std::max(step, cache_line));
}

// Arrays that all began on a huge page would share their cache sets element for element, and a kernel with several
// of them would evict its own lines. So each large block starts at another of these offsets.
constexpr std::int64_t offsets = 16;
constexpr std::int64_t offset_step = 4096 + 5 * 256;

std::int64_t mapped_length(std::int64_t bytes) { return round_up(bytes + offsets * offset_step, huge_page); }

std::byte* from_system(std::int64_t bytes) {
  if (bytes < huge_page) {
    void* block = std::aligned_alloc(cache_line, bytes);
    if (block != nullptr) never_a_leak(block);
    return static_cast<std::byte*>(block);
  }
  const std::int64_t length = mapped_length(bytes);
  void* mapped = mmap(nullptr, length + huge_page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  const auto address = reinterpret_cast<std::int64_t>(mapped);
  const std::int64_t lead = round_up(address, huge_page) - address;
  std::byte* start = static_cast<std::byte*>(mapped) + lead;
  if (lead > 0) munmap(mapped, lead);
  munmap(start + length, huge_page - lead);
#ifdef MADV_HUGEPAGE
  madvise(start, bytes, MADV_HUGEPAGE);
#endif
  static std::int64_t made = 0;
  const std::int64_t offset = made++ % offsets * offset_step;
  poison(start, offset);
  poison(start + offset + bytes, length - offset - bytes);
  return start + offset;
}

void to_system(std::byte* block, std::int64_t bytes) {
  if (bytes < huge_page) {
    std::free(block);
  } else {
    std::byte* start = block - reinterpret_cast<std::int64_t>(block) % huge_page;
    unpoison(start, mapped_length(bytes));
    munmap(start, mapped_length(bytes));
  }
}

class BlockCache {
 public:
  std::byte* take(std::int64_t bytes) {
    Bin& bin = bins_[bytes];
    bin.last_used = ++clock_;
    if (bin.head != nullptr) return pop(bin, bytes);
    if (std::byte* block = from_system(bytes)) return block;
    shrink_to(0);
    return from_system(bytes);
  }

  void give(std::byte* block, std::int64_t bytes) noexcept {
    if (bytes > limit_) {
      to_system(block, bytes);
      return;
    }
    shrink_to(limit_ - bytes);
    Bin& bin = bins_.find(bytes)->second;
    unpoison(block, sizeof(FreeBlock));
    bin.head = new (block) FreeBlock{bin.head};
    poison(block, bytes);
    counters().cached_bytes += bytes;
  }

 private:
  struct FreeBlock {
    FreeBlock* next;
  };
  struct Bin {
    FreeBlock* head = nullptr;
    std::uint64_t last_used = 0;
  };

  static std::byte* pop(Bin& bin, std::int64_t bytes) {
    counters().cached_bytes -= bytes;
    unpoison(bin.head, bytes);
    return reinterpret_cast<std::byte*>(std::exchange(bin.head, bin.head->next));
  }

  // Gives back the sizes that were asked for longest ago.
  void shrink_to(std::int64_t bytes) {
    while (counters().cached_bytes > bytes) {
      const auto oldest = std::ranges::min_element(bins_, {}, [](const auto& entry) {
        return std::pair(entry.second.head == nullptr, entry.second.last_used);
      });
      auto& [size, bin] = *oldest;
      while (bin.head != nullptr && counters().cached_bytes > bytes) to_system(pop(bin, size), size);
    }
  }

  std::map<std::int64_t, Bin> bins_;
  std::uint64_t clock_ = 0;
  std::int64_t limit_ = std::min(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / 16, std::int64_t{1} << 31);
};

BlockCache& block_cache() {
  static auto* cache = new BlockCache;  // never destroyed: arrays may be dropped during exit
  return *cache;
}

}  // namespace

Buffer Buffer::allocate(std::int64_t bytes, DeviceMemory* memory) {
  Buffer buffer;
  buffer.memory_ = memory;
  if (bytes <= largest_block) {
    buffer.capacity_ = memory != nullptr ? round_up(std::max(bytes, cache_line), cache_line) : size_class(bytes);
    buffer.data_ = memory != nullptr ? memory->take(buffer.capacity_) : block_cache().take(buffer.capacity_);
  }
  if (buffer.data_ == nullptr)
    fail<MemoryError>("cannot allocate {} bytes for an array on {}", bytes, buffer.device().name());
  if (memory == nullptr) poison(buffer.data_ + bytes, buffer.capacity_ - bytes);
  counters().allocations += 1;
  counters().bytes_allocated += bytes;
  counters().live_bytes += buffer.capacity_;
  return buffer;
}

Buffer Buffer::borrow(std::byte* data, std::shared_ptr<void> owner, DeviceMemory* memory,
                      bool (*is_abandoned)(const void*)) {
  Buffer buffer;
  buffer.is_abandoned_ = is_abandoned;
  buffer.memory_ = memory;
  buffer.data_ = data;
  buffer.owner_ = std::move(owner);
  return buffer;
}

void Buffer::release() noexcept {
  counters().live_bytes -= capacity_;
  if (memory_ != nullptr) return borrowed() ? memory_->drop(std::move(owner_)) : memory_->give(data_, capacity_);
  if (borrowed()) return EngineLock::drop_later(std::move(owner_));
  block_cache().give(data_, capacity_);
}

}  // namespace fusible::detail
