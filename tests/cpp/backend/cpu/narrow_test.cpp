#include "backend/cpu/narrow.h"

#include <random>

#include "backend/cpu/harness.h"
#include "graph/lower/lower.h"
#include "graph/op_table.h"

namespace fusible::detail::cpu {
namespace {

Number loaded(Builder& b, DType dtype) {
  Number x = b.load(b.add_stream(dtype));
  x.dtype = dtype;
  return x;
}

Number mapped(Op op, DType operand, DType result, const std::vector<Number>& inputs) {
  return lower(Formula::map(op, operand), result, inputs);
}

// Of an array and another, or a scalar.
int lanes_of_op(Op op, DType dtype, bool with_scalar, std::optional<DType> result = {}) {
  Builder b;
  Number y = with_scalar ? b.parameter({0, dtype, Parameter::Part::real}) : loaded(b, dtype);
  y.dtype = dtype;
  const Number z = mapped(op, dtype, result.value_or(dtype), {loaded(b, dtype), y});
  b.store(b.add_stream(z.dtype), z.re);
  return lane_bytes(b.finish());
}

TEST(Narrow, LanesAreAsNarrowAsTheOpAllows) {
  for (const DType dtype : {DType::int8, DType::uint8, DType::int16, DType::uint16}) {
    for (const bool with_scalar : {false, true}) {
      for (const Op op : {Op::add, Op::subtract, Op::maximum, Op::bitwise_xor, Op::abs})
        EXPECT_EQ(lanes_of_op(op, dtype, with_scalar), itemsize(dtype))
            << info(op).name << " " << fusible::name(dtype);
      EXPECT_EQ(lanes_of_op(Op::less, dtype, with_scalar, DType::boolean), itemsize(dtype));
      EXPECT_EQ(lanes_of_op(Op::multiply, dtype, with_scalar), 2);
      for (const Op op : {Op::floor_divide, Op::remainder, Op::bitwise_right_shift})
        EXPECT_EQ(lanes_of_op(op, dtype, with_scalar), with_scalar ? 2 : 4)
            << info(op).name << " " << fusible::name(dtype);
    }
  }
  EXPECT_EQ(lanes_of_op(Op::logical_and, DType::boolean, false), 1);
  EXPECT_EQ(lanes_of_op(Op::add, DType::int32, false), 4);
}

// Its ops have operands of any integer type, so some values fit their lanes and some do not.
Body random_body(std::minstd_rand& random) {
  constexpr std::array dtypes{DType::uint8, DType::int8, DType::uint16, DType::int16, DType::int32, DType::uint32};
  constexpr std::array ops{Op::add,
                           Op::subtract,
                           Op::maximum,
                           Op::minimum,
                           Op::bitwise_and,
                           Op::bitwise_or,
                           Op::abs,
                           Op::negative,
                           Op::less,
                           Op::equal,
                           Op::multiply,
                           Op::bitwise_right_shift,
                           Op::bitwise_left_shift,
                           Op::sign};
  const std::size_t stored = random() % 2 == 0 ? 2 : 4;
  Builder b;
  std::vector values{loaded(b, dtypes[random() % stored]), loaded(b, dtypes[random() % stored]),
                     loaded(b, DType::boolean)};
  for (std::int32_t step = 0; step < 4; ++step) {
    const DType dtype = dtypes[random() % (random() % 4 == 0 ? dtypes.size() : stored)];
    Number y = values[random() % values.size()];
    if (random() % 3 == 0) y = narrow(b.parameter({0, DType::uint8, Parameter::Part::real}), DType::uint8);
    const Op op = ops[random() % ops.size()];
    const bool compares = op == Op::less || op == Op::equal;
    Number z = mapped(op, dtype, compares ? DType::boolean : dtype,
                      {values[random() % 2 == 0 ? values.size() - 1 : 0], y});
    if (compares) z = mapped(Op::where, dtype, dtype, {z, values[1], values[2]});
    values.push_back(z);
  }
  for (const DType format : {dtypes[random() % stored], DType::boolean})
    b.store(b.add_stream(format), cast(random() % 2 == 0 ? values.back() : values[5], format).re);
  return b.finish();
}

TEST(Narrow, RandomBodiesAgreeWithThePortableEvaluatorAtEveryLength) {
  std::array<int, 5> counts{};
  std::minstd_rand random(7);
  for (int round = 0; round < 600; ++round) {
    const Body body = random_body(random);
    counts[lane_bytes(body)] += 1;
    const Trial trial{.rows = 2,
                      .columns = static_cast<std::int64_t>(1 + random() % (round % 8 == 0 ? 1200 : 140)),
                      .repeated = {false, round % 5 == 0, round % 7 == 0},
                      .parameters = {random() % (round % 2 == 0 ? 18 : 256)},
                      .streaming = round % 16 == 0};
    for (const Isa isa : generating_isas()) ASSERT_TRUE(agree(body, isa, trial)) << name(isa);
  }
  EXPECT_GT(std::min({counts[1], counts[2], counts[4]}), 30);
}

}  // namespace
}  // namespace fusible::detail::cpu
