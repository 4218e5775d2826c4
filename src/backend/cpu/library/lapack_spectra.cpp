// The routines that iterate: eigenvalues and singular values.
#include <algorithm>
#include <span>

#include "backend/cpu/library/lapack_calls.h"

namespace fusible::detail::lapack {
namespace {

Outcome converged(int info) { return info == 0 ? Outcome::done : Outcome::not_converged; }

// Runs `iterate` on `a`, unless NaN or infinity would make LAPACK hang or print. Its own scaling fails if a complex
// modulus overflows, so such a matrix is halved first, and the `values` that it gives are doubled.
template <class T, class Value, class Iterate>
Outcome guarded(std::span<T> a, std::span<Value> values, Iterate iterate) {
  const std::span parts(reinterpret_cast<Real<T>*>(a.data()), a.size_bytes() / sizeof(Real<T>));
  const auto exceeds = [&](Real<T> limit) {
    return std::ranges::any_of(parts, [limit](Real<T> part) { return !(std::abs(part) <= limit); });
  };
  const Real<T> largest = std::numeric_limits<Real<T>>::max();
  if (!exceeds(is_real<T> ? largest : largest / 2)) return converged(iterate());
  if (exceeds(largest)) return Outcome::not_finite;
  for (Real<T>& part : parts) part /= 2;
  const Outcome outcome = converged(iterate());
  for (Value& value : values) value += value;
  return outcome;
}

template <class T>
Routine hermitian(int n, bool vectors) {
  const double side = n;
  const int least = narrowed(vectors ? 1 + 6 * side + (is_real<T> ? 2 : 1) * side * side : 2 * side + 1);
  const int reals = is_real<T> ? 0 : narrowed(vectors ? 1 + 5 * side + 2 * side * side : side);
  const int integers = narrowed(3 + 5 * side);
  const auto call = [=](T* a, Real<T>* values, T* work, int length, Real<T>* real_work, int* integer_work) {
    const auto solver = FUSIBLE_LAPACK(syevd, heevd);
    const char job = vectors ? 'V' : 'N';
    if constexpr (is_real<T>) {
      return solver(by_columns, job, 'L', n, a, n, values, work, length, integer_work, integers);
    } else {
      return solver(by_columns, job, 'L', n, a, n, values, work, length, real_work, reals, integer_work, integers);
    }
  };
  T answer{};
  Real<T> real_answer{};
  int integer_answer = 0;
  call(nullptr, nullptr, &answer, -1, &real_answer, &integer_answer);
  const int length = asked_for(answer, least);
  std::int64_t bytes = 0;
  const Part<T> work(bytes, length);
  const Part<Real<T>> real_work(bytes, reals);
  const Part<int> integer_work(bytes, integers);
  return {(vectors ? 9 : 4) * side * side * side + 3000 * side, bytes,
          [=](const Addresses& x, std::byte* workspace) {
            T* a = as<T>(x[0]);
            const std::span values(as<Real<T>>(x[1]), n);
            // What is not read may hold anything.
            for (std::int64_t j = 0; j < n; ++j) {
              std::fill_n(a + j * n, j, T());
              a[j * n + j] = std::real(a[j * n + j]);
            }
            return guarded(std::span(a, std::int64_t{n} * n), values, [&] {
              return call(a, values.data(), work.in(workspace), length, real_work.in(workspace),
                          integer_work.in(workspace));
            });
          }};
}

// For a real matrix, LAPACK gives the real and imaginary parts of a conjugate pair of vectors as two columns.
template <class T>
void unpack(std::int64_t n, const T* parts, const T* packed, std::complex<T>* values, std::complex<T>* vectors) {
  for (std::int64_t j = 0; j < n; ++j) values[j] = {parts[j], parts[n + j]};
  for (std::int64_t j = 0; vectors != nullptr && j < n; ++j) {
    const bool is_pair = values[j].imag() != 0 && j + 1 < n;
    for (std::int64_t i = j * n; i < (j + 1) * n; ++i) {
      vectors[i] = {packed[i], is_pair ? packed[i + n] : 0};
      if (is_pair) vectors[i + n] = std::conj(vectors[i]);
    }
    if (is_pair) j += 1;
  }
}

template <class T>
Routine general(int n, bool vectors) {
  using Complex = std::complex<Real<T>>;
  const auto call = [=](T* a, T* values, T* right, T* work, int length, Real<T>* real_work) {
    const auto solver = FUSIBLE_LAPACK(geev, geev);
    const char job = vectors ? 'V' : 'N';
    if constexpr (is_real<T>) {
      return solver(by_columns, 'N', job, n, a, n, real_work, real_work + n, nullptr, 1, right, n, work, length);
    } else {
      return solver(by_columns, 'N', job, n, a, n, values, nullptr, 1, right, n, work, length, real_work);
    }
  };
  const double side = n;
  const int least = narrowed(4 * side);
  T answer{};
  std::vector<Real<T>> unused(2 * std::int64_t{n});
  call(nullptr, nullptr, nullptr, &answer, -1, unused.data());
  const int length = asked_for(answer, least);
  std::int64_t bytes = 0;
  const Part<T> work(bytes, length);
  const Part<Real<T>> real_work(bytes, 2 * std::int64_t{n});
  const Part<T> packed(bytes, is_real<T> && vectors ? std::int64_t{n} * n : 0);
  return {(vectors ? 25 : 10) * side * side * side + 5000 * side, bytes,
          [=](const Addresses& x, std::byte* workspace) {
            return guarded(std::span(as<T>(x[0]), std::int64_t{n} * n), std::span(as<Complex>(x[1]), n), [&] {
              T* right = is_real<T> ? packed.in(workspace) : as<T>(x[2]);
              const int info =
                  call(as<T>(x[0]), as<T>(x[1]), right, work.in(workspace), length, real_work.in(workspace));
              if constexpr (is_real<T>) {
                if (info == 0) unpack(n, real_work.in(workspace), right, as<Complex>(x[1]), as<Complex>(x[2]));
              }
              return info;
            });
          }};
}

template <class T>
Routine singular(int m, int n, bool vectors, bool full) {
  const int k = std::min(m, n);
  const double shorter = k;
  const double longer = std::max(m, n);
  const auto call = [=](T* a, Real<T>* values, T* u, T* vh, T* work, int length, Real<T>* real_work,
                        int* integer_work) {
    const auto solver = FUSIBLE_LAPACK(gesdd, gesdd);
    const char job = !vectors ? 'N' : full ? 'A' : 'S';
    const int vh_rows = full ? n : k;
    if constexpr (is_real<T>) {
      return solver(by_columns, job, m, n, a, m, values, u, m, vh, vh_rows, work, length, integer_work);
    } else {
      return solver(by_columns, job, m, n, a, m, values, u, m, vh, vh_rows, work, length, real_work, integer_work);
    }
  };
  // A matrix whose sides differ by a factor of 2 is first reduced to a square one, so the longer counts no further.
  const double bounded = std::min(longer, 2 * shorter);
  const int least =
      narrowed((vectors ? (is_real<T> ? 4 : 1) * shorter * shorter : 0) + 10 * shorter + (full ? longer : bounded));
  const int reals =
      is_real<T> ? 0 : narrowed(shorter * (vectors ? std::max(5 * shorter + 7, 2 * bounded + 2 * shorter + 1) : 7));
  T answer{};
  call(nullptr, nullptr, nullptr, nullptr, &answer, -1, nullptr, nullptr);
  const int length = asked_for(answer, least);
  std::int64_t bytes = 0;
  const Part<T> work(bytes, length);
  const Part<Real<T>> real_work(bytes, reals);
  const Part<int> integer_work(bytes, 8 * std::int64_t{k});
  return {(vectors ? 20 : 8) * longer * shorter * (full ? longer : shorter) + 5000 * shorter, bytes,
          [=](const Addresses& x, std::byte* workspace) {
            const std::span values(as<Real<T>>(x[1]), k);
            return guarded(std::span(as<T>(x[0]), std::int64_t{m} * n), values, [&] {
              return call(as<T>(x[0]), values.data(), as<T>(x[2]), as<T>(x[3]), work.in(workspace), length,
                          real_work.in(workspace), integer_work.in(workspace));
            });
          }};
}

}  // namespace

Routine eigh_routine(DType dtype, std::int64_t n, bool vectors) {
  return for_dtype(dtype, [&]<class T>(T) { return hermitian<T>(narrowed(n), vectors); });
}

Routine eig_routine(DType dtype, std::int64_t n, bool vectors) {
  return for_dtype(dtype, [&]<class T>(T) { return general<T>(narrowed(n), vectors); });
}

Routine svd_routine(DType dtype, std::int64_t m, std::int64_t n, bool vectors, bool full) {
  return for_dtype(dtype, [&]<class T>(T) { return singular<T>(narrowed(m), narrowed(n), vectors, full); });
}

}  // namespace fusible::detail::lapack
