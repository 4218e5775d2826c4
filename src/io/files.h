#pragma once

#include <cstdio>
#include <deque>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "fusible/detail/immovable.h"

// Files as bytes. Every failure of the system is a FileError that names the file.
namespace fusible::detail {

/// The bytes of a file, one part after another.
using Pieces = std::vector<std::string_view>;

/// A whole file in memory. A write there changes nothing on the disk.
struct Mapping {
  std::shared_ptr<std::byte> data;
  std::size_t size;
  bool is_mapped;

  /// Gives back the memory of a part that will not be read again.
  void release(std::byte* part, std::size_t bytes) const;
};

class InputFile {
 public:
  explicit InputFile(const std::filesystem::path& path);

  /// The length of a regular file. A pipe has none.
  std::optional<std::uintmax_t> size() const;

  /// Reads until `bytes` are read or the file ends, and returns how many were.
  std::size_t read(void* destination, std::size_t bytes);

  /// Likewise, but memory grows only with what is there.
  std::string read_up_to(std::size_t bytes);

  /// It takes memory only for the pages that are used. A pipe is read to its end instead.
  Mapping map();

 private:
  std::filesystem::path path_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
};

/// New contents for a file, which are written beside it and do not replace it until they are committed. Where the
/// file system allows, they have no name until then, so that not even a killed process leaves them behind.
/// A link is followed, and stays. A pipe or a device cannot be replaced, so it is written at once.
class Draft : Immovable {
 public:
  Draft(const std::filesystem::path& path, const Pieces& pieces);
  ~Draft();

  /// Gives it a hidden name, and closes it. That is the last step that needs room on the disk.
  void close();

  /// Puts it in place of the file.
  void commit();

  /// Takes that back, as far as the file system allows.
  void undo() noexcept;

 private:
  explicit Draft(std::filesystem::path path);
  void open_beside_target();

  enum class Undo : char { nothing, remove, exchange };

  std::filesystem::path path_;
  std::filesystem::path target_;  // where the links lead; empty for a pipe or a device
  std::filesystem::path hidden_;  // a name that is ours to remove, or empty
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
  Undo undo_ = Undo::nothing;
};

/// Commits all of the drafts or, if it throws, none.
void commit_together(std::deque<Draft>& drafts);

}  // namespace fusible::detail
