// Included by loops.cpp, once for each instruction set.
namespace fusible::detail::cpu::HWY_NAMESPACE {

/// The library's routines, on whole vectors of T.
template <class T>
struct Routines {
  using V = Vector<T, vector_bytes>;
  static constexpr std::int64_t width = vector_bytes / sizeof(T);

  template <int Arity>
  static void real(const Routine* self, void* lanes, std::int64_t count) {
    V* x = static_cast<V*>(lanes);
    const V* y = x + (Arity - 1) * count / width;
    const auto lowest = static_cast<T>(self->lowest);
    const auto highest = static_cast<T>(self->highest);
    for (std::int64_t i = 0; i < count / width; ++i) {
      V result;
      if constexpr (Arity == 1) {
        result = reinterpret_cast<V (*)(V)>(self->fast)(x[i]);
      } else {
        result = reinterpret_cast<V (*)(V, V)>(self->fast)(x[i], y[i]);
      }
      if (has_true((result * 0 != 0) | (x[i] < lowest) | (x[i] > highest))) [[unlikely]] {
        for (int lane = 0; lane < width; ++lane)
          result[lane] = checked<T, Arity>(*self, result[lane], x[i][lane], y[i][lane]);
      }
      x[i] = result;
    }
  }

  static void integer_pow(const Routine* /*self*/, void* lanes, std::int64_t count) {
    V* x = static_cast<V*>(lanes);
    for (std::int64_t i = 0; i < count / width; ++i) {
      V product = V{} + 1;
      for (V square = x[i], exponent = x[count / width + i]; has_true(exponent); square *= square, exponent >>= 1)
        product = (exponent & 1) != 0 ? product * square : product;
      x[i] = product;
    }
  }

  // Stein's algorithm on `Group` vectors at once, which hides the latency of each step.
  template <int Group>
  static void gcd_group(V* x, const V* y) {
    V a[Group];
    V b[Group];
    for (int i = 0; i < Group; ++i) {
      const V first = x[i] == 0 ? y[i] : x[i];
      const V second = y[i] == 0 ? x[i] : y[i];
      a[i] = first >> trailing_zeros(first);
      b[i] = second >> trailing_zeros(second);
    }
    // Both stay odd, and a lane is done when they are equal.
    for (V pending = ~V{}; has_true(pending);) {
      pending = V{};
      for (int i = 0; i < Group; ++i) {
        const V low = a[i] < b[i] ? a[i] : b[i];
        const V gap = (a[i] < b[i] ? b[i] : a[i]) - low;
        a[i] = low;
        b[i] = gap == 0 ? low : gap >> trailing_zeros(gap);
        pending |= a[i] ^ b[i];
      }
    }
    for (int i = 0; i < Group; ++i) x[i] = a[i] << trailing_zeros(x[i] | y[i]);
  }

  static void gcd(const Routine* /*self*/, void* lanes, std::int64_t count) {
    V* x = static_cast<V*>(lanes);
    const std::int64_t vectors = count / width;
    std::int64_t i = 0;
    for (; i + 4 <= vectors; i += 4) gcd_group<4>(x + i, x + vectors + i);
    for (; i + 2 <= vectors; i += 2) gcd_group<2>(x + i, x + vectors + i);
    for (; i < vectors; ++i) gcd_group<1>(x + i, x + vectors + i);
  }
};

}  // namespace fusible::detail::cpu::HWY_NAMESPACE
