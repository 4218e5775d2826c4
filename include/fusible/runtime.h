#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>

#include "fusible/array.h"

namespace fusible {

/// Computes these arrays together and stores them. No result depends on calling it.
void eval(std::span<const Array> arrays);
inline void eval(std::initializer_list<Array> arrays) { eval(std::span(arrays)); }
inline void eval(const Array& array) { eval(std::span(&array, 1)); }

/// Waits for every device. On the CPU, that is for the evaluations that other threads have started.
void synchronize();

/// The plan that `eval` would run, as text: the kernels, their ops and the bytes that they read and write.
/// `ir` adds each kernel's primitives. Nothing is computed. The text is for people, and its form may change.
std::string explain(std::span<const Array> arrays, bool ir = false);
inline std::string explain(const Array& array, bool ir = false) { return explain(std::span(&array, 1), ir); }

/// Running totals since the process began, and the memory that is held now.
struct Stats {
  std::int64_t kernels_launched = 0;  ///< generated kernels and library calls
  std::int64_t kernels_compiled = 0;
  double compile_seconds = 0;  ///< time spent planning and generating code
  std::int64_t plans_made = 0;
  std::int64_t allocations = 0;  ///< array buffers handed out, from the cache or not
  std::int64_t bytes_allocated = 0;
  std::int64_t host_to_device_copies = 0;
  std::int64_t device_to_host_copies = 0;
  std::int64_t synchronizations = 0;  ///< waits for a GPU's results
  std::int64_t host_fallbacks = 0;    ///< ops on a GPU's arrays that were computed on the CPU
  std::int64_t live_bytes = 0;
  std::int64_t cached_bytes = 0;
};

/// The counters as they stand.
Stats stats();

/// How many threads run a kernel. The default is FUSIBLE_NUM_THREADS, or else the CPUs that the process may use,
/// or its container's quota if that is less.
int get_num_threads();
void set_num_threads(int count);

/// Whether ops are fused. The default is on, unless FUSIBLE_FUSION is 0.
bool get_fusion();
void set_fusion(bool enabled);

/// The CPU back end: "portable", "avx2", "avx512" or "neon". The default is FUSIBLE_CPU, or else the fastest that
/// can run here.
std::string get_cpu_backend();
void set_cpu_backend(std::string_view name);

/// Whether a GPU's float32 and complex64 matrix products may round their operands to TF32, which has 10 bits of
/// fraction. It is read when a product is computed. The default is off, unless FUSIBLE_TF32 is 1.
bool get_tf32();
void set_tf32(bool allowed);

/// The folder for kernels that are cached on disk: FUSIBLE_CACHE_DIR, or else `fusible` in the user's cache
/// folder. The CPU back ends compile faster than they could read a file, so they write nothing there.
std::filesystem::path get_cache_dir();
void set_cache_dir(const std::filesystem::path& folder);

/// The version, the CPU's features, the settings, BLAS and the GPUs, as lines for people.
std::string system_info();

/// How to let go of an interpreter's lock while Fusible waits or runs a long kernel.
struct HostLock {
  void* (*release)() = nullptr;  ///< returns the state that `reacquire` needs
  void (*reacquire)(void* state) = nullptr;
};

/// For language bindings. Call it once, before any other thread uses Fusible.
void set_host_lock(HostLock lock);

/// For language bindings: folders in which NVIDIA's wheels may be installed. Call it before a GPU is named.
void set_package_folders(std::vector<std::filesystem::path> folders);

}  // namespace fusible
