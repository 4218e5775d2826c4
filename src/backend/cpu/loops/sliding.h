// Included by loops.cpp, once for each instruction set.
namespace fusible::detail::cpu::HWY_NAMESPACE {

/// Some results of SlidingSums. Each adds its terms in order, a run of taps at a time.
template <class T>
void sliding_sums(const SlidingSums& job, std::int64_t begin, std::int64_t end) {
  using V = Vector<T, vector_bytes>;
  constexpr std::int64_t width = vector_bytes / sizeof(T);
  constexpr std::int64_t vectors = vector_bytes == 64 ? 8 : 4;
  constexpr std::int64_t run = 256;
  const T* taps = static_cast<const T*>(job.taps);
  for (std::int64_t first = begin; first < end; first += vectors * width) {
    const std::int64_t first_tap =
        std::max<std::int64_t>(job.zeros_before - first - vectors * width, 0) / run * run;
    const std::int64_t end_tap = std::min(job.tap_count, job.zeros_before + job.signal_count - first);
    V totals[vectors]{};
    for (std::int64_t start = first_tap; start < end_tap; start += run) {
      V sums[vectors]{};
      for (std::int64_t tap = start; tap < std::min(start + run, end_tap); ++tap) {
#pragma GCC unroll 8
        for (std::int64_t i = 0; i < vectors; ++i) {
          V x;
          std::memcpy(&x, static_cast<const T*>(job.line) + first + tap + i * width, sizeof x);
          sums[i] += x * taps[tap];
        }
      }
      for (std::int64_t i = 0; i < vectors; ++i) totals[i] += sums[i];
    }
    std::memcpy(static_cast<T*>(job.results) + first, totals, std::min(end - first, vectors * width) * sizeof(T));
  }
}

}  // namespace fusible::detail::cpu::HWY_NAMESPACE
