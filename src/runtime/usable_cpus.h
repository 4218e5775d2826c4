#pragma once

#include <filesystem>
#include <optional>

namespace fusible::detail {

/// How many CPUs' time the process's control groups allow, rounded up, if they set a limit. `root` stands for "/".
std::optional<int> cpu_quota(const std::filesystem::path& root = "/");

/// The CPUs that the process may run on, or its quota if that is less.
int usable_cpus();

}  // namespace fusible::detail
