#include "ops/apply.h"

#include "support.h"

namespace fusible::detail {
namespace {

using Log = std::vector<std::string>;

class Listener final : public Recorder {
 public:
  Listener(std::string label, Log& log) : label_(std::move(label)), log_(&log) {}
  void record(const Call& call, const Array& /*result*/) override {
    log_->push_back(label_ + std::string(name(call.op)));
  }

 private:
  std::string label_;
  Log* log_;
};

TEST(Recorder, HearsEachPublicCallOnceAndNotItsParts) {
  const Array x = testing::counting({2, 3}, DType::float64);
  Log log;
  const Listener listener("", log);
  const Array spread = exp(x[1]).std();
  x.set({0}, spread);
  eval(x);
  EXPECT_EQ(log, (Log{"index", "exp", "std", "assign"}));
}

TEST(Recorder, TheInnermostHearsFirstAndOnlyWhileItLives) {
  const Array x = testing::counting({3});
  Log log;
  const Listener outer("outer ", log);
  {
    const Listener inner("inner ", log);
    negative(x);
  }
  square(x);
  EXPECT_EQ(log, (Log{"inner negative", "outer negative", "outer square"}));
}

}  // namespace
}  // namespace fusible::detail
