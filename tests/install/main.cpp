// Calls into each library that an installed Fusible links: BLAS, Highway, SLEEF and {fmt}.
#include <fusible/fusible.h>

#include <cmath>
#include <cstdlib>
#include <iostream>

int main() {
  // Nothing here calls this op, so only the way that the library is linked brings it in.
  fusible::Program::parse("fusible 1 program(x: float64[4]) { a, b = top_k(x, k=2, axis=-1) return a }");
  namespace fu = fusible;
  const fu::Array ones = fu::ones({100, 100});
  const fu::Array falling = fu::matmul(ones, ones)[0] - fu::arange(100);  // from 100 down to 1
  const fu::Array sines = fu::sin(fu::sort(falling));
  std::cout << fu::explain(sines);

  double angle = 0;
  for (const double sine : sines.to_vector<double>()) {
    angle += 1;
    if (!(std::abs(sine - std::sin(angle)) < 1e-15)) return EXIT_FAILURE;
  }
  return angle == 100 ? EXIT_SUCCESS : EXIT_FAILURE;
}
