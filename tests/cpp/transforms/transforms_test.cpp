#include "fusible/transforms.h"

#include "support.h"

namespace fusible::testing {
namespace {

Array ramp(const Shape& shape) { return counting(shape, DType::float64); }

Arrays sum_of_cubes(const Arrays& x) { return {sum(x[0] * x[0] * x[0])}; }

TEST(Transforms, GradGivesOneGradientForEachArgument) {
  const auto [value, gradients] =
      value_and_grad([](const Arrays& x) { return Arrays{sum(x[0] * x[1])}; }, {ramp({3}), full({}, 2.0)});
  EXPECT_EQ(doubles(value), Doubles{6});
  EXPECT_EQ(doubles(gradients[0]), (Doubles{2, 2, 2}));
  EXPECT_EQ(doubles(gradients[1]), Doubles{3});
}

TEST(Transforms, APullbackCanBeCalledOften) {
  const Function pullback = vjp(sum_of_cubes, {ramp({3})}).second;
  EXPECT_EQ(doubles(pullback({full({}, 1.0)})[0]), (Doubles{0, 3, 12}));
  EXPECT_EQ(doubles(pullback({full({}, -2.0)})[0]), (Doubles{0, -6, -24}));
}

TEST(Transforms, DerivativesNest) {
  const auto gradient = [](const Arrays& x) { return grad(sum_of_cubes, x); };
  EXPECT_EQ(doubles(jvp(gradient, {ramp({3})}, {ones({3})}).second[0]), (Doubles{0, 6, 12}));
  EXPECT_EQ(doubles(hessian(sum_of_cubes, {ramp({2}) + 1})[0][0]), (Doubles{6, 0, 0, 12}));
}

TEST(Transforms, ACheckpointCallsItsFunctionOnce) {
  int calls = 0;
  const auto counted = [&](const Arrays& x) {
    calls += 1;
    return sum_of_cubes(x);
  };
  EXPECT_EQ(doubles(grad([&](const Arrays& x) { return checkpoint(counted, x); }, {ramp({3})})[0]),
            (Doubles{0, 3, 12}));
  EXPECT_EQ(calls, 1);
}

TEST(Transforms, StopGradientMakesAConstant) {
  const auto f = [](const Arrays& x) { return Arrays{x[0] * stop_gradient(x[0])}; };
  EXPECT_EQ(doubles(jacobian(f, {ramp({2}) + 2})[0][0]), (Doubles{2, 0, 0, 3}));
}

TEST(Transforms, ACustomRuleReplacesTheDerivative) {
  const CustomVjp scaled{sum_of_cubes, [](const Arrays& x) { return std::pair(sum_of_cubes(x), x); },
                         [](const Arrays& saved, const Arrays& g) { return Arrays{g[0] * saved[0] * 10}; }};
  EXPECT_EQ(doubles(grad([&](const Arrays& x) { return custom_vjp(scaled, x); }, {ramp({3})})[0]),
            (Doubles{0, 10, 20}));
}

TEST(Transforms, VmapMapsTheChosenAxesAndTellsWhatVaries) {
  std::vector<bool> varies;
  const Arrays results = vmap([](const Arrays& x) { return Arrays{sum(x[0] * x[1]), sum(x[1])}; },
                              {ramp({2, 3}), ramp({2}) + 1}, {1, std::nullopt}, &varies);
  EXPECT_EQ(doubles(results[0]), (Doubles{6, 9, 12}));
  EXPECT_EQ(doubles(results[1]), (Doubles{3, 3, 3}));
  EXPECT_EQ(varies, (Bools{true, false}));
}

TEST(Transforms, EachItemOfAMapTakesItsOwnBranchAndTurns) {
  const auto doubled = [](const Arrays& x) { return Arrays{x[0] * 2}; };
  const auto f = [&](const Arrays& x) {
    const Arrays start = cond(x[0] > 0, doubled, [](const Arrays& y) { return Arrays{y[0] + 3}; }, x);
    return while_loop([](const Arrays& y) { return Arrays{y[0] < 5}; }, doubled, start);
  };
  EXPECT_EQ(doubles(vmap(f, {ramp({4})}, {0})[0]), (Doubles{6, 8, 8, 6}));
}

TEST(Transforms, ScanStacksRowsAndHasAGradient) {
  const auto step = [](const Arrays& x) { return Arrays{x[0] * x[1], x[0]}; };
  const Arrays arguments{full({}, 1.0), ramp({3}) + 2};
  EXPECT_EQ(doubles(scan(step, {arguments[0]}, {arguments[1]}, {}, true)[1]), (Doubles{12, 4, 1}));
  const auto product = [&](const Arrays& x) { return Arrays{scan(step, {x[0]}, {x[1]})[0]}; };
  EXPECT_EQ(doubles(grad(product, arguments)[1]), (Doubles{12, 8, 6}));
}

TEST(Transforms, MistakesAreNamed) {
  const auto identity = [](const Arrays& x) { return x; };
  const auto writing = [](const Arrays& x) {
    x[0].set({0}, 1);
    return sum_of_cubes(x);
  };
  EXPECT_TRUE(throws<TypeError>("int64", [&] { grad(sum_of_cubes, {counting({2})}); }));
  EXPECT_TRUE(throws<TypeError>("scalar", [&] { grad(identity, {ramp({2})}); }));
  EXPECT_TRUE(throws<TypeError>("as many tangents", [&] { jvp(identity, {ramp({2})}, {}); }));
  EXPECT_TRUE(throws<TypeError>("as many cotangents", [&] { vjp(identity, {ramp({2})}).second({}); }));
  EXPECT_TRUE(throws<ValueError>("as many axes", [&] { vmap(identity, {ramp({2})}, {}); }));
  EXPECT_TRUE(throws<ValueError>("cannot write to an argument", [&] { grad(writing, {ramp({2})}); }));
}

}  // namespace
}  // namespace fusible::testing
