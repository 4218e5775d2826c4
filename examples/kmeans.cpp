// Lloyd's k-means through the C++ API. It scatters points around known centres and checks that it finds them.
#include <fusible/fusible.h>

#include <cstdlib>
#include <iostream>
#include <random>
#include <vector>

namespace {

namespace xp = fusible;
using xp::Array;
using xp::newaxis;
using xp::Slice;

// Moves each centre to the mean of the points nearest to it. A centre with no points stays where it is.
Array lloyd_step(const Array& points, const Array& centres) {
  const Array distances = xp::sum(xp::square(points[{Slice{}, newaxis}] - centres), -1);
  const Array labels = xp::argmin(distances, 1, /*keepdims=*/true);
  const Array members = xp::astype(labels == xp::arange(centres.shape()[0]), points.dtype());
  const Array counts = xp::sum(members, 0)[{Slice{}, newaxis}];
  return xp::where(counts > 0, xp::matmul(xp::matrix_transpose(members), points) / counts, centres);
}

// `each` points around every centre, with unit variance.
Array scatter_around(const Array& centres, std::int64_t each) {
  std::mt19937 random(1);
  std::normal_distribution<float> normal;
  std::vector<float> noise(each * centres.size());
  for (float& value : noise) value = normal(random);
  const std::int64_t dimensions = centres.shape()[1];
  return (xp::asarray(noise).reshape({each, -1, dimensions}) + centres).reshape({-1, dimensions});
}

}  // namespace

int main() {
  constexpr int iterations = 10;
  const Array truth = xp::asarray<float>({0, 0, 10, 0, 0, 10, 10, 10}).reshape({4, 2});
  const Array points = scatter_around(truth, 50'000);

  Array centres = xp::asarray<float>({1, 2, 5, 1, 2, 6, 4, 5}).reshape({4, 2});
  xp::eval(points);
  const std::int64_t launched = xp::stats().kernels_launched;
  for (int i = 0; i < iterations; ++i) centres = lloyd_step(points, centres);

  const std::vector<float> found = centres.to_vector<float>();
  for (std::size_t i = 0; i < found.size(); i += 2)
    std::cout << "centre " << found[i] << ", " << found[i + 1] << '\n';
  std::cout << xp::stats().kernels_launched - launched << " kernels in " << iterations << " iterations\n";

  const bool right = xp::all(xp::abs(centres - truth) < 0.05).to_vector<bool>()[0];
  std::cout << (right ? "These are" : "These are not") << " the centres that made the points.\n";
  return right ? EXIT_SUCCESS : EXIT_FAILURE;
}
