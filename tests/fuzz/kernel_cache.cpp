#include <fmt/core.h>

#include <algorithm>

#include "backend/gpu/disk_cache.h"
#include "checks.h"
#include "scratch_folder.h"

namespace fusible::fuzz {
namespace {

constexpr std::string_view key = "key";
constexpr std::size_t checksum_length = 16;

// FNV-1a, written again so that a change to the stored format shows.
std::string checksum(std::string_view bytes) {
  std::uint64_t hash = 14695981039346656037U;
  for (const unsigned char byte : bytes) hash = (hash ^ byte) * 1099511628211U;
  return fmt::format("{:016x}", hash);
}

bool check_entry(const std::string& entry) {
  static const testing::ScratchFolder folder;
  testing::write_file(folder.path() / (checksum(key) + ".kernel"), entry);
  const std::optional<std::string> found = detail::gpu::read_cached(folder.path(), key);
  const std::string value = entry.substr(std::min(entry.size(), checksum_length + key.size() + 1));
  const std::string rest = std::string(key) + '\0' + value;
  const bool is_sound = !value.empty() && entry == checksum(rest) + rest;
  require(found == (is_sound ? std::optional(value) : std::nullopt), "exactly the sound entries are read");
  return is_sound;
}

}  // namespace

// A fuzzer cannot guess a checksum, so the bytes are also tried with a right one.
bool check_kernel_cache(std::string_view bytes) {
  const std::string rest(bytes.substr(std::min(bytes.size(), checksum_length)));
  check_entry(checksum(rest) + rest);
  return check_entry(std::string(bytes));
}

}  // namespace fusible::fuzz
