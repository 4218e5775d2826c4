#pragma once

#include <filesystem>
#include <optional>
#include <string>

// Compiled kernels on disk. Processes may share a folder, and one that cannot be used only makes compiling slower.
namespace fusible::detail::gpu {

/// The value that was stored with exactly this key, unless its file is missing or damaged.
std::optional<std::string> read_cached(const std::filesystem::path& folder, std::string_view key);

/// Stores a value. When the folder holds more than 256 MiB, what has not been read for longest is removed.
void write_cached(const std::filesystem::path& folder, std::string_view key, std::string_view value);

}  // namespace fusible::detail::gpu
