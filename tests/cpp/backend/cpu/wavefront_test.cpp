#include "backend/cpu/sweep/wavefront.h"

#include <gtest/gtest.h>

#include <random>

namespace fusible::detail::cpu {
namespace {

constexpr std::int64_t height = 150;
constexpr std::int64_t width = 6;

// Only its accesses matter. The last is the one that it writes.
Pass pass_over(const Shape& extents, std::vector<Access> accesses) {
  accesses.back().written = true;
  Pass pass{extents, 0, false, {}, std::move(accesses), {}};
  pass.body.streams.assign(pass.accesses.size(), DType::float64);
  return pass;
}

Access at(std::int32_t buffer, std::int64_t row, std::int64_t column, const Dims& strides) {
  return {{Place::Kind::buffer, buffer}, row * width + column, strides, false, std::nullopt};
}

Pass stencil(std::int32_t from, std::int32_t to, std::int64_t up, std::int64_t down) {
  const Dims grid{width, 1};
  return pass_over({height - up - down, width - 2}, {at(from, 0, 1, grid), at(from, up + down, 1, grid),
                                                     at(from, up, 2, grid), at(to, up, 1, grid)});
}

Pass random_pass(std::minstd_rand& random) {
  const auto pick = [&](std::int64_t count) { return static_cast<std::int64_t>(random() % count); };
  const auto from = static_cast<std::int32_t>(pick(3));
  const auto to = static_cast<std::int32_t>((from + 1 + pick(2)) % 3);
  switch (pick(16)) {
    case 0:
    case 1: return pass_over({height * width}, {at(from, 0, 0, {1}), at(to, 0, 0, {1}), at(to, 0, 0, {1})});
    case 2: return pass_over({width}, {at(to, height - 2, 0, {1}), at(to, 0, 0, {1})});
    case 3: return pass_over({width}, {at(from, pick(height), 0, {1}), at(to, pick(height), 0, {1})});
    case 4: return pass_over({height}, {at(to, 0, 1, {width}), at(to, 0, 0, {width})});
    case 5:
      return pass_over({height / 2, width}, {at(from, 1, 0, {2 * width, 1}), at(to, pick(2), 0, {2 * width, 1})});
    case 6: return pass_over({height}, {at(from, height - 1, 0, {-width}), at(to, 0, 3, {width})});
    default: return stencil(from, to, pick(3), pick(3));
  }
}

// Three grids of hashes. Each element that a pass writes records all that it read.
class Memory {
 public:
  Memory() {
    for (std::size_t i = 0; i < elements.size(); ++i) elements[i] = i;
  }

  void run(const Pass& pass, std::int64_t begin, std::int64_t end) {
    for (std::int64_t i = begin; i < std::min(end, pass.extents[0]); ++i) {
      for (std::int64_t j = 0; j < count(pass.extents) / pass.extents[0]; ++j) {
        std::uint64_t hash = 1;
        for (const Access& access : pass.accesses) {
          std::uint64_t& element =
              elements.at(access.place.id * height * width + access.offset + i * access.strides[0] + j);
          hash = (hash ^ element ^ hash >> 29) * 0x9e3779b97f4a7c15;
          if (access.written) element = hash;
        }
      }
    }
  }

  std::array<std::uint64_t, 3 * height * width> elements{};
};

Memory in_order(const Kernel& kernel) {
  Memory memory;
  for (const Pass& pass : kernel.passes) memory.run(pass, 0, pass.extents[0]);
  return memory;
}

// Threads may take the bands in any order.
Memory in_waves(const Kernel& kernel, const std::vector<Wave>& waves, bool from_last) {
  Memory memory;
  std::size_t next = 0;
  const auto run_up_to = [&](std::size_t end) {
    for (; next < end; ++next) memory.run(kernel.passes[next], 0, kernel.passes[next].extents[0]);
  };
  for (const Wave& wave : waves) {
    run_up_to(wave.first);
    const auto run = [&](std::size_t pass, Rows rows) {
      memory.run(kernel.passes[wave.first + pass], rows.begin * wave.row_length[pass],
                 rows.end * wave.row_length[pass]);
    };
    for (std::size_t band = 0; band < wave.bands.size(); ++band)
      wave.run_band(from_last ? wave.bands.size() - 1 - band : band, run);
    for (std::size_t pass = 0; pass < wave.seams.size(); ++pass) {
      for (const Rows& seam : wave.seams[pass]) run(pass, seam);
    }
    next = wave.end();
  }
  run_up_to(kernel.passes.size());
  return memory;
}

TEST(Wavefront, GivesWhatThePassesGiveInOrder) {
  std::size_t tiled = 0;
  for (unsigned seed = 1; seed <= 150; ++seed) {
    std::minstd_rand random(seed);
    Kernel kernel;
    for (int pass = 0; pass < 14; ++pass) kernel.passes.push_back(random_pass(random));
    const auto waves = find_waves(kernel, static_cast<int>(1 + seed % 4), {std::int64_t{100} << seed % 5, 1 << 20});
    for (const Wave& wave : waves) tiled += wave.row_length.size();
    const Memory expected = in_order(kernel);
    for (const bool from_last : {false, true})
      ASSERT_TRUE(in_waves(kernel, waves, from_last).elements == expected.elements) << "seed " << seed;
  }
  EXPECT_GT(tiled, 150 * 14 / 2);
}

TEST(Wavefront, EachStepOfAPeriodicStencilRunsOneRowBehindTheLast) {
  Kernel kernel;
  for (std::int32_t step = 0; step < 6; ++step) {
    kernel.passes.push_back(stencil(step % 2, 1 - step % 2, 1, 1));
    kernel.passes.push_back(
        pass_over({width}, {at(1 - step % 2, height - 2, 0, {1}), at(1 - step % 2, 0, 0, {1})}));
  }
  const std::vector<Wave> waves = find_waves(kernel, 2, {400, 1 << 20});
  ASSERT_EQ(waves.size(), 1);
  EXPECT_EQ(waves[0].end(), kernel.passes.size());
  for (const std::vector<Strip>& band : waves[0].bands) {
    EXPECT_EQ(band[10].lag - band[0].lag, 5);
    EXPECT_GE(band[10].rows.size(), height / 2 - 12);
  }
}

}  // namespace
}  // namespace fusible::detail::cpu
