#pragma once

#include <cstdio>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

// Files as bytes. Every failure of the system is a FileError that names the file.
namespace fusible::detail {

class InputFile {
 public:
  explicit InputFile(const std::filesystem::path& path);

  /// The length of a regular file. A pipe has none.
  std::optional<std::uintmax_t> size() const;

  /// Reads until `bytes` are read or the file ends, and returns how many were.
  std::size_t read(void* destination, std::size_t bytes);

  /// Likewise, but memory grows only with what is there.
  std::string read_up_to(std::size_t bytes);

 private:
  std::filesystem::path path_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
};

/// Writes the pieces beside `path` and then renames them over it, so that a failure leaves an old file whole.
void replace_file(const std::filesystem::path& path, std::initializer_list<std::string_view> pieces);

}  // namespace fusible::detail
