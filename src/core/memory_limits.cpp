#include "core/memory_limits.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <fstream>

#include "core/control_groups.h"

namespace fusible::detail {
namespace {

// No limit is written "max" in version 2, and as nearly 2**63 in version 1.
constexpr std::int64_t unlimited = std::int64_t{1} << 62;

std::optional<std::int64_t> as_limit(std::int64_t bytes) {
  return bytes < unlimited ? std::optional(bytes) : std::nullopt;
}

std::int64_t soft_limit(int resource) {
  rlimit limit{};
  if (getrlimit(resource, &limit) != 0) return unlimited;
  return static_cast<std::int64_t>(std::min<rlim_t>(limit.rlim_cur, unlimited));
}

struct Mapped {
  std::int64_t all;
  std::int64_t data;
};

// They are the first and the sixth number of the file, in pages. Without the file, both are zero.
Mapped mapped_bytes() {
  std::array<char, 256> text{};
  if (const int file = open("/proc/self/statm", O_RDONLY | O_CLOEXEC); file >= 0) {
    if (read(file, text.data(), text.size() - 1) < 0) text = {};
    close(file);
  }
  std::array<std::int64_t, 6> pages{};
  const char* next = text.data();
  for (std::int64_t& field : pages) next = std::from_chars(next, &text.back(), field).ptr + 1;
  const std::int64_t page = sysconf(_SC_PAGESIZE);
  return {pages.front() * page, pages.back() * page};
}

}  // namespace

std::optional<std::int64_t> container_memory(const std::filesystem::path& root) {
  std::int64_t least = unlimited;
  for (const std::filesystem::path& group : control_groups("memory", root)) {
    for (const char* name : {"memory.max", "memory.high", "memory.limit_in_bytes"}) {
      std::ifstream file(group / name);
      if (std::int64_t bytes = 0; file >> bytes) least = std::min(least, bytes);
    }
  }
  return as_limit(least);
}

std::optional<std::int64_t> address_space_left() noexcept {
  const std::int64_t all = soft_limit(RLIMIT_AS);
  const std::int64_t data = soft_limit(RLIMIT_DATA);
  if (std::min(all, data) == unlimited) return std::nullopt;
  const Mapped mapped = mapped_bytes();
  return std::max<std::int64_t>(std::min(all - mapped.all, data - mapped.data), 0);
}

}  // namespace fusible::detail
