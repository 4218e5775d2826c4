#include "io/files.h"

#include "scratch_folder.h"
#include "support.h"

namespace fusible::detail {
namespace {

using namespace testing;

TEST(Drafts, ThatCannotAllBeCommittedLeaveTheOldFiles) {
  const ScratchFolder folder;
  const ScratchFolder other;
  write_file(folder.path() / "old", "before");
  {
    std::deque<Draft> drafts;
    for (const auto& file : {folder.path() / "old", folder.path() / "new", other.path() / "last"})
      drafts.emplace_back(file, std::initializer_list<std::string_view>{"after"});
    drafts.back().close();
    std::filesystem::remove(other.files().at(0));
    EXPECT_TRUE(throws<FileError>("last", [&] { commit_together(drafts); }));
  }
  EXPECT_EQ(folder.files(), std::vector{folder.path() / "old"});
  EXPECT_EQ(read_file(folder.path() / "old"), "before");
}

TEST(SaveAll, WritesEachArrayToItsFile) {
  const ScratchFolder folder;
  std::vector<std::filesystem::path> files;
  Arrays arrays;
  for (int i = 0; i < 70; ++i) {
    files.push_back(folder.path() / std::to_string(i));
    arrays.push_back(full({1}, i));
  }
  save_all(files, arrays);
  EXPECT_EQ(folder.files().size(), files.size());
  for (int i = 0; i < 70; ++i) EXPECT_EQ(integers(load(files[i])), Integers{i});
  EXPECT_TRUE(throws<ValueError>("70 files for 0 arrays", [&] { save_all(files, {}); }));
}

}  // namespace
}  // namespace fusible::detail
