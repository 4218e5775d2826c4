// The builder, seen through the printer.
#include "kernel/builder.h"

#include <gtest/gtest.h>

#include "kernel/printer.h"

namespace fusible::detail {
namespace {

Value input(Builder& builder, DType format) { return builder.load(builder.add_stream(format)); }

Body finish(Value result, DType format) {
  result.builder->store(result.builder->add_stream(format), result);
  return result.builder->finish();
}

TEST(Builder, MakesEqualInstructionsOnce) {
  Builder b;
  const Value x = input(b, DType::float32);
  EXPECT_EQ((x * x + 1).id, (x * x + 1).id);
  EXPECT_NE((x + 0.0).id, (x + -0.0).id);
}

TEST(Builder, DropsWhatNoStoreNeedsAndRenumbersTheRest) {
  Builder b;
  const Value x = input(b, DType::float64);
  sqrt(x + 2);
  EXPECT_EQ(print(finish(x * x, DType::float64)), "%0 = load.f64 s0\n%1 = mul.f64 %0 %0\nstore s1 %1\n");
}

TEST(Builder, GivesALiteralTheTypeOfTheValueBesideIt) {
  Builder b;
  const auto bits = [&](DType format, auto literal) { return b.instr(like(input(b, format), literal)).immediate; };
  EXPECT_EQ(bits(DType::float32, 1), 0x3f800000U);
  EXPECT_EQ(bits(DType::float64, 1), 0x3ff0000000000000U);
  EXPECT_EQ(bits(DType::int32, -1), 0xffffffffU);
  EXPECT_EQ(bits(DType::int64, -1), 0xffffffffffffffffU);
}

TEST(Builder, WidensNarrowFormatsWhenItLoads) {
  Builder b;
  EXPECT_EQ(input(b, DType::int8).type(), Type::i32);
  EXPECT_EQ(input(b, DType::uint16).type(), Type::u32);
  EXPECT_EQ(input(b, DType::float16).type(), Type::f32);
  EXPECT_EQ(input(b, DType::boolean).type(), Type::boolean);
}

TEST(Builder, WritesGreaterAsLessWithTheOperandsSwapped) {
  Builder b;
  const Value x = input(b, DType::int64);
  const Value y = input(b, DType::int64);
  EXPECT_EQ((x > y).id, (y < x).id);
  EXPECT_EQ((x >= y).id, (y <= x).id);
  EXPECT_EQ((x > y).type(), Type::boolean);
}

TEST(Builder, CancelsCastsThatChangeNothing) {
  Builder b;
  const Value x = input(b, DType::float32);
  EXPECT_EQ(bitcast(bitcast(x, Type::u32), Type::f32).id, x.id);
  EXPECT_EQ(convert(x, Type::f32).id, x.id);
}

TEST(Builder, NumbersEachParameterOnce) {
  Builder b;
  const Parameter value{0, DType::int64, Parameter::Part::real};
  const Value first = b.parameter(value);
  EXPECT_EQ(b.parameter({0, DType::int64, Parameter::Part::multiplier}).type(), Type::u64);
  EXPECT_EQ(b.parameter(value).id, first.id);
  EXPECT_EQ(b.parameters().size(), 2U);
  EXPECT_EQ(*b.as_parameter(first), value);
  EXPECT_EQ(b.as_parameter(first + 1), nullptr);
}

TEST(Fingerprint, IsEqualOnlyForEqualBodies) {
  const auto of = [](DType format, std::string_view function, double addend) {
    Builder b;
    return fingerprint(finish(b.call(function, {input(b, format)}) + addend, DType::float32));
  };
  const std::string model = of(DType::float32, "sin", 1);
  EXPECT_EQ(of(DType::float32, "sin", 1), model);
  EXPECT_NE(of(DType::float16, "sin", 1), model);
  EXPECT_NE(of(DType::float32, "cos", 1), model);
  EXPECT_NE(of(DType::float32, "sin", 2), model);
}

TEST(Printer, ShowsConstantsParametersAndCalls) {
  Builder b;
  const Value half = b.constant(Type::f32, 0.5);
  const Value power = b.call("pow", {half, b.parameter({0, DType::float32, Parameter::Part::real})});
  const Value whole = convert(power, Type::i32);
  EXPECT_EQ(print(finish(whole + -3, DType::int32), "  "),
            "  %0 = constant.f32 0.5\n"
            "  %1 = parameter.f32 p0\n"
            "  %2 = call.f32 pow %0 %1\n"
            "  %3 = convert.i32 %2\n"
            "  %4 = constant.i32 -3\n"
            "  %5 = add.i32 %3 %4\n"
            "  store s0 %5\n");
}

TEST(Printer, ShowsHowAPassWalksEachStream) {
  Builder b;
  Pass pass;
  pass.body = finish(input(b, DType::float16), DType::float32);
  pass.accesses = {{{Place::Kind::buffer, 2}, 5, {3, 1}, false, {}},
                   {{Place::Kind::temporary, 0}, 0, {1, 0}, true, Reduction::max}};
  EXPECT_EQ(print(pass),
            "s0: read float16, buffer 2 + 5, strides (3, 1)\n"
            "s1: max float32, temporary 0 + 0, strides (1, 0)\n"
            "%0 = load.f32 s0\n"
            "store s1 %0\n");
}

}  // namespace
}  // namespace fusible::detail
