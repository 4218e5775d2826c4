#include "backend/cpu/library/blas.h"

#include <cblas.h>
#include <sys/mman.h>

#include <algorithm>
#include <charconv>
#include <limits>
#include <mutex>
#include <thread>

#include "core/block_cache.h"
#include "core/fail.h"
#include "core/memory_limits.h"

namespace fusible::detail::cpu {
namespace {

constexpr std::int64_t largest_int = std::numeric_limits<int>::max();

// A matrix as row-major BLAS takes it.
struct Stored {
  CBLAS_TRANSPOSE transpose;
  int leading;
};

Stored stored(const Matrix& m) {
  if ((m.columns == 1 || m.column_stride == 1) && (m.rows == 1 || m.row_stride >= m.columns)) {
    return {CblasNoTrans, static_cast<int>(m.rows == 1 ? m.columns : m.row_stride)};
  }
  return {CblasTrans, static_cast<int>(m.columns == 1 ? m.rows : m.column_stride)};
}

Matrix transposed(const Matrix& m) { return {m.address, m.columns, m.rows, m.column_stride, m.row_stride}; }

int column_step(const Matrix& column) { return column.rows == 1 ? 1 : static_cast<int>(column.row_stride); }

bool has_far_rows(const Matrix& m) { return m.rows > 1 && m.row_stride > largest_int; }
bool has_far_columns(const Matrix& m) { return has_far_rows(transposed(m)); }

template <class T>
Matrix row_of(const Matrix& m, std::int64_t row) {
  return {m.address + row * m.row_stride * std::int64_t{sizeof(T)}, 1, m.columns, m.row_stride, m.column_stride};
}

template <class T>
Matrix column_of(const Matrix& m, std::int64_t column) {
  return transposed(row_of<T>(transposed(m), column));
}

// c = a @ b + kept * c, where `kept` is zero or `one`. Real routines take these by value, and complex ones by
// address. An axis whose stride does not fit an int is taken a step at a time.
template <class T, class Factor, class Gemm, class Gemv>
void multiply(Gemm gemm, Gemv gemv, Factor one, Factor kept, const Matrix& a, const Matrix& b, const Matrix& c) {
  if (has_far_rows(a) || has_far_rows(c)) {
    for (std::int64_t i = 0; i < c.rows; ++i)
      multiply<T>(gemm, gemv, one, kept, row_of<T>(a, i), b, row_of<T>(c, i));
    return;
  }
  if (has_far_columns(b)) {
    for (std::int64_t j = 0; j < c.columns; ++j)
      multiply<T>(gemm, gemv, one, kept, a, column_of<T>(b, j), column_of<T>(c, j));
    return;
  }
  if (has_far_columns(a) || has_far_rows(b)) {
    for (std::int64_t p = 0; p < a.columns; ++p)
      multiply<T>(gemm, gemv, one, p == 0 ? kept : one, column_of<T>(a, p), row_of<T>(b, p), c);
    return;
  }
  if (c.rows == 1 && c.columns > 1)
    return multiply<T>(gemm, gemv, one, kept, transposed(b), transposed(a), transposed(c));
  const Stored left = stored(a);
  const auto m = static_cast<int>(a.rows);
  const auto k = static_cast<int>(a.columns);
  if (c.columns == 1) {
    // Some versions of gemv scale the old result by zero, which would keep a NaN.
    for (std::int64_t row = 0; row < m && kept != one; ++row) pointer_to<T>(c.address)[row * c.row_stride] = T();
    const bool plain = left.transpose == CblasNoTrans;
    gemv(CblasRowMajor, left.transpose, plain ? m : k, plain ? k : m, one, pointer_to<T>(a.address), left.leading,
         pointer_to<T>(b.address), column_step(b), kept, pointer_to<T>(c.address), column_step(c));
    return;
  }
  const Stored right = stored(b);
  gemm(CblasRowMajor, left.transpose, right.transpose, m, static_cast<int>(b.columns), k, one,
       pointer_to<T>(a.address), left.leading, pointer_to<T>(b.address), right.leading, kept,
       pointer_to<T>(c.address), static_cast<int>(c.row_stride));
}

template <class T, class Gemm, class Gemv>
void multiply_complex(Gemm gemm, Gemv gemv, const Matrix& a, const Matrix& b, const Matrix& c) {
  const T one = 1;
  const T zero = 0;
  multiply<T>(gemm, gemv, &one, &zero, a, b, c);
}

// OpenBLAS's BUFFER_SIZE, which is set when it is built, and room for its small allocations.
#ifdef FUSIBLE_SCIPY_OPENBLAS
constexpr std::size_t work_buffer_bytes = 33 << 20;
#else
constexpr std::size_t work_buffer_bytes = 129 << 20;
#endif

bool can_map(std::size_t bytes) {
  void* room = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return room != MAP_FAILED && munmap(room, bytes) == 0;
}

constinit std::mutex callers_mutex;
constinit std::atomic<int> callers = 0;
constinit int threads_before = 1;  // the setting that the first of them found

void check_room(int buffers) {
  const std::size_t bytes = buffers * work_buffer_bytes;
  if (bytes == 0 || can_map(bytes)) return;
  block_cache().clear();
  if (!can_map(bytes)) fail<MemoryError>("cannot allocate {} bytes of work space for BLAS", bytes);
}

}  // namespace

// OpenBLAS keeps a buffer once it has mapped it. One call claims the first, but the others cannot be counted.
void check_blas_memory(int threads) {
  static bool has_buffer = false;
  if (!has_buffer) {
    check_room(1);
    const double factor = 0;
    double product = 0;
    FUSIBLE_BLAS(cblas_dsyrk)(CblasRowMajor, CblasLower, CblasNoTrans, 1, 1, 1, &factor, 1, 0, &product, 1);
    has_buffer = true;
  }
  threads += callers;
  if (threads > 1 && address_space_left()) check_room(std::min(threads, most_blas_threads()) - 1);
}

int most_blas_threads() {
  static const int most = [] {
    constexpr std::string_view label = "MAX_THREADS=";
    const std::string_view text = blas_description();
    int threads = 32;  // a build without threads names no number, and has 50 buffers
    if (const std::size_t at = text.find(label); at != std::string_view::npos)
      std::from_chars(text.data() + at + label.size(), text.data() + text.size(), threads);
    return std::max(threads, 1);
  }();
  return most;
}

void multiply_matrices(DType dtype, const Matrix& a, const Matrix& b, const Matrix& c) {
  if (c.rows == 1 && c.columns == 1 && a.column_stride == 1 && b.row_stride == 1)
    return dot(dtype, a.columns, a.address, 1, b.address, 1, c.address);
  switch (dtype) {
    case DType::float32:
      return multiply<float>(FUSIBLE_BLAS(cblas_sgemm), FUSIBLE_BLAS(cblas_sgemv), 1.0F, 0.0F, a, b, c);
    case DType::float64:
      return multiply<double>(FUSIBLE_BLAS(cblas_dgemm), FUSIBLE_BLAS(cblas_dgemv), 1.0, 0.0, a, b, c);
    case DType::complex64:
      return multiply_complex<std::complex<float>>(FUSIBLE_BLAS(cblas_cgemm), FUSIBLE_BLAS(cblas_cgemv), a, b, c);
    default:
      return multiply_complex<std::complex<double>>(FUSIBLE_BLAS(cblas_zgemm), FUSIBLE_BLAS(cblas_zgemv), a, b, c);
  }
}

void multiply_by_transpose(DType dtype, const Matrix& a, const Matrix& c) {
  if (has_far_rows(a) || has_far_columns(a) || has_far_rows(c))
    return multiply_matrices(dtype, a, transposed(a), c);
  const auto call = [&]<class T>(T one, auto syrk) {
    const Stored factor = stored(a);
    syrk(CblasRowMajor, CblasLower, factor.transpose, static_cast<int>(a.rows), static_cast<int>(a.columns), one,
         pointer_to<T>(a.address), factor.leading, T(), pointer_to<T>(c.address), static_cast<int>(c.row_stride));
  };
  dtype == DType::float32 ? call(1.0F, FUSIBLE_BLAS(cblas_ssyrk)) : call(1.0, FUSIBLE_BLAS(cblas_dsyrk));
}

bool fits_dot(DType dtype, std::int64_t count, std::int64_t step) {
  return std::abs(step) <= largest_int / (count * (is_complex(dtype) ? 2 : 1));
}

void dot(DType dtype, std::int64_t count, Address x, std::int64_t x_step, Address y, std::int64_t y_step,
         Address result) {
  // BLAS takes the lowest address, whichever way a vector runs.
  const auto call = [&]<class T>(T /*part*/, auto routine, auto... rest) {
    const auto lowest = [&](Address first, std::int64_t step) {
      return pointer_to<T>(first + std::min<std::int64_t>(step, 0) * (count - 1) * itemsize(dtype));
    };
    return routine(static_cast<int>(count), lowest(x, x_step), static_cast<int>(x_step), lowest(y, y_step),
                   static_cast<int>(y_step), rest...);
  };
  switch (dtype) {
    case DType::float32: *pointer_to<float>(result) = call(0.0F, FUSIBLE_BLAS(cblas_sdot)); break;
    case DType::float64: *pointer_to<double>(result) = call(0.0, FUSIBLE_BLAS(cblas_ddot)); break;
    case DType::complex64: call(0.0F, FUSIBLE_BLAS(cblas_cdotu_sub), pointer_to(result)); break;
    default: call(0.0, FUSIBLE_BLAS(cblas_zdotu_sub), pointer_to(result));
  }
}

const char* blas_description() { return FUSIBLE_BLAS(openblas_get_config)(); }

// A count above one is set even if it is the same, since that also restarts OpenBLAS's threads after a fork.
BlasThreads::BlasThreads(int threads) {
  std::unique_lock lock(callers_mutex);
  for (; callers >= std::max(most_blas_threads(), 2); lock.lock()) {
    lock.unlock();
    std::this_thread::sleep_for(std::chrono::microseconds(100));
  }
  const int now = FUSIBLE_BLAS(openblas_get_num_threads)();
  if (callers++ == 0) threads_before = now;
  if (callers > 1) threads = 1;
  if (threads > 1 || now > 1) FUSIBLE_BLAS(openblas_set_num_threads)(threads);
}

BlasThreads::~BlasThreads() {
  const std::lock_guard lock(callers_mutex);
  if (--callers == 0 && FUSIBLE_BLAS(openblas_get_num_threads)() != threads_before)
    FUSIBLE_BLAS(openblas_set_num_threads)(threads_before);
}

}  // namespace fusible::detail::cpu
