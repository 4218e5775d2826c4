#include "backend/gpu/disk_cache.h"

#include <gtest/gtest.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "scratch_folder.h"

namespace fusible::detail::gpu {
namespace {

namespace fs = std::filesystem;
using testing::ScratchFolder;

// Root may write anywhere, so for as long as this lasts it acts as another user.
class Unprivileged {
 public:
  Unprivileged() { EXPECT_TRUE(user_ != 0 || seteuid(65534) == 0); }
  ~Unprivileged() { EXPECT_EQ(seteuid(user_), 0); }

 private:
  uid_t user_ = geteuid();
};

// A write past this many bytes of a file fails, as it does when the disk is full.
class RoomFor {
 public:
  explicit RoomFor(rlim_t bytes) {
    getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit less{bytes, before_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &less);
  }
  ~RoomFor() {
    setrlimit(RLIMIT_FSIZE, &before_);
    std::signal(SIGXFSZ, handler_);
  }

 private:
  rlimit before_{};
  void (*handler_)(int) = std::signal(SIGXFSZ, SIG_IGN);
};

TEST(DiskCache, AReadOnlyFolderIsReadAndLeftAsItIs) {
  const ScratchFolder folder;
  write_cached(folder.path(), "old", "kept");
  fs::permissions(folder.files().at(0), fs::perms{0444});
  fs::permissions(folder.path(), fs::perms{0555});
  {
    const Unprivileged user;
    for (const fs::path& place : {folder.path(), folder.path() / "absent"}) {
      write_cached(place, "new", "lost");
      EXPECT_EQ(read_cached(place, "new"), std::nullopt);
    }
    EXPECT_EQ(read_cached(folder.path(), "old"), "kept");
  }
  fs::permissions(folder.path(), fs::perms::owner_all);
  EXPECT_EQ(folder.files().size(), 1U);
}

TEST(DiskCache, AFullDiskKeepsOldEntriesAndGetsNoPartOfNewOnes) {
  const ScratchFolder folder;
  write_cached(folder.path(), "old", "kept");
  for (const rlim_t room : {0, 100}) {
    for (const std::size_t bytes : {200, 100'000}) {  // within the stream's buffer, and past it
      const RoomFor full(room);
      write_cached(folder.path(), "old", std::string(bytes, 'x'));
      write_cached(folder.path(), "new", std::string(bytes, 'x'));
    }
  }
  EXPECT_EQ(read_cached(folder.path(), "old"), "kept");
  EXPECT_EQ(folder.files().size(), 1U);
}

TEST(DiskCache, AnEntryLargerThanTheWholeCacheIsNotRead) {
  const ScratchFolder folder;
  write_cached(folder.path(), "key", "value");
  const fs::path file = folder.files().at(0);
  fs::resize_file(file, std::uintmax_t{1} << 30);
  const auto peak_kibibytes = [] {
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
  };
  const auto before = peak_kibibytes();
  EXPECT_EQ(read_cached(folder.path(), "key"), std::nullopt);
  EXPECT_LT(peak_kibibytes() - before, 64 << 10);
}

TEST(DiskCache, AnEntryThatIsNotAFileIsReplaced) {
  const ScratchFolder folder;
  write_cached(folder.path(), "key", "value");
  const fs::path file = folder.files().at(0);
  fs::remove(file);
  ASSERT_EQ(mkfifo(file.c_str(), 0600), 0);  // opening it would wait for ever
  EXPECT_EQ(read_cached(folder.path(), "key"), std::nullopt);
  write_cached(folder.path(), "key", "value");
  EXPECT_EQ(read_cached(folder.path(), "key"), "value");
}

}  // namespace
}  // namespace fusible::detail::gpu
