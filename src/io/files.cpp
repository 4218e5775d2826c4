#include "io/files.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <random>
#include <system_error>

#include "core/fail.h"

namespace fusible::detail {
namespace {

namespace fs = std::filesystem;
using File = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

[[noreturn]] void fail_on(std::string_view action, const fs::path& path, int code = errno) {
  throw FileError(fmt::format("cannot {} {}: {}", action, path.string(), std::generic_category().message(code)),
                  code);
}

bool write_all(std::FILE* file, std::initializer_list<std::string_view> pieces) {
  for (const std::string_view piece : pieces) {
    if (!piece.empty() && std::fwrite(piece.data(), 1, piece.size(), file) != piece.size()) return false;
  }
  return std::fflush(file) == 0;
}

}  // namespace

InputFile::InputFile(const fs::path& path) : path_(path), file_(std::fopen(path.c_str(), "rbe"), std::fclose) {
  if (!file_) fail_on("read", path);
}

std::optional<std::uintmax_t> InputFile::size() const {
  struct stat status{};
  if (fstat(fileno(file_.get()), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return status.st_size;
}

std::size_t InputFile::read(void* destination, std::size_t bytes) {
  const std::size_t got = std::fread(destination, 1, bytes, file_.get());
  if (std::ferror(file_.get()) != 0) fail_on("read", path_);
  return got;
}

std::string InputFile::read_up_to(std::size_t bytes) {
  constexpr std::size_t piece = 1 << 16;
  std::string text;
  text.reserve(std::min<std::uintmax_t>(bytes, size().value_or(0) + piece));
  while (text.size() < bytes && std::feof(file_.get()) == 0) {
    const std::size_t had = text.size();
    text.resize(std::min(bytes, had + piece));
    text.resize(had + read(text.data() + had, text.size() - had));
  }
  return text;
}

void replace_file(const fs::path& path, std::initializer_list<std::string_view> pieces) {
  std::error_code error;
  const fs::file_status old = fs::status(path, error);
  if (fs::exists(old) && !fs::is_regular_file(old)) {  // a pipe or a device cannot be replaced
    const File file(std::fopen(path.c_str(), "wbe"), std::fclose);
    if (!file || !write_all(file.get(), pieces)) fail_on("write", path);
    return;
  }
  if (fs::exists(old) && access(path.c_str(), W_OK) != 0) fail_on("write", path);
  const fs::path target = fs::exists(old) ? fs::canonical(path, error) : path;  // a link keeps pointing at the file
  const fs::path draft = target.parent_path() / fmt::format(".fusible-{:08x}", std::random_device()());
  const File file(std::fopen(draft.c_str(), "wbxe"), std::fclose);
  if (!file) fail_on("write", path);
  if (fs::exists(old)) fs::permissions(draft, old.permissions(), error);
  if (!write_all(file.get(), pieces) || fsync(fileno(file.get())) != 0 ||
      std::rename(draft.c_str(), target.c_str()) != 0) {
    const int code = errno;
    fs::remove(draft, error);
    fail_on("write", path, code);
  }
}

}  // namespace fusible::detail
