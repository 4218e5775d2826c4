#pragma once

#include <sys/mman.h>

#include <cstring>
#include <span>

#include "backend/cpu/program.h"

namespace fusible::detail::cpu::jit {

/// Pages that hold code. They are writable while it is copied in and executable afterwards, never both.
class CodePages : Immovable {
 public:
  explicit CodePages(std::span<const std::uint8_t> code)
      : size_(code.size()),
        pages_(mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) {
    if (pages_ == MAP_FAILED) return;
    std::memcpy(pages_, code.data(), size_);
    // On AArch64, instructions are fetched through a cache of their own, which does not see stores.
    __builtin___clear_cache(static_cast<char*>(pages_), static_cast<char*>(pages_) + size_);
    executable_ = mprotect(pages_, size_, PROT_READ | PROT_EXEC) == 0;
  }
  ~CodePages() {
    if (pages_ != MAP_FAILED) munmap(pages_, size_);
  }

  bool executable() const { return executable_; }
  Address address() const { return address_of(pages_); }

  // Clearing the caches reaches every core, but another one may have fetched ahead from earlier code at this
  // address.
  void prepare_to_run() const {
#ifdef __aarch64__
    if (writer_ != __builtin_thread_pointer()) asm volatile("isb" ::: "memory");
#endif
  }

 private:
  std::size_t size_;
  void* pages_;
  bool executable_ = false;
  [[maybe_unused]] const void* writer_ = __builtin_thread_pointer();
};

}  // namespace fusible::detail::cpu::jit
