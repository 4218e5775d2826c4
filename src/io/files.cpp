#include "io/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <random>
#include <system_error>
#include <utility>

#include "core/fail.h"

namespace fusible::detail {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail_on(std::string_view action, const fs::path& path, int code = errno) {
  throw FileError(fmt::format("cannot {} {}: {}", action, path.string(), std::generic_category().message(code)),
                  code);
}

bool write_all(std::FILE* file, const Pieces& pieces) {
  for (const std::string_view piece : pieces) {
    if (!piece.empty() && std::fwrite(piece.data(), 1, piece.size(), file) != piece.size()) return false;
  }
  return std::fflush(file) == 0;
}

// The file at the end of the links, which need not exist.
fs::path followed(const fs::path& path) {
  constexpr int most_links = 40;  // as Linux allows
  fs::path target = path;
  for (int links = 0; links <= most_links; ++links) {
    std::error_code not_a_link;
    const fs::path next = fs::read_symlink(target, not_a_link);
    if (not_a_link) return target;
    target = target.parent_path() / next;
  }
  fail_on("write", path, ELOOP);
}

fs::path hidden_beside(const fs::path& file) {
  return file.parent_path() / fmt::format(".fusible-{:08x}", std::random_device()());
}

bool exchange_files(const fs::path& a, const fs::path& b) {
  return renameat2(AT_FDCWD, a.c_str(), AT_FDCWD, b.c_str(), RENAME_EXCHANGE) == 0;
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

Mapping InputFile::map() {
  const std::size_t bytes = size().value_or(0);
  if (bytes == 0) {
    const auto text = std::make_shared<std::string>(read_up_to(std::string::npos));
    return {{text, reinterpret_cast<std::byte*>(text->data())}, text->size(), false};
  }
  void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, fileno(file_.get()), 0);
  if (start == MAP_FAILED) fail_on("map", path_);
  return {{static_cast<std::byte*>(start), [bytes](std::byte* data) { munmap(data, bytes); }}, bytes, true};
}

void Mapping::release(std::byte* part, std::size_t bytes) const {
  const auto page = static_cast<std::size_t>(getpagesize());
  void* first = part;
  if (is_mapped && std::align(page, page, first, bytes) != nullptr)
    madvise(first, bytes / page * page, MADV_DONTNEED);
}

Draft::Draft(fs::path path) : path_(std::move(path)), file_(nullptr, std::fclose) {}

// It delegates so that the destructor runs if this throws.
Draft::Draft(const fs::path& path, const Pieces& pieces) : Draft(path) {
  std::error_code error;
  const fs::file_status old = fs::status(path, error);
  if (fs::exists(old) && !fs::is_regular_file(old)) {
    file_.reset(std::fopen(path.c_str(), "wbe"));
    if (!file_ || !write_all(file_.get(), pieces)) fail_on("write", path);
    file_.reset();
    return;
  }
  if (fs::exists(old) && access(path.c_str(), W_OK) != 0) fail_on("write", path);
  target_ = followed(path);
  if (target_.empty()) fail_on("write", path, ENOENT);
  open_beside_target();
  if (fs::exists(old)) fchmod(fileno(file_.get()), static_cast<mode_t>(old.permissions()));
  if (!write_all(file_.get(), pieces) || fsync(fileno(file_.get())) != 0) fail_on("write", path);
}

Draft::~Draft() {
  if (!hidden_.empty()) unlink(hidden_.c_str());
}

// A file with no name can be given one only through /proc.
void Draft::open_beside_target() {
  const fs::path folder = target_.has_parent_path() ? target_.parent_path() : ".";
  int descriptor =
      access("/proc/self/fd", X_OK) == 0 ? open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666) : -1;
  if (descriptor < 0) {
    fs::path name = hidden_beside(target_);
    descriptor = open(name.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666);
    if (descriptor < 0) fail_on("write", path_);
    hidden_ = std::move(name);
  }
  file_.reset(fdopen(descriptor, "wb"));
  if (file_) return;
  ::close(descriptor);
  fail_on("write", path_, ENOMEM);
}

void Draft::close() {
  if (file_ && hidden_.empty()) {
    fs::path name = hidden_beside(target_);
    const std::string source = fmt::format("/proc/self/fd/{}", fileno(file_.get()));
    if (linkat(AT_FDCWD, source.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) != 0) fail_on("write", path_);
    hidden_ = std::move(name);
  }
  file_.reset();
}

// After an exchange, the hidden name is the old file's.
void Draft::commit() {
  if (target_.empty()) return;
  close();
  if (exchange_files(hidden_, target_)) {
    undo_ = Undo::exchange;
    return;
  }
  const bool is_new = access(target_.c_str(), F_OK) != 0;
  if (std::rename(hidden_.c_str(), target_.c_str()) != 0) fail_on("write", path_);
  hidden_.clear();
  undo_ = is_new ? Undo::remove : Undo::nothing;
}

void Draft::undo() noexcept {
  if (undo_ == Undo::exchange) exchange_files(hidden_, target_);
  if (undo_ == Undo::remove) unlink(target_.c_str());
  undo_ = Undo::nothing;
}

void commit_together(std::deque<Draft>& drafts) {
  for (Draft& draft : drafts) draft.close();
  try {
    for (Draft& draft : drafts) draft.commit();
  } catch (...) {
    for (auto draft = drafts.rbegin(); draft != drafts.rend(); ++draft) draft->undo();
    throw;
  }
}

}  // namespace fusible::detail
