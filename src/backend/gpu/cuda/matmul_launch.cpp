// Matrix products through cuBLAS.

#include "backend/gpu/cuda/driver.h"
#include "backend/gpu/cuda/gpu.h"
#include "backend/gpu/cuda/launch.h"
#include "core/counters.h"
#include "core/fail.h"
#include "core/lock.h"

namespace fusible::detail::cuda {
namespace {

constexpr std::int64_t largest_extent = std::numeric_limits<int>::max();

void check_blas(const Blas& blas, Status status) {
  if (status == blas_out_of_memory) fail<MemoryError>("matmul: cuBLAS ran out of memory");
  if (status != 0) fail<DeviceError>("matmul: cuBLAS failed: {}", blas.error_text(status));
}

// A new handle queues its work on the default stream.
Opaque handle_for(Device device) {
  static auto* handles = new std::map<int, Opaque>;  // never destroyed: it is used during exit
  Opaque& handle = (*handles)[Backend::number(device)];
  if (handle == nullptr) {
    const Current current(device);
    EngineLock::release_host();
    Opaque made = nullptr;
    const Blas& blas = api_for<Blas>(device);
    check_blas(blas, blas.create(&made));
    handle = made;
  }
  return handle;
}

// cuBLAS counts by columns, so to it a C-ordered matrix is its own transpose, and it is asked for C' = B' A'.
struct Matrix {
  Matrix(std::int64_t rows, std::int64_t columns, std::int64_t row_stride, std::int64_t column_stride) {
    const bool by_rows = (columns == 1 || column_stride == 1) && (rows == 1 || row_stride >= columns);
    operation = by_rows ? blas_as_is : blas_transposed;
    leading =
        static_cast<int>(by_rows ? (rows == 1 ? columns : row_stride) : (columns == 1 ? rows : column_stride));
  }

  int operation;
  int leading;
};

class ProductLaunch final : public Queued {
 public:
  ProductLaunch(const MatrixProduct& product, Device device)
      : Queued(device), product_(product), blas_(api_for<Blas>(device)), handle_(handle_for(device)) {
    const Layout& left = product.left.layout;
    const Layout& right = product.right.layout;
    const std::size_t rank = left.shape.size();
    rows_ = left.shape[rank - 2];
    inner_ = left.shape.back();
    columns_ = right.shape.back();
    row_stride_ = left.strides[rank - 2];
    if (std::max({rows_, inner_, columns_}) > largest_extent)
      fail<DeviceError>("matmul: cuBLAS takes matrices of at most {} rows and columns", largest_extent);
    for (std::size_t axis = 0; axis + 2 < rank; ++axis)
      add_axis({left.shape[axis], left.strides[axis], right.strides[axis]});
    join_rows();
    // One call takes the longest axis that runs forward, and the host loops over the others.
    std::int64_t step = rows_ * columns_;
    for (auto axis = loops_.rbegin(); axis != loops_.rend(); step *= (axis++)->extent) axis->result = step;
    const auto reach = [](const Axis& axis) {
      return axis.left >= 0 && axis.right >= 0 && axis.extent <= largest_extent ? axis.extent : 0;
    };
    if (const auto best = std::ranges::max_element(loops_, {}, reach); best != loops_.end() && reach(*best) > 0) {
      batch_ = *best;
      loops_.erase(best);
    }
  }

  void queue(const Arguments& arguments) const override {
    std::int64_t calls = 1;
    for (const Axis& axis : loops_) calls *= axis.extent;
    for (std::int64_t call = 0; call < calls; ++call) {
      Axis at{0, product_.left.layout.offset, product_.right.layout.offset};
      std::int64_t rest = call;
      for (const Axis& axis : loops_) {
        const std::int64_t i = rest % axis.extent;
        at = {0, at.left + i * axis.left, at.right + i * axis.right, at.result + i * axis.result};
        rest /= axis.extent;
      }
      multiply(arguments, at);
    }
    counters().kernels_launched += calls;
  }

 private:
  // An axis of the batch, with its stride in each array.
  struct Axis {
    std::int64_t extent = 1;
    std::int64_t left = 0;
    std::int64_t right = 0;
    std::int64_t result = 0;
  };

  void add_axis(const Axis& axis) {
    if (axis.extent == 1) return;
    if (!loops_.empty() && loops_.back().left == axis.left * axis.extent &&
        loops_.back().right == axis.right * axis.extent) {
      loops_.back() = {loops_.back().extent * axis.extent, axis.left, axis.right};
    } else {
      loops_.push_back(axis);
    }
  }

  // A stack of C-ordered matrices times one matrix is one tall product.
  void join_rows() {
    if (loops_.empty() || (inner_ > 1 && product_.left.layout.strides.back() != 1)) return;
    const Axis last = loops_.back();
    const std::int64_t stride = rows_ == 1 ? last.left : row_stride_;
    if (last.right != 0 || last.left != stride * rows_ || stride < inner_ ||
        std::max(stride, rows_ * last.extent) > largest_extent)
      return;
    rows_ *= last.extent;
    row_stride_ = stride;
    loops_.pop_back();
  }

  void multiply(const Arguments& arguments, const Axis& at) const {
    const DType dtype = product_.dtype;
    const std::int64_t size = itemsize(dtype);
    const Dims& right_strides = product_.right.layout.strides;
    const Matrix a(rows_, inner_, row_stride_, product_.left.layout.strides.back());
    const Matrix b(inner_, columns_, right_strides[right_strides.size() - 2], right_strides.back());
    const std::byte* left = arguments.buffers[product_.left.buffer] + at.left * size;
    const std::byte* right = arguments.buffers[product_.right.buffer] + at.right * size;
    std::byte* result = arguments.buffers[product_.result] + at.result * size;

    // A real number is read from the first half of a complex one.
    alignas(16) static constexpr std::complex<float> narrow_one = 1;
    alignas(16) static constexpr std::complex<double> wide_one = 1;
    alignas(16) static constexpr std::complex<double> zero = 0;
    const bool wide = component(dtype) == DType::float64;
    const void* one = wide ? static_cast<const void*>(&wide_one) : &narrow_one;
    const int type = data_type(dtype);
    const int compute = wide ? compute_64 : arguments.tf32 ? compute_tf32 : compute_32;
    const auto m = static_cast<int>(columns_);
    const auto n = static_cast<int>(rows_);
    const auto k = static_cast<int>(inner_);
    check_blas(blas_,
               batch_.extent == 1
                   ? blas_.multiply(handle_, b.operation, a.operation, m, n, k, one, right, type, b.leading, left,
                                    type, a.leading, &zero, result, type, m, compute, blas_default_algorithm)
                   : blas_.multiply_batch(handle_, b.operation, a.operation, m, n, k, one, right, type, b.leading,
                                          batch_.right, left, type, a.leading, batch_.left, &zero, result, type, m,
                                          batch_.result, static_cast<int>(batch_.extent), compute,
                                          blas_default_algorithm));
  }

  const MatrixProduct& product_;
  const Blas& blas_;
  Opaque handle_;
  std::int64_t rows_;
  std::int64_t inner_;
  std::int64_t columns_;
  std::int64_t row_stride_;  // of the left factor
  std::vector<Axis> loops_;
  Axis batch_;
};

}  // namespace

std::unique_ptr<Launch> prepare(const MatrixProduct& product, Device device) {
  return std::make_unique<ProductLaunch>(product, device);
}

}  // namespace fusible::detail::cuda
