// A file is a checksum of the rest, the key, a zero byte and the value. It is named for a hash of the key.
#include "backend/cuda/disk_cache.h"

#include <algorithm>
#include <vector>

#include "core/fail.h"
#include "io/files.h"

namespace fusible::detail::cuda {
namespace {

namespace fs = std::filesystem;

constexpr std::uintmax_t most_bytes = 256 << 20;
constexpr std::size_t digest_length = 16;
constexpr int writes_between_trims = 32;
constexpr std::string_view ending = ".kernel";

// FNV-1a.
std::string digest(std::string_view bytes) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  return fmt::format("{:016x}", hash);
}

fs::path file_for(const fs::path& folder, std::string_view key) { return folder / digest(key).append(ending); }

// Another process may remove a file at any time.
void trim(const fs::path& folder) {
  struct Entry {
    fs::file_time_type used;
    std::uintmax_t bytes;
    fs::path path;
  };
  std::vector<Entry> entries;
  std::error_code error;
  for (const fs::directory_entry& file : fs::directory_iterator(folder)) {
    if (file.path().filename().native().find(ending) == std::string::npos) continue;
    const std::uintmax_t bytes = file.file_size(error);
    if (!error) entries.push_back({file.last_write_time(error), bytes, file.path()});
  }
  std::ranges::sort(entries, std::greater(), &Entry::used);
  std::uintmax_t total = 0;
  for (const Entry& entry : entries) {
    total += entry.bytes;
    if (total > most_bytes) fs::remove(entry.path, error);
  }
}

}  // namespace

std::optional<std::string> read_cached(const fs::path& folder, std::string_view key) {
  const fs::path file = file_for(folder, key);
  std::string bytes;
  try {
    bytes = InputFile(file).read_up_to(most_bytes);
  } catch (const FileError&) {
    return std::nullopt;
  }
  const std::size_t start = digest_length + key.size() + 1;
  if (bytes.size() <= start || bytes[start - 1] != '\0') return std::nullopt;
  const std::string_view rest = std::string_view(bytes).substr(digest_length);
  if (!rest.starts_with(key) || !bytes.starts_with(digest(rest))) return std::nullopt;
  std::error_code ignored;
  fs::last_write_time(file, fs::file_time_type::clock::now(), ignored);
  return bytes.substr(start);
}

void write_cached(const fs::path& folder, std::string_view key, std::string_view value) {
  static constinit std::uint64_t writes = 0;
  const std::string rest = std::string(key).append(1, '\0').append(value);
  try {
    fs::create_directories(folder);
    replace_file(file_for(folder, key), {digest(rest), rest});
    if (writes++ % writes_between_trims == 0) trim(folder);
  } catch (const std::runtime_error&) {
    return;  // the kernel is compiled again next time
  }
}

}  // namespace fusible::detail::cuda
