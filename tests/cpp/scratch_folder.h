#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

// Files for the tests and the fuzzers.
namespace fusible::testing {

/// A new, empty folder, which goes with all that is in it.
class ScratchFolder {
 public:
  ScratchFolder() {
    std::string name = std::filesystem::temp_directory_path() / "fusible-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) throw std::system_error(errno, std::generic_category(), name);
    path_ = name;
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::filesystem::path& path() const { return path_; }
  std::vector<std::filesystem::path> files() const { return {std::filesystem::directory_iterator(path_), {}}; }

 private:
  std::filesystem::path path_;
};

inline std::string read_file(const std::filesystem::path& file) {
  std::ifstream stream(file, std::ios::binary);
  return {std::istreambuf_iterator<char>(stream), {}};
}

inline void write_file(const std::filesystem::path& file, std::string_view bytes) {
  if (!(std::ofstream(file, std::ios::binary) << bytes << std::flush))
    throw std::system_error(errno, std::generic_category(), file);
}

using Files = std::initializer_list<std::pair<const char*, const char*>>;  ///< each path, and its text

/// What `read` makes of a new folder that holds these files.
template <class Read>
auto read_folder_with(Files files, Read read) {
  const ScratchFolder root;
  for (const auto& [name, text] : files) {
    std::filesystem::create_directories((root.path() / name).parent_path());
    write_file(root.path() / name, text);
  }
  return read(root.path());
}

}  // namespace fusible::testing
