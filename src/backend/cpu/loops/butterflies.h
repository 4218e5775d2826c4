// Included by loops.cpp, once for each instruction set.
namespace fusible::detail::cpu::HWY_NAMESPACE {

/// Forward transforms of one length, one in each lane, in Stockham's order.
template <class T>
struct Butterflies {
  using V = Vector<T, vector_bytes>;

  struct Term {
    V re;
    V im;

    [[gnu::always_inline]] Term operator+(const Term& b) const { return {re + b.re, im + b.im}; }
    [[gnu::always_inline]] Term operator-(const Term& b) const { return {re - b.re, im - b.im}; }
    [[gnu::always_inline]] Term operator*(T factor) const { return {re * factor, im * factor}; }
    [[gnu::always_inline]] Term times(auto x, auto y) const { return {re * x - im * y, re * y + im * x}; }
    /// This plus or minus i times another.
    [[gnu::always_inline]] Term plus_i(const Term& b) const { return {re - b.im, im + b.re}; }
    [[gnu::always_inline]] Term minus_i(const Term& b) const { return {re + b.im, im - b.re}; }
  };

  struct Root {
    T re;
    T im;
  };

  static Root rounded(std::complex<double> root) {
    return {static_cast<T>(root.real()), static_cast<T>(root.imag())};
  }

  [[gnu::always_inline]] static void four(Term& a, Term& b, Term& c, Term& d) {
    const Term even_sum = a + c;
    const Term even_gap = a - c;
    const Term odd_sum = b + d;
    const Term odd_gap = b - d;
    a = even_sum + odd_sum;
    b = even_gap.minus_i(odd_gap);
    c = even_sum - odd_sum;
    d = even_gap.plus_i(odd_gap);
  }

  [[gnu::always_inline]] static void eight(Term* x) {
    constexpr T half_root = std::numbers::sqrt2_v<T> / 2;
    four(x[0], x[2], x[4], x[6]);
    four(x[1], x[3], x[5], x[7]);
    const Term even[4] = {x[0], x[2], x[4], x[6]};
    const Term odd[4] = {x[1], x[3].minus_i(x[3]) * half_root, x[5], x[7].plus_i(x[7]) * half_root};
    x[0] = even[0] + odd[0];
    x[4] = even[0] - odd[0];
    x[1] = even[1] + odd[1];
    x[5] = even[1] - odd[1];
    x[2] = even[2].minus_i(odd[2]);
    x[6] = even[2].plus_i(odd[2]);
    x[3] = even[3] - odd[3];
    x[7] = even[3] + odd[3];
  }

  // Terms j and radix - j share their cosines, and have opposite sines.
  template <int Room>
  [[gnu::always_inline]] static void odd(Term* x, int radix, const Root* unit) {
    Term sums[Room / 2 + 1];
    Term gaps[Room / 2 + 1];
    const Term first = x[0];
#pragma GCC unroll 3
    for (int j = 1; j <= radix / 2; ++j) {
      sums[j] = x[j] + x[radix - j];
      gaps[j] = x[j] - x[radix - j];
      x[0] = x[0] + sums[j];
    }
#pragma GCC unroll 3
    for (int k = 1; k <= radix / 2; ++k) {
      Term cosines = first + sums[1] * unit[k].re;
      Term sines = gaps[1] * unit[k].im;
      int power = k;
#pragma GCC unroll 2
      for (int j = 2; j <= radix / 2; ++j) {
        power += power + k < radix ? k : k - radix;
        cosines = cosines + sums[j] * unit[power].re;
        sines = sines + gaps[j] * unit[power].im;
      }
      x[k] = cosines.plus_i(sines);
      x[radix - k] = cosines.minus_i(sines);
    }
  }

  // `done` is the product of the radices before this one. With a Radix of zero, it is any that is odd.
  template <int Radix>
  static void pass(const Term* from, Term* to, const Roots& roots, std::int64_t done, int given) {
    constexpr int room = Radix > 0 ? Radix : largest_radix;
    const int radix = Radix > 0 ? Radix : given;
    const std::int64_t part = std::ssize(roots.powers) / radix;
    Root unit[room]{};
    for (int j = 0; j < radix && room % 2 == 1; ++j) unit[j] = rounded(roots.powers[j * part]);
    for (std::int64_t first = 0; first < part; first += done) {
      Root turns[room];
      for (int j = 1; j < radix; ++j) turns[j] = rounded(roots.powers[first * j]);
      for (std::int64_t i = 0; i < done; ++i) {
        Term x[room];
#pragma GCC unroll 8
        for (int j = 0; j < radix; ++j) x[j] = from[first + i + j * part];
        if constexpr (Radix == 2) std::tie(x[0], x[1]) = std::pair(x[0] + x[1], x[0] - x[1]);
        if constexpr (Radix == 4) four(x[0], x[1], x[2], x[3]);
        if constexpr (Radix == 8) eight(x);
        if constexpr (room % 2 == 1) odd<room>(x, radix, unit);
        if (first > 0) {
#pragma GCC unroll 8
          for (int j = 1; j < radix; ++j) x[j] = x[j].times(turns[j].re, turns[j].im);
        }
#pragma GCC unroll 8
        for (int j = 0; j < radix; ++j) to[first * radix + i + j * done] = x[j];
      }
    }
  }

  /// Leaves the result in `terms`, which may have changed places with `spare`.
  static void transform(Term*& terms, Term*& spare, const Roots& roots) {
    constexpr std::array passes{pass<0>, pass<0>, pass<2>, pass<3>, pass<4>, pass<5>, pass<0>, pass<7>, pass<8>};
    std::int64_t done = 1;
    for (const int radix : roots.radices) {
      passes[radix < std::ssize(passes) ? radix : 0](terms, spare, roots, done, radix);
      std::swap(terms, spare);
      done *= radix;
    }
  }
};

}  // namespace fusible::detail::cpu::HWY_NAMESPACE
