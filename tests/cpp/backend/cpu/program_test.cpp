#include <algorithm>
#include <cmath>
#include <optional>

#include "backend/cpu/harness.h"
#include "core/lock.h"
#include "fusible/error.h"
#include "kernel/builder.h"
#include "kernel/printer.h"
#include "kernel/verifier.h"

namespace fusible::detail::cpu {
namespace {

// The format that holds each Type without widening.
constexpr std::array register_formats{DType::boolean, DType::int32,   DType::uint32, DType::int64,
                                      DType::uint64,  DType::float32, DType::float64};

std::vector<DType> stream_formats() {
  std::vector<DType> formats(register_formats.begin(), register_formats.end());
  formats.insert(formats.end(), {DType::int8, DType::int16, DType::uint8, DType::uint16, DType::float16});
  return formats;
}

Value input(Builder& b, DType format) { return b.load(b.add_stream(format)); }

void output(Value value) {
  value.builder->store(value.builder->add_stream(register_formats[static_cast<int>(value.type())]), value);
}

// `x` where it fits the integer type, and zero elsewhere.
Value fitting(Value x, Type type) {
  const double limit = std::ldexp(1, bit_width(type) - (is_signed(type) ? 1 : 0));
  return select((is_signed(type) ? x >= -limit : x > -1) & (x < limit), x, 0);
}

// One primitive on inputs that are brought into its domain, or nothing if the verifier rejects these types.
std::optional<Body> single(Prim prim, DType operand, Type result, int arity) {
  Builder b;
  std::vector<Value> args(arity);
  for (int i = 0; i < arity; ++i) args[i] = input(b, prim == Prim::select && i == 0 ? DType::boolean : operand);
  Value& last = args.back();
  if ((prim == Prim::shl || prim == Prim::shr) && is_integer(last.type())) last = last & (bit_width(result) - 1);
  if (prim == Prim::div && is_integer(last.type())) last = select(last == 0, 1, last);
  if (prim == Prim::convert && is_float(last.type()) && is_integer(result)) last = fitting(last, result);
  // The builder makes these a bitcast or nothing.
  if (prim == Prim::convert && is_float(result) == is_float(last.type()) &&
      is_wide(result) == is_wide(last.type())) {
    return std::nullopt;
  }
  Instr instr{prim, result};
  std::ranges::transform(args, instr.args.begin(), &Value::id);
  output(b.emit(instr));
  Body body = b.finish();
  try {
    verify(body);
  } catch (const InternalError&) {
    return std::nullopt;
  }
  return body;
}

// Every way in which the verifier lets a primitive be used.
std::vector<Body> uses_of(Prim prim) {
  std::vector<Body> bodies;
  for (const DType operand : register_formats) {
    for (const DType result : register_formats) {
      for (int arity = 1; arity <= 3; ++arity) {
        if (auto body = single(prim, operand, register_type(result), arity)) bodies.push_back(std::move(*body));
      }
    }
  }
  return bodies;
}

Body conversion(DType from, DType to) {
  Builder b;
  Value x = input(b, from);
  if (is_float(from) && is_integer(to)) x = fitting(x, register_type(to));
  b.store(b.add_stream(to), convert(x, register_type(to)));
  return b.finish();
}

// Keeps `count` values and as many conditions alive at once, across a call if a function is named.
Body crowded(DType format, int count, std::string_view function = "") {
  Builder b;
  const Value x = input(b, format);
  const Value y = input(b, format);
  std::vector<Value> values{x};
  std::vector<Value> conditions{x < y};
  for (int i = 1; i < count; ++i) {
    values.push_back(values.back() * (i % 2 == 0 ? like(x, i + 1) : like(x, 1)) + (y - i));
    conditions.push_back(values.back() < x);
  }
  Value total = function.empty() ? values.back() : b.call(function, {values.back(), y});
  for (int i = count - 1; i >= 0; --i) total = select(conditions[i], total + values[i], values[i] - total);
  output(total);
  return b.finish();
}

TEST(PortableProgram, WalksRowsAndRepeatsAnElementAlongEach) {
  Builder b;
  const Value x = input(b, DType::int8);
  const Value per_row = input(b, DType::int32);
  output(x * per_row + b.parameter({0, DType::int32, Parameter::Part::real}));
  const std::unique_ptr<Program> program = make_portable(b.finish(), {{}, {.repeated = true}, {}});

  std::array<std::int8_t, 6> matrix{1, -2, 3, 4, 5, -6};
  std::array<std::int32_t, 2> factors{10, 100};
  std::array<std::int32_t, 6> result{};
  std::array<Cursor, 3> cursors{{{address_of(&matrix), 3}, {address_of(&factors), 4}, {address_of(&result), 12}}};
  std::vector<std::byte> scratch(program->scratch_bytes());
  const std::uint64_t addend = 7;
  program->run({cursors.data(), &addend, 2, 3, {}, scratch.data()});
  EXPECT_EQ(result, (std::array{17, -13, 37, 407, 507, -593}));
}

TEST(ProgramCache, GivesOneProgramForEachBodyAndLayout) {
  const EngineLock lock;
  const auto get = [](DType to, bool repeated) {
    return get_program(conversion(DType::int8, to), {{.repeated = repeated}, {}}, Isa::portable);
  };
  const auto program = get(DType::int32, false);
  EXPECT_EQ(get(DType::int32, false), program);
  EXPECT_NE(get(DType::int32, true), program);
  EXPECT_NE(get(DType::int16, false), program);
}

// Each of these compares generated code with the portable evaluator.
using Generated = ::testing::TestWithParam<Isa>;
INSTANTIATE_TEST_SUITE_P(Cpu, Generated, ::testing::ValuesIn(generating_isas()));
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(Generated);

TEST_P(Generated, AgreesOnEveryPrimitiveAndType) {
  for (int number = static_cast<int>(Prim::add); number < static_cast<int>(Prim::call); ++number) {
    const auto prim = static_cast<Prim>(number);
    const std::vector<Body> bodies = uses_of(prim);
    EXPECT_FALSE(bodies.empty()) << name(prim);
    for (const Body& body : bodies) {
      EXPECT_TRUE(agree(body, GetParam()));
      EXPECT_TRUE(agree(body, GetParam(), {.rows = 30, .columns = 11, .repeated = {true}}));
    }
  }
}

TEST_P(Generated, AgreesOnConversionsBetweenAllFormats) {
  for (const DType from : stream_formats()) {
    for (const DType to : stream_formats()) {
      EXPECT_TRUE(agree(conversion(from, to), GetParam())) << name(from) << " to " << name(to);
    }
  }
}

TEST_P(Generated, AgreesOnConstantsAndParameters) {
  for (const DType format : register_formats) {
    Builder b;
    const Value condition = input(b, DType::boolean);
    const Value parameter = b.parameter({0, format, Parameter::Part::real});
    const bool is_flag = format == DType::boolean;
    output(select(condition, parameter, is_flag ? 0 : -3));
    const std::uint64_t bits = is_flag ? 1 : 0xc008'0000'c040'0001 >> (64 - 8 * itemsize(format));
    EXPECT_TRUE(agree(b.finish(), GetParam(), {.parameters = {bits}}));
  }
}

TEST_P(Generated, CountsPositions) {
  for (const DType format : {DType::int32, DType::int64}) {
    for (const bool repeated : {false, true}) {
      for (const std::int64_t columns : {1, 7, 16, 333}) {
        const Trial trial{.rows = 3, .columns = columns, .repeated = {repeated}, .positions = {true}};
        EXPECT_TRUE(agree(conversion(format, format), GetParam(), trial));
      }
    }
  }
}

TEST_P(Generated, MixesMasksOfBothWidths) {
  for (int repeats = 0; repeats < 8; ++repeats) {
    Builder b;
    const Value narrow = input(b, DType::float32);
    const Value wide = input(b, DType::int64);
    const Value flag = input(b, DType::boolean);
    const Value mixed = select(wide < 0, narrow < 1, flag) ^ (~(wide == 1) & (narrow > -2));
    output(mixed);
    output(select(mixed, wide, 5));
    output(select(wide > 0, narrow, 0));
    const std::vector repeated{(repeats & 1) != 0, (repeats & 2) != 0, (repeats & 4) != 0};
    EXPECT_TRUE(agree(b.finish(), GetParam(), {.rows = 20, .columns = 157, .repeated = repeated}));
  }
}

TEST_P(Generated, ExtendsNarrowIntegersWhereverHighBitsMatter) {
  for (const DType format : {DType::int8, DType::int16, DType::int32}) {
    for (const int unused : {16, 24, 28}) {
      Builder b;
      const Value x = input(b, DType::int32);
      const auto extended = [&](Value value) { return (value << unused) >> unused; };
      b.store(b.add_stream(format), extended(extended(x * 3) + x));
      b.store(b.add_stream(format), ((x * 5) & (0xffffffff >> unused)) - x);
      b.store(b.add_stream(format), extended(x * 7) >> 3);
      b.store(b.add_stream(format), select(extended(x * 9) < 0, max(extended(x * 11), 2), extended(x * 13)));
      EXPECT_TRUE(agree(b.finish(), GetParam()));
    }
  }
}

TEST_P(Generated, AgreesOnLibraryCalls) {
  const auto calling = [](DType format, std::string_view function, int arity, int results) {
    Builder b;
    const Value x = input(b, format);
    const Value first = arity == 1 ? b.call(function, {x}) : b.call(function, {x, input(b, format)});
    output(first);
    if (results == 2) output(unary(Prim::second, first));
    return b.finish();
  };
  for (const DType format : {DType::float32, DType::float64}) {
    for (const char* function : {"acos", "acosh", "asin", "asinh", "atan", "atanh", "cos", "sin", "tan"}) {
      EXPECT_TRUE(agree(calling(format, function, 1, 1), GetParam()));
    }
    for (const char* function : {"fmod", "hypot", "pow"})
      EXPECT_TRUE(agree(calling(format, function, 2, 1), GetParam()));
    EXPECT_TRUE(agree(calling(format, "csqrt", 2, 2), GetParam()));
  }
  for (const DType format : {DType::uint32, DType::uint64}) {
    for (const char* function : {"gcd", "integer_pow"})
      EXPECT_TRUE(agree(calling(format, function, 2, 1), GetParam()));
  }
}

TEST_P(Generated, TouchesNothingBeyondEitherEndOfAStream) {
  for (const DType format : stream_formats()) {
    for (const Body& body : {conversion(format, format), conversion(DType::float64, format)}) {
      for (std::int64_t columns = 1; columns <= 140; ++columns) {
        ASSERT_TRUE(agree(body, GetParam(), {.rows = 2, .columns = columns})) << name(format);
      }
      ASSERT_TRUE(agree(body, GetParam(), {.rows = 3, .columns = 45, .repeated = {true}})) << name(format);
    }
  }
}

TEST_P(Generated, StreamsItsStoresAtEveryAlignment) {
  for (const DType format : stream_formats()) {
    const Body body = conversion(format, format);
    for (std::int64_t columns = 512; columns < 576; ++columns) {
      ASSERT_TRUE(agree(body, GetParam(), {.rows = 2, .columns = columns, .streaming = true})) << name(format);
    }
  }
}

TEST_P(Generated, SpillsWhenValuesOutnumberRegisters) {
  for (const DType format : {DType::int32, DType::uint64, DType::float32, DType::float64}) {
    for (const int count : {3, 7, 8, 15, 16, 17, 33, 60}) {
      EXPECT_TRUE(agree(crowded(format, count), GetParam(), {.rows = 2, .columns = 203}));
      EXPECT_TRUE(agree(crowded(format, count), GetParam(), {.rows = 9, .columns = 43, .repeated = {false, true}}));
    }
  }
}

// Its frame and its constants are each over 64 KiB, and its loops are longer than an AArch64 branch can reach.
TEST_P(Generated, ReachesAcrossAHugeBody) {
  EXPECT_TRUE(agree(crowded(DType::uint64, 8500), GetParam(), {.rows = 2, .columns = 37}));
}

TEST_P(Generated, MultipliesAndAddsWhicheverOperandsLiveOn) {
  for (const DType format : {DType::float32, DType::float64}) {
    for (int choice = 0; choice < 64; ++choice) {
      Builder b;
      const Value x = input(b, format);
      const std::array values{x, input(b, format), input(b, format), like(x, 0.3)};
      output(fma(values[choice % 4], values[choice / 4 % 4], values[choice / 16]));
      output(values[choice % 3]);
      EXPECT_TRUE(agree(b.finish(), GetParam(), {.columns = 70}));
    }
  }
}

TEST_P(Generated, TakesExtremesWithAConstantOnEitherSide) {
  for (const DType format : {DType::float32, DType::float64}) {
    for (const double bound : {0.0, -0.0, -2.5, HUGE_VAL, std::nan("")}) {
      Builder b;
      const Value x = input(b, format);
      const Value constant = like(x, bound);
      for (const Value extreme : {min(x, constant), min(constant, x), max(x, constant), max(constant, x)})
        output(extreme);
      EXPECT_TRUE(agree(b.finish(), GetParam()));
    }
  }
}

// With three folds, some accumulators are in the frame. With a call, all are.
TEST_P(Generated, FoldsEachColumnIntoItsLane) {
  for (const DType format : {DType::int32, DType::int64, DType::float32, DType::float64}) {
    for (const int folds : {1, 3, 4}) {
      Builder b;
      Value x = input(b, format);
      for (int i = 0; i < folds; ++i) output(x = i == 3 && is_float(format) ? b.call("atan", {x}) : x * 3 + i);
      const Body body = b.finish();
      for (const Reduction fold : {Reduction::sum, Reduction::min, Reduction::max}) {
        for (const std::int64_t columns : {1, 4, 19, 32, 61, 203})
          ASSERT_TRUE(agree(body, GetParam(), {.rows = 2, .columns = columns, .fold = fold}));
      }
    }
  }
}

TEST_P(Generated, KeepsLiveValuesAcrossCalls) {
  for (const int count : {2, 9, 30}) {
    for (const DType format : {DType::float32, DType::float64, DType::uint32, DType::uint64}) {
      const Body body = crowded(format, count, is_float(format) ? "hypot" : "gcd");
      EXPECT_TRUE(agree(body, GetParam(), {.rows = 2, .columns = 203}));
    }
  }
}

TEST_P(Generated, AddressesMoreStreamsThanThereAreRegisters) {
  const std::vector<DType> formats = stream_formats();
  Builder b;
  Value total = input(b, DType::int64);
  for (std::size_t i = 0; i < 40; ++i) {
    const Value x = input(b, formats[i % formats.size()]);
    total = total * 3 + convert(is_float(x.type()) ? fitting(x, Type::i64) : x, Type::i64);
    if (i % 3 == 0) output(total);
  }
  EXPECT_TRUE(agree(b.finish(), GetParam(), {.rows = 3, .columns = 77, .repeated = {true, false, false, true}}));
}

}  // namespace
}  // namespace fusible::detail::cpu
