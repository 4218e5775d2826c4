// Included by loops.cpp, once for each instruction set.
namespace fusible::detail::cpu::HWY_NAMESPACE {

/// One task of a FourierSweep: it brings its lanes into scratch memory, transforms them there, and writes them out.
/// An inverse transform is the conjugate of the forward one of the conjugates.
template <class T>
class FourierTask {
  using V = Vector<T, vector_bytes>;
  using Term = typename Butterflies<T>::Term;
  using Side = FourierSweep::Side;
  using Kind = Transforms::Kind;
  static constexpr std::int64_t size = sizeof(T);
  static constexpr std::int64_t width = vector_bytes / size;
  static constexpr std::int64_t rows_ahead = 8;

 public:
  static void run(const FourierSweep& sweep, std::int64_t begin, std::int64_t end, std::byte* scratch) {
    const std::int64_t groups = ceil_div(sweep.lanes, width);
    for (std::int64_t task = begin; task < end; ++task)
      FourierTask(sweep, task / groups, task % groups * width, scratch).run();
  }

  static constexpr FourierLoop loop{width, run};

 private:
  FourierTask(const FourierSweep& sweep, std::int64_t outer, std::int64_t lane, std::byte* scratch)
      : sweep_(sweep),
        outer_(outer),
        lane_(lane),
        lanes_(std::min(width, sweep.lanes - lane)),
        count_(std::ssize(sweep.roots->powers)),
        terms_(reinterpret_cast<Term*>(scratch)),
        spare_(terms_ + count_ + 1) {}

  void run() {
    const std::int64_t length = sweep_.length;
    const bool is_paired = sweep_.doubled != nullptr;
    if (lanes_ < width || (sweep_.kind == Kind::from_real && !is_paired)) std::fill_n(terms_, count_ + 1, Term{});
    if (sweep_.kind == Kind::from_real) {
      move_reals<false>(place(sweep_.from), length, is_paired ? 1 : 2);
    } else {
      move_terms<false>(sweep_.from, sweep_.kind == Kind::complex ? length : length / 2 + 1);
    }
    if (sweep_.kind == Kind::to_real) is_paired ? make_pairs() : mirror();
    if (sweep_.inverse) scale(count_, 1, -1);
    Butterflies<T>::transform(terms_, spare_, *sweep_.roots);
    if (sweep_.twiddles != nullptr) twiddle(*sweep_.twiddles);
    if (sweep_.kind == Kind::from_real && is_paired) part_pairs();
    const std::int64_t results = sweep_.kind == Kind::from_real ? length / 2 + 1 : count_;
    const auto factor = static_cast<T>(sweep_.scale);
    if (sweep_.inverse || factor != 1) scale(results, factor, sweep_.inverse ? -factor : factor);
    if (sweep_.kind == Kind::to_real) return move_reals<true>(place(sweep_.to), length, is_paired ? 1 : 2);
    move_terms<true>(sweep_.to, results);
  }

  // Its rows are the terms, and its columns the lanes.
  Grid place(const Side& side) const {
    return {side.address + outer_ * side.outer_stride + lane_ * side.lane_stride, side.step, side.lane_stride};
  }

  // Between real numbers in memory and every vector of the terms, or every second one.
  template <bool Out>
  void move_reals(Grid outside, std::int64_t count, std::int64_t spacing, std::int64_t first = 0) const {
    const Grid inside{address_of(terms_) + first * vector_bytes, spacing * vector_bytes, size};
    copy_grid(Out ? outside : inside, Out ? inside : outside, count, lanes_, size, sweep_.isa);
  }

  template <bool Out>
  void move_terms(const Side& side, std::int64_t count) const {
    const Grid outside = place(side);
    if (side.step == 2 * size) return move_reals<Out>({outside.address, size, side.lane_stride}, 2 * count, 1);
    if (lanes_ == width) return move_columns<Out>(outside, count, std::make_index_sequence<width>{});
    for (const std::int64_t part : {0, 1})
      move_reals<Out>({outside.address + part * size, side.step, side.lane_stride}, count, 2, part);
  }

