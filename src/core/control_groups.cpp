#include "core/control_groups.h"

#include <fmt/core.h>

#include <fstream>
#include <string>

namespace fusible::detail {

// Each line is "number:controllers:group". Every group above the process's limits it too, and a container often
// sees its own group as the top one.
std::vector<std::filesystem::path> control_groups(std::string_view controller, const std::filesystem::path& root) {
  std::vector<std::filesystem::path> folders;
  const std::string listed = fmt::format(",{},", controller);
  std::ifstream memberships(root / "proc/self/cgroup");
  for (std::string number, controllers, group; std::getline(memberships, number, ':') &&
                                               std::getline(memberships, controllers, ':') &&
                                               std::getline(memberships, group);) {
    if (!controllers.empty() && ("," + controllers + ",").find(listed) == std::string::npos) continue;
    const std::filesystem::path top = root / "sys/fs/cgroup" / (controllers.empty() ? "" : controller);
    for (std::filesystem::path path = std::filesystem::path(group).relative_path();; path = path.parent_path()) {
      folders.push_back(top / path);
      if (path.empty()) break;
    }
  }
  return folders;
}

}  // namespace fusible::detail
