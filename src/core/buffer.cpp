// Under AddressSanitizer, all but the bytes that were asked for are poisoned.
#include "core/buffer.h"

#include "core/block_cache.h"
#include "core/counters.h"
#include "core/fail.h"
#include "core/layout.h"
#include "core/lock.h"
#include "core/poison.h"

namespace fusible::detail {
namespace {

constexpr std::int64_t cache_line = 64;
constexpr std::int64_t largest_block = std::int64_t{1} << 56;

}  // namespace

Buffer Buffer::allocate(std::int64_t bytes, DeviceMemory* memory) {
  Buffer buffer;
  buffer.memory_ = memory;
  if (bytes <= largest_block) {
    buffer.capacity_ =
        memory != nullptr ? round_up(std::max(bytes, cache_line), cache_line) : BlockCache::size_class(bytes);
    buffer.data_ = memory != nullptr ? memory->take(buffer.capacity_) : block_cache().take(buffer.capacity_);
  }
  if (buffer.data_ == nullptr)
    fail<MemoryError>("cannot allocate {} bytes for an array on {}", bytes, buffer.device().name());
  buffer.begin_use(bytes);
  return buffer;
}

Buffer Buffer::fresh_zeros(std::int64_t bytes) {
  Buffer buffer;
  if (bytes > largest_block || !block_cache().prefers_fresh_zeros(BlockCache::size_class(bytes))) return buffer;
  buffer.capacity_ = BlockCache::size_class(bytes);
  buffer.data_ = block_cache().take_fresh(buffer.capacity_);
  if (buffer.data_ != nullptr) buffer.begin_use(bytes);
  return buffer;
}

void Buffer::begin_use(std::int64_t bytes) const {
  if (memory_ == nullptr) poison(data_ + bytes, capacity_ - bytes);
  counters().allocations += 1;
  counters().bytes_allocated += bytes;
  counters().live_bytes += capacity_;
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
