#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>

#include "fusible/detail/immovable.h"

// Compiled kernels on disk. Processes may share a folder, and one that cannot be used only makes compiling slower.
namespace fusible::detail::gpu {

/// While one lives, no other process has one for any of its keys. So they compile a kernel once between them, and
/// not at the same time, which would damage PoCL's own cache and end the process.
class KeyLock : Immovable {
 public:
  KeyLock(const std::filesystem::path& folder, std::span<const std::string> keys);
  ~KeyLock();

 private:
  int file_ = -1;
};

/// The value that was stored with exactly this key, unless its file is missing or damaged.
std::optional<std::string> read_cached(const std::filesystem::path& folder, std::string_view key);

/// Stores a value. When the folder holds more than 256 MiB, what has not been read for longest is removed.
void write_cached(const std::filesystem::path& folder, std::string_view key, std::string_view value);

}  // namespace fusible::detail::gpu
