// With FUSIBLE_TEST_PLANS set, small arrays are planned as large ones are.
#include <gtest/gtest.h>

#include <cstdlib>

#include "fusible/detail/elements.h"

namespace fusible::testing {
namespace {

class Planned : public ::testing::Environment {
 public:
  void SetUp() override { detail::set_small_tier(std::getenv("FUSIBLE_TEST_PLANS") == nullptr); }
};

[[maybe_unused]] const auto* const registered = ::testing::AddGlobalTestEnvironment(new Planned);

}  // namespace
}  // namespace fusible::testing
