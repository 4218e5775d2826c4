#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

// What must hold of each reader for any bytes at all. A check returns whether the reader accepted them, and throws
// if it has found a fault.
namespace fusible::fuzz {

/// Text is refused with a ParseError, or it prints and parses back equal.
bool check_program(std::string_view text);

/// A file is refused with a ValueError that names it, or it saves and loads back equal.
bool check_npy(std::string_view bytes);

/// Likewise.
bool check_safetensors(std::string_view bytes);

/// An entry gives its value if and only if its checksum and key are right.
bool check_kernel_cache(std::string_view bytes);

inline void require(bool holds, std::string_view what) {
  if (!holds) throw std::logic_error("it is not true that " + std::string(what));
}

}  // namespace fusible::fuzz
