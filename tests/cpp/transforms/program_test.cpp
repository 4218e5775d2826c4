#include <fusible/fusible.h>
#include <gtest/gtest.h>
#include <unistd.h>

namespace fusible {
namespace {

using Doubles = std::vector<double>;

Arrays affine(const Arrays& x) { return {x[0] * 2 + 1}; }

Program traced_affine() { return trace(affine, {Spec{{symbol("n")}, DType::float64}}, {.names = {"x"}}); }

TEST(TracedProgram, PrintsParsesAndRunsAtAnySize) {
  const Program parsed = Program::parse(traced_affine().to_string());
  EXPECT_TRUE(parsed == traced_affine());
  EXPECT_EQ(parsed.argument_names(), std::vector<std::string>{"x"});
  EXPECT_EQ(to_string(parsed.result_specs().at(0)), "float64[n]");
  EXPECT_EQ(parsed({arange(0.0, 3, 1)}).at(0).to_vector<double>(), (Doubles{1, 3, 5}));
  EXPECT_EQ(parsed({arange(0.0, 1, 1)}).at(0).to_vector<double>(), Doubles{1});
}

TEST(TracedProgram, RefusesArgumentsThatDoNotFit) {
  EXPECT_THROW(traced_affine()({}), TypeError);
  EXPECT_THROW(traced_affine()({zeros({3}, DType::int8)}), TypeError);
  EXPECT_THROW(traced_affine()({zeros({3, 1}, DType::float64)}), ValueError);
}

TEST(TracedProgram, AParseErrorHasItsPlace) {
  try {
    Program::parse("fusible 1\nprogram() {\n  return y\n}");
    FAIL() << "an undefined name was accepted";
  } catch (const ParseError& error) {
    EXPECT_EQ(error.line, 3);
    EXPECT_EQ(error.column, 10);
  }
}

TEST(CompiledFunction, TracesOnceForEachListOfSpecs) {
  int traces = 0;
  const Function scaled = compile([&](const Arrays& x) {
    traces += 1;
    return Arrays{x[0] * x[1]};
  });
  EXPECT_EQ(scaled({arange(0.0, 2, 1), from_scalar(3.0)}).at(0).to_vector<double>(), (Doubles{0, 3}));
  EXPECT_EQ(scaled({arange(1.0, 3, 1), from_scalar(0.5)}).at(0).to_vector<double>(), (Doubles{0.5, 1}));
  EXPECT_EQ(traces, 1);
  EXPECT_EQ(scaled({arange(4.0, 5, 1), from_scalar(0.5)}).at(0).to_vector<double>(), Doubles{2});
  EXPECT_EQ(traces, 2);
}

TEST(Files, HoldProgramsAndArrays) {
  const std::filesystem::path file = testing::TempDir() + "fusible-" + std::to_string(getpid());
  traced_affine().save(file);
  EXPECT_TRUE(Program::load(file) == traced_affine());
  EXPECT_THROW(load(file), ValueError);
  save(file, matrix_transpose(arange(0.0, 4, 1).reshape({2, 2})));
  EXPECT_EQ(load(file).to_vector<double>(), (Doubles{0, 2, 1, 3}));
  std::filesystem::remove(file);
  EXPECT_THROW(load(file), FileError);
}

}  // namespace
}  // namespace fusible
