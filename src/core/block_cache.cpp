// Large blocks ask for huge pages. Under AddressSanitizer, a block is poisoned while it is kept.
#include "core/block_cache.h"

#include <sys/mman.h>
#include <unistd.h>

#include <bit>
#include <cstdlib>

#include "core/layout.h"
#include "core/memory_limits.h"
#include "core/poison.h"

namespace fusible::detail {
namespace {

constexpr std::int64_t cache_line = 64;
constexpr std::int64_t huge_page = std::int64_t{2} << 20;
constexpr std::int64_t least_slack = 32 << 20;     // the process may always grow this far beyond its peak use
constexpr std::int64_t largest_filled = 32 << 20;  // zeros that may be hardly written are not worth more filling
constexpr std::int64_t check_step = 4 << 20;       // freed bytes that repay a look at the address space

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

std::byte* mapping_of(std::byte* block) { return block - reinterpret_cast<std::int64_t>(block) % huge_page; }

void to_system(std::byte* block, std::int64_t bytes) {
  if (bytes < huge_page) {
    std::free(block);
  } else {
    unpoison(mapping_of(block), mapped_length(bytes));
    munmap(mapping_of(block), mapped_length(bytes));
  }
}

// Lets the system take the pages if it runs short, and otherwise leaves them. The first holds the list's link.
void offer_to_system([[maybe_unused]] std::byte* block, [[maybe_unused]] std::int64_t bytes) {
#ifdef MADV_FREE
  if (bytes >= 2 * huge_page) madvise(mapping_of(block) + huge_page, mapped_length(bytes) - huge_page, MADV_FREE);
#endif
}

std::int64_t default_limit() {
  const std::int64_t limit = std::min(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / 16, std::int64_t{1} << 31);
  const std::optional<std::int64_t> container = container_memory();
  return container ? std::min(limit, *container / 8) : limit;
}

}  // namespace

// Eight classes for each power of two, so that at most an eighth is wasted.
std::int64_t BlockCache::size_class(std::int64_t bytes) {
  const auto step = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(bytes)) / 8);
  const std::int64_t below = std::max(step, cache_line) - 1;  // a mask, since dividing is slow
  return (std::max(bytes, cache_line) + below) & ~below;
}

BlockCache::Bin& BlockCache::bin_of(std::int64_t size) {
  if (size / cache_line >= std::ssize(small_bins_)) return bins_[size];
  Bin*& known = small_bins_[size / cache_line];
  if (known == nullptr) known = &bins_[size];
  return *known;
}

std::byte* BlockCache::take(std::int64_t size) {
  Bin& bin = bin_of(size);
  if (bin.head == nullptr) return make(bin, size);
  bin.last_used = ++clock_;
  bin.is_reused = true;
  in_use_ += size;
  peak_ = std::max(peak_, in_use_);
  return pop(bin, size);
}

bool BlockCache::prefers_fresh_zeros(std::int64_t size) const {
  if (size < huge_page) return false;
  const auto bin = bins_.find(size);
  return size > largest_filled || bin == bins_.end() || bin->second.head == nullptr;
}

// It replaces a kept block, or a loop that makes zeros would fill the cache with blocks that it never takes.
std::byte* BlockCache::take_fresh(std::int64_t size) {
  Bin& bin = bins_[size];
  if (bin.head != nullptr) to_system(pop(bin, size), size);
  return make(bin, size);
}

// Writing to pages that were offered is slower, so a size that a loop reuses is not offered.
void BlockCache::give(std::byte* block, std::int64_t size) noexcept {
  in_use_ -= size;
  if (size > limit_) return to_system(block, size);
  if (cached_ > limit_ - size) shrink_to(limit_ - size);
  Bin& bin = bin_of(size);
  if (!bin.is_reused) offer_to_system(block, size);
  unpoison(block, sizeof(FreeBlock));
  bin.head = new (block) FreeBlock{bin.head};
  poison(block, size);
  cached_ += size;
  if (cached_ >= check_step) leave_address_space(size);
}

std::byte* BlockCache::make(Bin& bin, std::int64_t size) {
  bin.last_used = ++clock_;
  bin.is_reused = false;
  if (std::exchange(bin.was_evicted, false)) regretted_ = std::min(regretted_ + size, limit_);
  const std::int64_t peak = std::max(peak_, in_use_ + size);
  shrink_to(peak + least_slack + std::min(regretted_, peak + peak / 2) - in_use_ - size);
  std::byte* block = from_system(size);
  if (block == nullptr) {
    clear();
    block = from_system(size);
  }
  if (block == nullptr) return nullptr;
  in_use_ += size;
  peak_ = peak;
  return block;
}

std::byte* BlockCache::pop(Bin& bin, std::int64_t size) {
  cached_ -= size;
  unpoison(bin.head, size);
  return reinterpret_cast<std::byte*>(std::exchange(bin.head, bin.head->next));
}

// Gives back the sizes that were asked for longest ago.
void BlockCache::shrink_to(std::int64_t bytes) {
  while (cached_ > bytes) {
    const auto oldest = std::ranges::min_element(bins_, {}, [](const auto& entry) {
      return std::pair(entry.second.head == nullptr, entry.second.last_used);
    });
    auto& [size, bin] = *oldest;
    bin.was_evicted = true;
    while (bin.head != nullptr && cached_ > bytes) to_system(pop(bin, size), size);
  }
}

// Another library cannot ask for what is kept here, and the limit may be set at any time.
void BlockCache::leave_address_space(std::int64_t freed) {
  unchecked_ += freed;
  if (unchecked_ < check_step) return;
  unchecked_ = 0;
  if (const std::optional<std::int64_t> left = address_space_left()) shrink_to((*left + cached_) / 8);
}

BlockCache& block_cache() {
  static auto* cache = new BlockCache(default_limit());  // never destroyed: arrays may be dropped during exit
  return *cache;
}

}  // namespace fusible::detail
