#include "support.h"

namespace fusible {
namespace {

using namespace testing;

Array matrix(std::initializer_list<double> values) { return asarray(values).reshape({2, 2}); }

// Every divisor on the way is a power of two, so the results are exact with any CPU's LAPACK kernels.
TEST(Linalg, SolvesAndFactors) {
  const Array a = matrix({4, 2, 2, 5});
  EXPECT_EQ(doubles(linalg::solve(a, asarray({8.0, 12.0}))), (Doubles{1, 2}));
  EXPECT_EQ(doubles(linalg::cholesky(a)), (Doubles{2, 0, 1, 2}));
  EXPECT_EQ(doubles(linalg::det(a)), Doubles{16});
  EXPECT_EQ(doubles(linalg::svdvals(matrix({0, -2, 4, 0}))), (Doubles{4, 2}));
  EXPECT_EQ(doubles(einsum("ij,ij", {a, a})), Doubles{49});
}

TEST(Linalg, ASingularMatrixThrows) {
  EXPECT_TRUE(throws<linalg::LinAlgError>("is singular", [] { linalg::inv(matrix({1, 2, 2, 4})); }));
}

TEST(Fft, CallsAProviderInThePlaceOfItsOwnCode) {
  const Array x = asarray({3.0, 1.0});
  fft::set_provider([](const fft::Task& task) {
    const auto* in = static_cast<const double*>(task.input.data);
    auto* out = static_cast<std::complex<double>*>(task.output.data);
    out[0] = in[0] * in[1];
    out[1] = in[0] - in[1];
  });
  EXPECT_EQ(doubles(real(fft::rfft(x))), (Doubles{3, 2}));
  fft::set_provider(nullptr);
  EXPECT_EQ(doubles(real(fft::rfft(x))), (Doubles{4, 2}));
}

}  // namespace
}  // namespace fusible