  // Hardware does not follow long strides.
  template <bool Out, std::size_t... I>
  void move_columns(Grid outside, std::int64_t count, std::index_sequence<I...> /*lanes*/) const {
    for (std::int64_t k = 0; k < count; ++k) {
      const Address at = outside.from(k, 0).address;
      for (int line = 0; line <= 2 * vector_bytes; line += 64)
        __builtin_prefetch(pointer_to(at + rows_ahead * outside.row_stride + line), Out ? 1 : 0);
      Term& term = terms_[k];
      V halves[2];
      if constexpr (Out) {
        halves[0] = __builtin_shufflevector(term.re, term.im, (I / 2 + I % 2 * width)...);
        halves[1] = __builtin_shufflevector(term.re, term.im, ((I + width) / 2 + I % 2 * width)...);
        for (int half = 0; half < 2; ++half)
          std::memcpy(pointer_to(at + half * vector_bytes), &halves[half], sizeof(V));
      } else {
        for (int half = 0; half < 2; ++half)
          std::memcpy(&halves[half], pointer_to(at + half * vector_bytes), sizeof(V));
        term = {__builtin_shufflevector(halves[0], halves[1], (2 * I)...),
                __builtin_shufflevector(halves[0], halves[1], (2 * I + 1)...)};
      }
    }
  }

  // Adding zero keeps the conjugate of a real number from having a negative zero.
  void scale(std::int64_t count, T real, T imaginary) const {
    for (Term& term : std::span(terms_, count)) term = {term.re * real, term.im * imaginary + 0};
  }

  void twiddle(const Twiddles& twiddles) const {
    const std::int64_t within = lane_ % Twiddles::lanes;
    for (std::int64_t k = 1; k < count_; ++k) {
      const std::complex<double> first = twiddles.power(k * (lane_ - within));
      Vector<double, 8 * width> across[2];
      for (int part = 0; part < 2; ++part)
        std::memcpy(&across[part], &twiddles.across[(2 * k + part) * Twiddles::lanes + within], sizeof across[0]);
      terms_[k] = terms_[k].times(__builtin_convertvector(across[0] * first.real() - across[1] * first.imag(), V),
                                  __builtin_convertvector(across[1] * first.real() + across[0] * first.imag(), V));
    }
  }

  // From the transform of pairs, as complex numbers, to half of that of the real signal.
  void part_pairs() const {
    const Term first = terms_[0];
    terms_[0] = {first.re + first.im, V{}};
    terms_[count_] = {first.re - first.im, V{}};
    for (std::int64_t k = 1; 2 * k <= count_; ++k) {
      const auto root = Butterflies<T>::rounded(sweep_.doubled->powers[k]);
      const Term a = terms_[k] * T{0.5};
      const Term b = terms_[count_ - k] * T{0.5};
      const Term even{a.re + b.re, a.im - b.im};
      const Term odd = Term{a.im + b.im, b.re - a.re}.times(root.re, root.im);
      terms_[count_ - k] = {even.re - odd.re, odd.im - even.im};
      terms_[k] = even + odd;
    }
  }

  // The reverse. The imaginary parts that a real signal cannot have are ignored.
  void make_pairs() const {
    terms_[0] = {terms_[0].re + terms_[count_].re, terms_[0].re - terms_[count_].re};
    for (std::int64_t k = 1; 2 * k <= count_; ++k) {
      const auto root = Butterflies<T>::rounded(sweep_.doubled->powers[k]);
      const Term a = terms_[k];
      const Term b = terms_[count_ - k];
      const Term even{a.re + b.re, a.im - b.im};
      const Term odd = Term{a.re - b.re, a.im + b.im}.times(root.re, -root.im);
      terms_[count_ - k] = {even.re + odd.im, odd.re - even.im};
      terms_[k] = even.plus_i(odd);
    }
  }

  // The whole spectrum of a real signal of odd length.
  void mirror() const {
    terms_[0].im = V{};
    for (std::int64_t k = 1; 2 * k < count_; ++k) terms_[count_ - k] = {terms_[k].re, -terms_[k].im};
  }

  const FourierSweep& sweep_;
  std::int64_t outer_;
  std::int64_t lane_;
  std::int64_t lanes_;
  std::int64_t count_;
  Term* terms_;
  Term* spare_;
};

}  // namespace fusible::detail::cpu::HWY_NAMESPACE
