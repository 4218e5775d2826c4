#pragma once

#include <cstddef>
#include <memory>

#include "fusible/detail/immovable.h"
#include "fusible/device.h"

namespace fusible::detail {

/// The memory of a GPU. The host must not touch it.
class DeviceMemory : Immovable {
 public:
  explicit DeviceMemory(Device device) : device(device) {}
  virtual ~DeviceMemory() = default;

  /// A block, or null if there is no room.
  virtual std::byte* take(std::int64_t bytes) = 0;
  virtual void give(std::byte* block, std::int64_t bytes) noexcept = 0;

  /// Drops the owner of borrowed memory once the work that is queued has stopped reading it.
  virtual void drop(std::shared_ptr<void> owner) noexcept = 0;

  Device device;
};

/// The memory behind a computed array. It is either from the caching allocator or borrowed from outside.
/// Buffers are made and dropped under the engine lock.
class Buffer {
 public:
  Buffer() = default;
  Buffer(Buffer&& other) noexcept { swap(other); }
  Buffer& operator=(Buffer&& other) noexcept {
    swap(other);
    return *this;
  }
  ~Buffer() {
    if (data_ != nullptr) release();
  }

  /// Uninitialised memory, aligned to a cache line, on the host unless `memory` is given. Throws MemoryError.
  static Buffer allocate(std::int64_t bytes, DeviceMemory* memory = nullptr);

  /// Zeros on the host that take memory only where they are written. It has no data if there is no room, or if
  /// filling a buffer from `allocate` is as good.
  static Buffer fresh_zeros(std::int64_t bytes);

  /// Memory that `owner` keeps alive. The owner is dropped once the engine lock is free.
  static Buffer borrow(std::byte* data, std::shared_ptr<void> owner, DeviceMemory* memory = nullptr,
                       bool (*is_abandoned)(const void* owner) = nullptr);

  std::byte* data() const { return data_; }
  DeviceMemory* memory() const { return memory_; }
  Device device() const { return memory_ != nullptr ? memory_->device : Device(); }
  bool borrowed() const { return data_ != nullptr && capacity_ == 0; }
  const std::shared_ptr<void>& owner() const { return owner_; }

  /// Whether it is borrowed from code that can still reach it. That may end at any time, and then for good.
  bool is_foreign() const {
    if (!borrowed() || abandoned_) return false;
    abandoned_ = is_abandoned_ != nullptr && owner_.use_count() == 1 && is_abandoned_(owner_.get());
    return !abandoned_;
  }

 private:
  void swap(Buffer& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(capacity_, other.capacity_);
    std::swap(owner_, other.owner_);
    std::swap(memory_, other.memory_);
    std::swap(is_abandoned_, other.is_abandoned_);
    std::swap(abandoned_, other.abandoned_);
  }
  void begin_use(std::int64_t bytes) const;
  void release() noexcept;

  std::byte* data_ = nullptr;
  std::int64_t capacity_ = 0;
  std::shared_ptr<void> owner_;
  DeviceMemory* memory_ = nullptr;
  bool (*is_abandoned_)(const void*) = nullptr;
  mutable bool abandoned_ = false;
};

}  // namespace fusible::detail
