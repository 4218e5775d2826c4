#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

// How much memory the system lets the process have.
namespace fusible::detail {

/// The bytes that the process's control groups allow, if they set a limit. `root` stands for "/".
std::optional<std::int64_t> container_memory(const std::filesystem::path& root = "/");

/// How many more bytes can be mapped, if `ulimit -v` or `ulimit -d` sets a limit. It allocates nothing.
std::optional<std::int64_t> address_space_left() noexcept;

}  // namespace fusible::detail
