// cuSOLVER. Each routine is queued once for each matrix.

#include "backend/gpu/cuda/driver.h"
#include "backend/gpu/cuda/gpu.h"
#include "backend/gpu/cuda/launch.h"
#include "core/counters.h"
#include "core/fail.h"
#include "core/lock.h"

namespace fusible::detail::cuda {
namespace {

struct Matrices : Factoring::Stack {
  template <class T = void>
  T* at(std::int64_t item) const {
    return reinterpret_cast<T*>(data + item * rows * columns * itemsize(dtype));
  }

  std::byte* data;
};

struct Solvers {
  void lu(const Matrices& a, const Matrices& pivots) const;
  void lu_solve(const Matrices& factors, const Matrices& pivots, const Matrices& b, bool transposed) const;
  void cholesky(const Matrices& a) const;
  void eigh(const Matrices& a, const Matrices& values, bool vectors) const;
  void svd(const Matrices& a, const Matrices& values, const Matrices& u, const Matrices& vh, bool vectors) const;
  void reflect(const Matrices& a, const Matrices& scales) const;
  void expand(const Matrices& q, const Matrices& scales) const;

  Device device;
  std::int64_t count;
  int* faults;
};

void check_solver(Status status) {
  if (status == solver_out_of_memory) fail<MemoryError>("cuSOLVER ran out of memory");
  if (status != 0) fail<DeviceError>("cuSOLVER failed with status {}", status);
}

// The arguments are right, so a routine can refuse only their size.
void check_routine(Status status) {
  if (status == solver_invalid_value || status == solver_not_supported || status == solver_out_of_memory)
    throw Refused();
  check_solver(status);
}

// Measuring only does arithmetic on the sizes, and which status says that it overflowed varies with the routine.
void check_measure(Status status) {
  if (status != 0) throw Refused();
}

Buffer workspace(std::int64_t bytes, Device device) {
  if (bytes < 0 || bytes == std::numeric_limits<std::int64_t>::max()) throw Refused();
  try {
    return Buffer::allocate(bytes + 1, cuda_backend().memory(device));
  } catch (const MemoryError&) {
    throw Refused();
  }
}

struct Handles {
  Opaque solver = nullptr;
  Opaque options = nullptr;
};

// A new handle queues its work on the default stream. The GPU's context must be current.
Handles handles_for(Device device) {
  static auto* all = new std::map<int, Handles>;  // never destroyed: it is used during exit
  Handles& handles = (*all)[Backend::number(device)];
  EngineLock::release_host();
  if (handles.options == nullptr) {
    const Solver& api = api_for<Solver>(device);
    Handles made;
    check_solver(api.create(&made.solver));
    check_solver(api.create_options(&made.options));
    handles = made;
  }
  return handles;
}

// Most routines end with a workspace on the GPU, one on the host and a fault. A twin of each gives the two sizes.
template <class Measure, class Run>
void with_workspaces(const Solvers& job, Measure measure, Run run) {
  const Handles handles = handles_for(job.device);
  std::size_t on_gpu = 0;
  std::size_t on_host = 0;
  check_measure(measure(handles.solver, handles.options, &on_gpu, &on_host));
  const Buffer gpu_space = workspace(static_cast<std::int64_t>(on_gpu), job.device);
  std::vector<std::byte> host_space(on_host);
  for (std::int64_t i = 0; i < job.count; ++i) {
    const Status status = run(i, handles.solver, handles.options, gpu_space.data(), on_gpu, host_space.data(),
                              on_host, job.faults + i);
    if (on_host > 0) cuda_backend().wait();  // the queued work may still use the host's workspace
    check_routine(status);
  }
  counters().kernels_launched += job.count;
}

template <class T>
void expand_as(const Solvers& job, const Solver::Expansion<T>& routine, const Matrices& q, const Matrices& scales) {
  Opaque handle = handles_for(job.device).solver;
  const auto m = static_cast<int>(q.rows);
  const auto n = static_cast<int>(q.columns);
  const auto k = static_cast<int>(scales.rows);
  int length = 0;
  check_measure(routine.room(handle, m, n, k, q.at<T>(0), m, scales.at<T>(0), &length));
  const Buffer space = workspace(length * itemsize(q.dtype), job.device);
  for (std::int64_t i = 0; i < job.count; ++i) {
    check_routine(routine.run(handle, m, n, k, q.at<T>(i), m, scales.at<T>(i), reinterpret_cast<T*>(space.data()),
                              length, job.faults + i));
  }
  counters().kernels_launched += job.count;
}

void Solvers::lu(const Matrices& a, const Matrices& pivots) const {
  const int type = data_type(a.dtype);
  const std::int64_t n = a.rows;
  with_workspaces(
      *this,
      [&](Opaque handle, Opaque options, auto... room) {
        return api_for<Solver>(device).lu_room(handle, options, n, n, type, a.data, n, type, room...);
      },
      [&](std::int64_t i, Opaque handle, Opaque options, auto... rest) {
        return api_for<Solver>(device).lu(handle, options, n, n, type, a.at(i), n, pivots.at<std::int64_t>(i), type,
                                          rest...);
      });
}

void Solvers::lu_solve(const Matrices& factors, const Matrices& pivots, const Matrices& b, bool transposed) const {
  const Handles handles = handles_for(device);
  const int type = data_type(b.dtype);
  for (std::int64_t i = 0; i < count; ++i) {
    check_routine(api_for<Solver>(device).lu_solve(
        handles.solver, handles.options, transposed ? blas_transposed : blas_as_is, b.rows, b.columns, type,
        factors.at(i), b.rows, pivots.at<std::int64_t>(i), type, b.at(i), b.rows, faults + i));
  }
  counters().kernels_launched += count;
}

void Solvers::cholesky(const Matrices& a) const {
  const int type = data_type(a.dtype);
  const std::int64_t n = a.rows;
  with_workspaces(
      *this,
      [&](Opaque handle, Opaque options, auto... room) {
        return api_for<Solver>(device).cholesky_room(handle, options, lower_triangle, n, type, a.data, n, type,
                                                     room...);
      },
      [&](std::int64_t i, Opaque handle, Opaque options, auto... rest) {
        return api_for<Solver>(device).cholesky(handle, options, lower_triangle, n, type, a.at(i), n, type,
                                                rest...);
      });
}

void Solvers::eigh(const Matrices& a, const Matrices& values, bool vectors) const {
  const int type = data_type(a.dtype);
  const int real = data_type(values.dtype);
  const int mode = vectors ? 1 : 0;
  const std::int64_t n = a.rows;
  with_workspaces(
      *this,
      [&](Opaque handle, Opaque options, auto... room) {
        return api_for<Solver>(device).eigh_room(handle, options, mode, lower_triangle, n, type, a.data, n, real,
                                                 values.data, type, room...);
      },
      [&](std::int64_t i, Opaque handle, Opaque options, auto... rest) {
        return api_for<Solver>(device).eigh(handle, options, mode, lower_triangle, n, type, a.at(i), n, real,
                                            values.at(i), type, rest...);
      });
}

void Solvers::svd(const Matrices& a, const Matrices& values, const Matrices& u, const Matrices& vh,
                  bool vectors) const {
  const int type = data_type(a.dtype);
  const int real = data_type(values.dtype);
  const signed char job = !vectors ? 'N' : u.columns == a.rows ? 'A' : 'S';
  const std::int64_t m = a.rows;
  const std::int64_t n = a.columns;
  with_workspaces(
      *this,
      [&](Opaque handle, Opaque options, auto... room) {
        return api_for<Solver>(device).svd_room(handle, options, job, job, m, n, type, a.data, m, real, values.data,
                                                type, u.data, m, type, vh.data, n, type, room...);
      },
      [&](std::int64_t i, Opaque handle, Opaque options, auto... rest) {
        return api_for<Solver>(device).svd(handle, options, job, job, m, n, type, a.at(i), m, real, values.at(i),
                                           type, u.at(i), m, type, vh.at(i), n, type, rest...);
      });
}

void Solvers::reflect(const Matrices& a, const Matrices& scales) const {
  const int type = data_type(a.dtype);
  const std::int64_t m = a.rows;
  const std::int64_t n = a.columns;
  with_workspaces(
      *this,
      [&](Opaque handle, Opaque options, auto... room) {
        return api_for<Solver>(device).reflect_room(handle, options, m, n, type, a.data, m, type, scales.data, type,
                                                    room...);
      },
      [&](std::int64_t i, Opaque handle, Opaque options, auto... rest) {
        return api_for<Solver>(device).reflect(handle, options, m, n, type, a.at(i), m, type, scales.at(i), type,
                                               rest...);
      });
}

void Solvers::expand(const Matrices& q, const Matrices& scales) const {
  if (q.dtype == DType::float32) return expand_as(*this, api_for<Solver>(device).expand_float32, q, scales);
  if (q.dtype == DType::float64) return expand_as(*this, api_for<Solver>(device).expand_float64, q, scales);
  expand_as(*this,
            q.dtype == DType::complex64 ? api_for<Solver>(device).expand_complex64
                                        : api_for<Solver>(device).expand_complex128,
            q, scales);
}

}  // namespace

void queue(const Factoring& job, Buffers buffers, Device device) {
  const Solvers solvers{device, job.count, buffers.as<int>(job.stacks.size())};
  const auto at = [&](std::size_t i) { return Matrices{job.stacks[i], buffers[i]}; };
  switch (job.routine) {
    case Factoring::Routine::lu: return solvers.lu(at(0), at(1));
    case Factoring::Routine::lu_solve: return solvers.lu_solve(at(0), at(1), at(2), job.option);
    case Factoring::Routine::cholesky: return solvers.cholesky(at(0));
    case Factoring::Routine::eigh: return solvers.eigh(at(0), at(1), job.option);
    case Factoring::Routine::svd: return solvers.svd(at(0), at(1), at(2), at(3), job.option);
    case Factoring::Routine::reflect: return solvers.reflect(at(0), at(1));
    case Factoring::Routine::expand: return solvers.expand(at(0), at(1));
  }
}

}  // namespace fusible::detail::cuda
