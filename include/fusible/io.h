#pragma once

#include <filesystem>
#include <span>

#include "fusible/array.h"

namespace fusible {

/// Reads a .npy file of format version 1, 2 or 3, in either byte order and either memory order.
/// Throws FileError if it cannot be read, and ValueError if it is pickled, truncated or not .npy.
Array load(const std::filesystem::path& file);

/// Writes a .npy file. If that fails, an old file is left whole.
void save(const std::filesystem::path& file, const Array& x);

/// Writes each array to its .npy file. If any of that fails or is interrupted, all the old files are left.
void save_all(std::span<const std::filesystem::path> files, std::span<const Array> arrays);

}  // namespace fusible
