// Several user threads at once, over a pool of several workers. These give ThreadSanitizer something to watch.
#include <barrier>
#include <thread>

#include "support.h"

namespace fusible::testing {
namespace {

constexpr int users = 4;
constexpr std::int64_t length = 200'000;  // enough for a kernel to be shared out
constexpr std::int64_t total = length * (length - 1) / 2;

// Calls `work(user)` on threads that all start together.
template <class Work>
void on_threads(const Work& work) {
  std::barrier start(users);
  std::array<std::jthread, users> threads;
  for (int user = 0; user < users; ++user) {
    threads[user] = std::jthread([&, user] {
      start.arrive_and_wait();
      work(user);
    });
  }
}

std::int64_t sum_of(const Array& x) { return integers(sum(x)).at(0); }

// The portable back end's loads and stores are the only ones of a kernel that a sanitizer sees.
class Threads : public ::testing::TestWithParam<bool> {
 protected:
  Threads() {
    set_num_threads(3);
    if (GetParam()) set_cpu_backend("portable");
  }
  ~Threads() override {
    set_num_threads(threads_);
    set_cpu_backend(backend_);
  }

 private:
  int threads_ = get_num_threads();
  std::string backend_ = get_cpu_backend();
};

INSTANTIATE_TEST_SUITE_P(Cpu, Threads, ::testing::Bool(),
                         [](const auto& test) { return test.param ? "Portable" : "Fastest"; });

TEST_P(Threads, ShareAPendingArray) {
  for (int round = 0; round < 5; ++round) {
    const Array pending = arange(length) * 2 + round;
    on_threads([&](int user) {
      const Array mine = pending + user;
      if (user == round) eval(pending);
      EXPECT_EQ(integers(pending[user]), Integers{2 * user + round});
      EXPECT_EQ(sum_of(mine), 2 * total + (round + user) * length);
    });
  }
}

TEST_P(Threads, CopyViewAndDropOneHandleWhileItIsComputed) {
  for (int round = 0; round < 50; ++round) {
    std::vector<std::optional<Array>> handles(users, arange(12) + round);
    on_threads([&](int user) {
      const Array turned = handles[user]->reshape({3, 4})[Slice{{}, {}, -1}];
      if (user % 2 == 0) eval(*handles[user]);
      handles[user].reset();
      EXPECT_EQ(turned.shape(), (Shape{3, 4}));
      EXPECT_EQ(integers(turned[0][user]), Integers{8 + user + round});
    });
  }
}

TEST_P(Threads, WriteDisjointViewsUnderAPendingReader) {
  const Array x = zeros({users, length}, DType::int64);
  const Array earlier = x + 1;
  on_threads([&](int user) {
    Array mine = x[user];
    for (int i = 0; i < 5; ++i) mine += arange(length) * user;
    for (int i = 0; i < 100; ++i) mine.set({i}, mine[i] + 1);
  });
  EXPECT_EQ(integers(sum(x, 1)), (Integers{100, 5 * total + 100, 10 * total + 100, 15 * total + 100}));
  EXPECT_EQ(sum_of(earlier), users * length);
}

TEST_P(Threads, LoseNoUpdateOfOneArray) {
  Array x = zeros({2, length}, DType::int64);
  on_threads([&](int user) {
    Array part = user == 0 ? x : x[1];
    for (int i = 0; i < 10; ++i) part += arange(length);
  });
  EXPECT_EQ(integers(sum(x, 1)), (Integers{10 * total, 10 * users * total}));
}

TEST_P(Threads, SeeAllOfAWriteOrNoneOfIt) {
  const Array x = zeros({2, length}, DType::int64);
  on_threads([&](int user) {
    for (int i = 1; i <= 20; ++i) {
      if (user < 2) {
        Array row = x[0];
        row += 1;
      } else if (user == 2) {
        EXPECT_EQ(sum_of(x) % length, 0);
      } else {
        const Array sorted = sort(x[0]);
        EXPECT_EQ(integers(sorted[0]), integers(sorted[-1]));
      }
    }
  });
  EXPECT_EQ(sum_of(x), 40 * length);
}

TEST_P(Threads, ScatterIntoOneArrayAndKeepWhatTheyReadBefore) {
  const Array x = zeros({length}, DType::int64);
  const Array reversed = length - 1 - counting({length});
  on_threads([&](int /*user*/) {
    for (int i = 0; i < 5; ++i) {
      const Array before = copy(x);
      const std::int64_t seen = sum_of(before * 1);
      add_at(x, {reversed}, 1);
      EXPECT_EQ(sum_of(before), seen);
      EXPECT_EQ(seen % length, 0);
    }
  });
  EXPECT_EQ(sum_of(x), 5 * users * length);
}

// The check for an interrupt is called in the middle of the kernel, so it can prove that another thread gets in.
TEST_P(Threads, WorkOnOtherArraysWhileAKernelRuns) {
  static std::atomic<std::int64_t> found;
  found = 0;
  set_interrupt_check([] {
    static constinit thread_local bool is_inner = false;
    if (is_inner) return false;
    std::jthread([] {
      is_inner = true;
      found = sum_of(counting({length}));
    }).join();
    return true;
  });
  const Array line = arange(1e6);
  EXPECT_THROW(eval(sum(sin(line[{Slice{}, newaxis}] * line))), Interrupted);
  set_interrupt_check(nullptr);
  EXPECT_EQ(found, total);
}

TEST_P(Threads, RunEveryKindOfThreadedWork) {
  const Array flat = counting({length});
  const Array x = flat.reshape({400, 500});
  on_threads([&](int user) {
    const Array turned = permute_dims(x, {1, 0}) + user;
    eval(turned);
    EXPECT_EQ(integers(turned[7][3]), Integers{1507 + user});
    for (const std::int64_t axis : {0, 1}) {
      EXPECT_EQ(sum_of(sum(x, axis)), total);
      EXPECT_EQ(sum_of(cumulative_sum(x, axis)[-1][-1]), sum_of(axis == 0 ? turned[-1] - user : x[-1]));
    }
    EXPECT_EQ(sum_of(max(x, 1, true) - x), 400 * (499 * 500 / 2));
    const Array reversed = length - 1 - flat;
    EXPECT_EQ(integers(sort(reversed)), integers(flat));
    EXPECT_EQ(integers(argsort(-x)[5][0]), Integers{499});
    EXPECT_EQ(integers(take(flat, reversed)), integers(reversed));
    EXPECT_EQ(integers(searchsorted(flat, reversed)), integers(reversed));
    const Array product = matmul(full({200, 300}, 1.0 + user), ones({300, 200}));
    EXPECT_EQ(doubles(product), Doubles(200 * 200, 300.0 * (1 + user)));
  });
}

TEST_P(Threads, WorkWhileAnotherResizesThePool) {
  const Array x = counting({length});
  on_threads([&](int user) {
    for (int i = 0; i < 10; ++i) {
      if (user == 0) set_num_threads(1 + i % 4);
      EXPECT_EQ(sum_of(x + i), total + i * length);
      EXPECT_GE(stats().live_bytes, 8 * length);
    }
  });
}

TEST_P(Threads, ShareACompiledFunctionAndTraceTheirOwn) {
  const Function affine = [](const Arrays& x) { return Arrays{x[0] * 3 + 1}; };
  const Function compiled = compile(affine);
  on_threads([&](int user) {
    for (std::int64_t size = 1; size < 10; ++size) {
      EXPECT_EQ(sum_of(compiled({full({size}, user)}).at(0)), (3 * user + 1) * size);
      const Program traced = trace(affine, {Spec{{symbol("n" + std::to_string(size))}, DType::int64}});
      EXPECT_EQ(sum_of(Program::parse(traced.to_string())({full({size}, user)}).at(0)), (3 * user + 1) * size);
    }
  });
}

}  // namespace
}  // namespace fusible::testing
