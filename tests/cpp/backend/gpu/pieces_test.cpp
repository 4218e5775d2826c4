#include "backend/gpu/source/pieces.h"

#include <gtest/gtest.h>

#include <set>

#include "backend/gpu/source/effort.h"
#include "backend/gpu/source/source.h"
#include "kernel/builder.h"
#include "kernel/verifier.h"

namespace fusible::detail::gpu {
namespace {

// A row of sums of 1,000 steps each, on a column minus a row.
Kernel long_sums(std::int64_t rows, std::int64_t columns) {
  Builder builder;
  const Value column = builder.load(builder.add_stream(DType::float64));
  const Value start = column - builder.load(builder.add_stream(DType::float64));
  Value x = start;
  for (int step = 0; step < 1000; ++step) x = select(x < start, x / start, x * x);
  builder.store(builder.add_stream(DType::float64), x);
  const auto buffer = [](std::int32_t id) { return Place{Place::Kind::buffer, id}; };
  const std::vector<Access> accesses{{buffer(0), 0, {1, 0}, false, std::nullopt},
                                     {buffer(1), 0, {0, 1}, false, std::nullopt},
                                     {buffer(2), 0, {1, 0}, true, Reduction::sum}};
  return {1, {{{rows, columns}, 1, true, builder.finish(), accesses, {}}}, {}};
}

TEST(Pieces, AreWellFormedAndShareTheirTemporaries) {
  Kernel cut;
  cut.passes = pieces_of(long_sums(300, 200).passes[0], cut.temporaries);
  verify(cut);
  EXPECT_GT(cut.passes.size(), 10);
  EXPECT_LE(cut.temporaries.size(), 3);  // the start, and a step's operand and result
}

TEST(Pieces, OfALoopAreShortAndAlike) {
  for (const std::int64_t rows : {3, 300}) {
    const Target target{&cuda_dialect, 100, 4 << 10, 48 << 10};
    for (const Grid& grid : make_grids(long_sums(rows, 200), target).grids) {
      std::int64_t total = 0;
      for (const Sweep& sweep : grid.sweeps) total += effort(sweep.pass, sweep.width);
      EXPECT_LE(total, most_effort);
    }
    std::set<std::string> sources;
    for (const Source& source : write_sources(long_sums(rows, 200), target).list) sources.insert(source.text);
    EXPECT_LE(sources.size(), 3);
  }
}

TEST(Pieces, AreNotMadeIfTheyWouldStoreAHugeBroadcast) {
  std::vector<std::int64_t> temporaries;
  EXPECT_EQ(pieces_of(long_sums(100'000, 100'000).passes[0], temporaries).size(), 1);
  EXPECT_TRUE(temporaries.empty());
}

}  // namespace
}  // namespace fusible::detail::gpu
