#include "ops/linalg/stacks.h"

#include "backend/cpu/library/blas.h"
#include "core/float_mode.h"
#include "fusible/linalg.h"
#include "ops/linalg/matrices.h"
#include "runtime/settings.h"

namespace fusible::detail {
namespace {

constexpr double flops_per_cycle = 8;
constexpr double cycles_per_call = 500;
constexpr double shared_flops = 2000;        // for less, threads mostly wait for the lock of OpenBLAS's allocator
constexpr double threaded_blas_flops = 1e7;  // for less, its threads gain less than their spinning costs ours

lapack::Addresses addresses(const Shape& batch, const Arrays& operands, Buffers at, std::int64_t item) {
  lapack::Addresses found{};
  for (std::size_t i = 0; i < operands.size(); ++i) found[i] = at[i];
  for (std::size_t axis = batch.size(); axis-- > 0; item /= batch[axis]) {
    const std::int64_t position = item % batch[axis];
    for (std::size_t i = 0; i < operands.size(); ++i) {
      const Layout& layout = Handle::layout(operands[i]);
      if (layout.shape[axis] > 1) found[i] += position * layout.strides[axis] * itemsize(operands[i].dtype());
    }
  }
  return found;
}

}  // namespace

Array in_column_order(const Array& x, DType dtype) { return writable_copy(matrix_transpose(x), dtype); }

Array from_column_order(const Array& transposes, DType dtype) {
  const Array x = matrix_transpose(transposes);
  if (x.dtype() == dtype && is_contiguous(Handle::layout(x))) return Handle::view(x, dense(x.shape()));
  return astype(x, dtype);
}

Array without_repeats(const Array& x) {
  Layout layout = Handle::layout(x);
  for (std::size_t axis = 0; axis + 2 < x.ndim(); ++axis) {
    if (layout.strides[axis] == 0 && layout.shape[axis] > 1) layout.shape[axis] = 1;
  }
  return Handle::view(x, layout);
}

lapack::Outcome run_on_stacks(const lapack::Routine& routine, const Shape& batch, const Arrays& operands) {
  const std::int64_t items = count(batch);
  const int threads = std::min(settings().threads, cpu::most_blas_threads());
  const double cycles = static_cast<double>(items) * (routine.flops / flops_per_cycle + cycles_per_call);
  const bool threads_blas = items < threads && routine.flops >= threaded_blas_flops;
  const bool shares =
      !threads_blas && items > 1 && routine.flops >= shared_flops && cycles >= cpu::parallel_threshold;
  // A workspace may be as large as a matrix, so it is not the pool's scratch, which is never freed.
  const std::int64_t each = routine.workspace_bytes;
  Arrays arrays = operands;
  arrays.push_back(uninitialized({{shares ? threads * each : each}, DType::uint8}));
  std::atomic<lapack::Outcome> worst = lapack::Outcome::done;
  const auto loop = [&](Buffers at) {
    const auto run = [&](int worker, std::int64_t begin, std::int64_t end) {
      for (std::int64_t item = begin; item < end; ++item) {
        const lapack::Outcome outcome =
            routine.run(addresses(batch, operands, at, item), at.back() + worker * each);
        if (outcome != lapack::Outcome::done) worst = outcome;
      }
    };
    const StandardFloatMode mode;
    const cpu::BlasThreads own(threads_blas ? threads : 1);
    shares ? cpu::parallel_for(items, run, threads) : run(0, 0, items);
  };
  call_library(HostLoop{cycles, std::cref(loop), threads_blas || shares ? threads : 1}, arrays);
  return worst;
}

void check_outcome(const Call& call, lapack::Outcome outcome) {
  if (outcome == lapack::Outcome::done) return;
  constexpr auto faults = std::to_array<std::string_view>(
      {"", "is singular", "is not positive definite", "holds NaN or infinity", "did not converge"});
  const Array& x = call.array(0);
  fail<linalg::LinAlgError>("{}: {} of shape {} {}", call.op.name(),
                            x.ndim() > 2 ? "a matrix in the stack" : "the matrix", describe(x.shape()),
                            faults[static_cast<std::size_t>(outcome)]);
}

void run_routine(const Call& call, const lapack::Routine& routine, const Arrays& operands) {
  check_outcome(call, run_on_stacks(routine, stacked(call.array(0)), operands));
}

Array room(const Spec& result) { return uninitialized({result.shape, working(result.dtype)}); }

Array room_in_column_order(Spec result) {
  std::swap(result.shape.back(), result.shape[result.shape.size() - 2]);
  return room(result);
}

Arrays nothing(const Specs& results) {
  return each_of(results, [&](const Spec& result) { return zeros(result.shape, result.dtype); });
}

Array identities(const Spec& spec) {
  if (count(spec.shape) == 0) return zeros(spec.shape, spec.dtype);
  return full(spec.shape, eye(spec.shape.back(), spec.shape.back()), spec.dtype);
}

}  // namespace fusible::detail
