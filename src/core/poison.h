#pragma once

#include <cstddef>
#include <cstdint>

#ifdef __SANITIZE_ADDRESS__
#define FUSIBLE_ASAN
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define FUSIBLE_ASAN
#endif
#endif

#ifdef FUSIBLE_ASAN
#include <sanitizer/asan_interface.h>
#include <sanitizer/lsan_interface.h>
#endif

// Tells AddressSanitizer which parts of an allocator's own memory are in use. In other builds these do nothing.
namespace fusible::detail {

#ifdef FUSIBLE_ASAN
/// Makes it an error to touch these bytes.
inline void poison(const void* start, std::int64_t bytes) { __asan_poison_memory_region(start, bytes); }
inline void unpoison(const void* start, std::int64_t bytes) { __asan_unpoison_memory_region(start, bytes); }

/// For a block whose only pointer may lie in poisoned memory, where the search for leaks does not look.
inline void never_a_leak(const void* block) { __lsan_ignore_object(block); }
#else
inline void poison(const void*, std::int64_t) {}
inline void unpoison(const void*, std::int64_t) {}
inline void never_a_leak(const void*) {}
#endif

}  // namespace fusible::detail
