#include "backend/cpu/library/running_totals.h"

#include <cmath>

#include "backend/cpu/share_out.h"
#include "core/layout.h"

namespace fusible::detail::cpu {
namespace {

// A strip of columns is wide enough to stream from memory, and narrow enough for its totals to stay in cache.
constexpr std::int64_t narrowest_strip = 128;
constexpr std::int64_t widest_strip = 8192;

template <class T>
T times(T a, T b) {
  return a * b;
}

// The plain formula, as `multiply` has it. The standard library's rescues infinities.
template <class T>
std::complex<T> times(std::complex<T> a, std::complex<T> b) {
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}

// `next(total, i)` takes a total past element i.
template <class T, class Next>
void run_rows(const RunningTotals& job, Next next, std::int64_t begin, std::int64_t end) {
  T* const to = static_cast<T*>(job.to);
  const std::int64_t length = job.length;
  const std::int64_t step = job.reverse ? -1 : 1;
  for (std::int64_t row = begin; row < end; ++row) {
    std::int64_t at = row * length + (job.reverse ? length - 1 : 0);
    T total = static_cast<const T*>(job.from)[at];
    if (job.only_last) {
      for (std::int64_t i = 1; i < length; ++i) total = next(total, at += step);
      to[row] = total;
      continue;
    }
    to[at] = total;
    for (std::int64_t i = 1; i < length; ++i) {
      at += step;
      to[at] = total = next(total, at);
    }
  }
}

template <class T, class Next>
void run_strip(const RunningTotals& job, Next next, std::int64_t plane, std::int64_t column, std::int64_t width) {
  const std::int64_t length = job.length;
  const std::int64_t step = job.reverse ? -job.inner : job.inner;
  const std::int64_t result_step = job.only_last ? 0 : step;
  std::int64_t at = (plane * length + (job.reverse ? length - 1 : 0)) * job.inner + column;
  T* totals = static_cast<T*>(job.to) + (job.only_last ? plane * job.inner + column : at);
  if (job.to != job.from) std::copy_n(static_cast<const T*>(job.from) + at, width, totals);
  for (std::int64_t i = 1; i < length; ++i) {
    const T* before = totals;
    totals += result_step;
    at += step;
#ifndef __clang__
#pragma GCC ivdep
#endif
    for (std::int64_t j = 0; j < width; ++j) totals[j] = next(before[j], at + j);
  }
}

template <class T, class Next>
void run_with(const RunningTotals& job, Next next) {
  const std::int64_t cycles = job.outer * job.length * job.inner;
  if (job.inner == 1) {
    return share_out(job.outer, cycles,
                     [&](std::int64_t begin, std::int64_t end) { run_rows<T>(job, next, begin, end); });
  }
  const std::int64_t wanted = round_up(ceil_div(job.inner, widest_strip), ceil_div(worker_count(), job.outer));
  const std::int64_t width = round_up(ceil_div(job.inner, wanted), narrowest_strip);
  const std::int64_t strips = ceil_div(job.inner, width);
  share_out(job.outer * strips, cycles, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t i = begin; i < end; ++i) {
      const std::int64_t column = i % strips * width;
      run_strip<T>(job, next, i / strips, column, std::min(width, job.inner - column));
    }
  });
}

template <class T>
void run_as(const RunningTotals& job) {
  const T* x = static_cast<const T*>(job.from);
  if (job.reduction == Reduction::product)
    return run_with<T>(job, [x](T total, std::int64_t i) { return times(total, x[i]); });
  if constexpr (!std::is_integral_v<T>) {
    if (const T* factors = static_cast<const T*>(job.factors))
      return run_with<T>(job, [x, factors](T total, std::int64_t i) { return times(total, factors[i]) + x[i]; });
  }
  run_with<T>(job, [x](T total, std::int64_t i) { return total + x[i]; });
}

template <class T>
void run_extremes(const RunningTotals& job) {
  const T* x = static_cast<const T*>(job.from);
  const auto with = [&](auto is_better) {
    run_with<T>(job, [x, is_better](T total, std::int64_t i) {
      const T best = is_better(x[i], total) ? x[i] : total;
      return __builtin_expect(std::isnan(x[i]), false) ? x[i] : best;
    });
  };
  job.reduction == Reduction::min ? with(std::less()) : with(std::greater());
}

auto extremes_for(DType dtype) {
  switch (dtype) {
    case DType::float32: return run_extremes<float>;
    case DType::float64: return run_extremes<double>;
    case DType::int32: return run_extremes<std::int32_t>;
    case DType::int64: return run_extremes<std::int64_t>;
    case DType::uint32: return run_extremes<std::uint32_t>;
    default: return run_extremes<std::uint64_t>;
  }
}

}  // namespace

void run(const RunningTotals& job) {
  if (job.reduction == Reduction::min || job.reduction == Reduction::max) return extremes_for(job.dtype)(job);
  switch (job.dtype) {
    case DType::float32: return run_as<float>(job);
    case DType::float64: return run_as<double>(job);
    case DType::complex64: return run_as<std::complex<float>>(job);
    case DType::complex128: return run_as<std::complex<double>>(job);
    default: return itemsize(job.dtype) == 4 ? run_as<std::uint32_t>(job) : run_as<std::uint64_t>(job);
  }
}

}  // namespace fusible::detail::cpu
