// The fuzzers' checks on their seeds, in the ordinary tests. A reader accepts every seed but those named "bad_*".
#include <gtest/gtest.h>

#include "checks.h"
#include "scratch_folder.h"

namespace fusible::fuzz {
namespace {

void replay(const char* reader, bool (*check)(std::string_view)) {
  int seeds = 0;
  for (const auto& seed : std::filesystem::directory_iterator(std::filesystem::path(FUSIBLE_SEEDS) / reader)) {
    SCOPED_TRACE(seed.path());
    const bool is_bad = seed.path().filename().string().starts_with("bad_");
    EXPECT_NO_THROW(EXPECT_EQ(check(testing::read_file(seed.path())), !is_bad));
    seeds += 1;
  }
  EXPECT_GT(seeds, 0);
}

TEST(FuzzSeeds, OfProgramsPassTheirCheck) { replay("program", check_program); }
TEST(FuzzSeeds, OfNpyFilesPassTheirCheck) { replay("npy", check_npy); }
TEST(FuzzSeeds, OfSafetensorsPassTheirCheck) { replay("safetensors", check_safetensors); }
TEST(FuzzSeeds, OfCachedKernelsPassTheirCheck) { replay("kernel_cache", check_kernel_cache); }

}  // namespace
}  // namespace fusible::fuzz
