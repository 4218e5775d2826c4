#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

namespace fusible::detail {

/// The folders of the control groups, of version 1 or 2, through which a controller such as "cpu" may limit the
/// process. Not all of them need exist. `root` stands for "/".
std::vector<std::filesystem::path> control_groups(std::string_view controller, const std::filesystem::path& root);

}  // namespace fusible::detail
