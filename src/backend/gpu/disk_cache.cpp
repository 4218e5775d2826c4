// A file is a checksum of the rest, the key, a zero byte and the value. It is named for a hash of the key.
#include "backend/gpu/disk_cache.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <random>
#include <set>
#include <sstream>
#include <vector>

namespace fusible::detail::gpu {
namespace {

namespace fs = std::filesystem;

constexpr std::uintmax_t most_bytes = 256 << 20;
constexpr std::size_t digest_length = 16;
constexpr int writes_between_trims = 32;
constexpr std::string_view ending = ".kernel";

// FNV-1a.
std::uint64_t hash_of(std::string_view bytes) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  return hash;
}

std::string digest(std::string_view bytes) { return fmt::format("{:016x}", hash_of(bytes)); }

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
  for (fs::directory_iterator file(folder, error); file != fs::directory_iterator(); file.increment(error)) {
    if (file->path().filename().native().find(ending) == std::string::npos) continue;
    const std::uintmax_t bytes = file->file_size(error);
    if (!error) entries.push_back({file->last_write_time(error), bytes, file->path()});
  }
  std::ranges::sort(entries, std::greater(), &Entry::used);
  std::uintmax_t total = 0;
  for (const Entry& entry : entries) {
    total += entry.bytes;
    if (total > most_bytes) fs::remove(entry.path, error);
  }
}

}  // namespace

// Each key is a byte of an empty file. They are locked in order, so that no two processes wait for each other.
KeyLock::KeyLock(const fs::path& folder, std::span<const std::string> keys) {
  std::set<off_t> bytes;
  for (const std::string& key : keys) bytes.insert(static_cast<off_t>(hash_of(key) >> 2));
  std::error_code error;
  fs::create_directories(folder, error);
  file_ = open((folder / "lock").c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
  for (const off_t byte : bytes) {
    const struct flock range{.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1, .l_pid = 0};
    while (file_ >= 0 && fcntl(file_, F_OFD_SETLKW, &range) != 0 && errno == EINTR) continue;
  }
}

KeyLock::~KeyLock() {
  if (file_ >= 0) close(file_);
}

std::optional<std::string> read_cached(const fs::path& folder, std::string_view key) {
  const fs::path file = file_for(folder, key);
  std::error_code error;
  if (fs::file_size(file, error) > most_bytes || error) return std::nullopt;  // `trim` would not have kept it
  std::ostringstream contents;
  contents << std::ifstream(file, std::ios::binary).rdbuf();
  const std::string bytes = std::move(contents).str();
  const std::size_t start = digest_length + key.size() + 1;
  if (bytes.size() <= start || bytes[start - 1] != '\0') return std::nullopt;
  const std::string_view rest = std::string_view(bytes).substr(digest_length);
  if (!rest.starts_with(key) || !bytes.starts_with(digest(rest))) return std::nullopt;
  fs::last_write_time(file, fs::file_time_type::clock::now(), error);
  return bytes.substr(start);
}

void write_cached(const fs::path& folder, std::string_view key, std::string_view value) {
  static constinit std::uint64_t writes = 0;
  const std::string rest = std::string(key).append(1, '\0').append(value);
  const fs::path file = file_for(folder, key);
  const fs::path draft = fmt::format("{}.{:x}", file.native(), std::random_device()());
  std::error_code error;
  fs::create_directories(folder, error);
  // Renaming is atomic, so a reader finds a whole file or none.
  if (std::ofstream(draft, std::ios::binary) << digest(rest) << rest << std::flush) fs::rename(draft, file, error);
  fs::remove(draft, error);
  if (writes++ % writes_between_trims == 0) trim(folder);
}

}  // namespace fusible::detail::gpu
