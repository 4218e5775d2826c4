#pragma once

#include <filesystem>
#include <map>
#include <span>
#include <string>

#include "fusible/array.h"

namespace fusible {

/// Reads a .npy file of format version 1, 2 or 3, in either byte order and either memory order.
/// Throws FileError if it cannot be read, and ValueError if it is pickled, truncated or not .npy.
Array load(const std::filesystem::path& file);

/// Writes a .npy file. If that fails, an old file is left whole.
void save(const std::filesystem::path& file, const Array& x);

/// Writes each array to its .npy file. If any of that fails or is interrupted, all the old files are left.
void save_all(std::span<const std::filesystem::path> files, std::span<const Array> arrays);

/// Arrays by name, as a .safetensors file holds them.
using Weights = std::map<std::string, Array>;

/// Maps a .safetensors file. Writing to an array leaves the file as it is. The file may be replaced or removed
/// while they live, but must not be overwritten in place. Throws FileError, or ValueError if it is damaged.
Weights load_safetensors(const std::filesystem::path& file);

/// Writes a .safetensors file. If that fails, an old file is left whole.
void save_safetensors(const std::filesystem::path& file, const Weights& weights);

}  // namespace fusible
