#include "backend/cpu/library/blas.h"

#include <gtest/gtest.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <thread>

#include "backend/cpu/threads.h"
#include "core/lock.h"

namespace fusible::detail::cpu {
namespace {

// Each factor is 2 x 2, with its rows or its columns near each other or more than 2**32 elements apart.
TEST(Blas, MultipliesMatricesWhoseStridesPassAnInt) {
  constexpr std::int64_t far = (std::int64_t{1} << 32) + 64;
  constexpr std::size_t bytes = (far + 64) * sizeof(float);
  void* pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  ASSERT_NE(pages, MAP_FAILED);
  using Strides = std::pair<std::int64_t, std::int64_t>;
  const auto matrix = [&](int first, Strides strides, std::array<float, 4> values) {
    float* start = static_cast<float*>(pages) + first;
    for (int i = 0; i < 4; ++i) start[i / 2 * strides.first + i % 2 * strides.second] = values[i];
    return Matrix{address_of(reinterpret_cast<std::byte*>(start)), 2, 2, strides.first, strides.second};
  };
  const std::array<Strides, 4> layouts{{{2, 1}, {1, 2}, {far, 1}, {1, far}}};
  for (const Strides& left : layouts) {
    for (const Strides& right : layouts) {
      for (const std::int64_t row : {std::int64_t{2}, far}) {
        const Matrix c = matrix(16, {row, 1}, {-1, -1, -1, -1});
        multiply_matrices(DType::float32, matrix(0, left, {1, 2, 3, 4}), matrix(8, right, {5, 6, 7, 8}), c);
        const float* got = pointer_to<float>(c.address);
        EXPECT_EQ((std::array{got[0], got[1], got[row], got[row + 1]}), (std::array<float, 4>{19, 22, 43, 50}));
      }
    }
  }
  munmap(pages, bytes);
}

TEST(Pool, LeavesOutTheWorkersPastALimit) {
  const EngineLock lock;
  Workers workers;
  workers.reserve(6, 0, 0);
  std::atomic<std::int64_t> by_first_two = 0;
  const auto task = [&](int worker, std::int64_t begin, std::int64_t end) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    if (worker < 2) by_first_two += end - begin;
  };
  parallel_for(1000, task, 2);
  workers.release();
  EXPECT_EQ(by_first_two, 1000);
}

}  // namespace
}  // namespace fusible::detail::cpu
