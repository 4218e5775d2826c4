#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace fusible::detail {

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

  /// Uninitialised memory, aligned to a cache line. Throws MemoryError.
  static Buffer allocate(std::int64_t bytes);

  /// Memory that `owner` keeps alive. The owner is dropped once the engine lock is free.
  static Buffer borrow(std::byte* data, std::shared_ptr<void> owner);

  std::byte* data() const { return data_; }
  bool borrowed() const { return data_ != nullptr && capacity_ == 0; }

 private:
  void swap(Buffer& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(capacity_, other.capacity_);
    std::swap(owner_, other.owner_);
  }
  void release() noexcept;

  std::byte* data_ = nullptr;
  std::int64_t capacity_ = 0;
  std::shared_ptr<void> owner_;
};

}  // namespace fusible::detail
