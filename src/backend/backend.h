#pragma once

#include <atomic>
#include <filesystem>

#include "backend/cpu/isa.h"
#include "backend/cpu/threads.h"
#include "core/buffer.h"
#include "kernel/library.h"

// All that the rest of Fusible knows about a kind of device. Only a Launch on the host runs without the engine
// lock.
namespace fusible::detail {

struct Settings {
  int threads;
  bool fusion;
  cpu::Isa isa;
  std::filesystem::path cache_dir;
  Device device;
  bool tf32;
};

/// The back end has no routine for a library call, or none for one of its size.
struct Refused : std::exception {};

/// A right factor, in the order in which a product reads it. The first step that is given it fills it.
struct Packed {
  Buffer buffer;
  std::atomic<bool> is_filled = false;
};

/// A step's wish for that, which is granted if the buffer is seen not to change.
struct PackingWish {
  std::int32_t buffer;
  std::vector<std::int64_t> form;  ///< all else that decides its contents
  std::int64_t bytes;
  std::size_t number = 0;  ///< among those of its plan
};

/// What a plan's steps are given each time it runs.
struct Arguments {
  Buffers buffers;
  std::span<const Element* const> scalars;
  std::byte* shared;      ///< memory on the device for the step, of its `shared_bytes`
  std::int64_t rows = 0;  ///< on the host, if not zero, only this many of a kernel's rows are run
  bool tf32 = false;
  std::span<const std::shared_ptr<Packed>> packed = {};  ///< for each wish, or null
};

/// What must be reserved before a step runs.
struct Needs {
  std::int64_t scratch_bytes = 0;  ///< for each of the host's workers
  std::int64_t shared_bytes = 0;
  int blas_threads = 0;
};

/// A step, ready to run. It refers to what it was made from, which must outlive it. On the host a kernel or a
/// product cannot fail, threads may run it at once, and it ends early if it is abandoned; see core/interrupt.h.
class Launch : public Needs, Immovable {
 public:
  virtual ~Launch() = default;

  virtual void run(const Arguments& arguments) const = 0;

  double cycles = 0;       ///< an estimate of the host's work, on one thread
  bool is_counted = true;  ///< whether the runtime counts it as one kernel
  std::vector<PackingWish> wishes;
};

using Launches = std::vector<std::unique_ptr<Launch>>;

/// What a run has reserved.
struct Workspace {
  cpu::Workers workers;
  Buffer memory;
};

/// One device, for people.
struct Abilities {
  std::string model;
  std::vector<std::string> lacks;
};

/// A failure of a driver is a DeviceError. The defaults suit the host.
class Backend {
 public:
  /// The host's comes first.
  static std::span<Backend* const> all();
  static Backend& of(Device device) { return *all()[device.backend_]; }
  static int number(Device device) { return device.number_; }

  /// One of its devices. Throws ValueError, which says what is missing, unless it can be used.
  Device device(int number);

  /// Whether a device other than the host has been named.
  static inline constinit bool has_other_devices = false;
  /// Likewise, one with no float64.
  static inline constinit bool has_narrow_devices = false;

  // ---- devices

  virtual std::string_view name() const = 0;
  virtual int count() { return 1; }
  /// Why a device cannot be used, or nothing if it can.
  virtual std::string what_is_missing(int /*number*/) { return ""; }
  /// Of a device that can be used.
  virtual Abilities abilities(int number) = 0;
  virtual bool has_float64(Device /*device*/) { return true; }
  /// DLPack's numbers for memory that it can use, with that of its own first.
  virtual std::vector<int> dlpack_types() const = 0;

  // ---- memory and copies

  /// Null for the host's.
  virtual DeviceMemory* memory(Device /*device*/) { return nullptr; }
  /// The memory that it keeps and no array uses.
  virtual std::int64_t cached_bytes() = 0;
  /// The device that some of its memory is on, if it can tell. Throws ValueError if the memory is not its own.
  virtual std::optional<int> holder_of(const void* /*address*/) { return 0; }

  /// How DLPack names an address: as a handle, and so many bytes into that. What is queued may be waited for.
  virtual std::pair<void*, std::int64_t> handle_of(Device /*device*/, void* address) { return {address, 0}; }
  /// The address of such a handle, or null if it is not this device's.
  virtual void* address_of(Device /*device*/, void* handle) { return handle; }

  /// One side may be the host's memory, with which it is done when it returns.
  virtual void copy(Device to_device, std::byte* to, Device from_device, const std::byte* from,
                    std::int64_t bytes) = 0;

  // ---- steps

  /// This or running it throws Refused.
  virtual std::unique_ptr<Launch> prepare(const Work& work, Device device, const Settings& settings) = 0;
  /// Comes after all of a plan's steps are prepared.
  virtual void compile(const Launches& /*launches*/, Device /*device*/, const Settings& /*settings*/) {}
  /// Comes after every other allocation of a run, and gives `Arguments::shared`. Throws MemoryError.
  virtual std::byte* reserve(Workspace& space, const Needs& needs, Device device, const Settings& settings) = 0;

  // ---- waiting

  /// Waits for what is queued on each of its devices.
  virtual void wait() {}
  /// Makes later work on another library's stream wait for what is queued, or the reverse. The host does not wait.
  virtual void order_before(Device /*device*/, void* /*stream*/) {}
  virtual void order_after(Device /*device*/, void* /*stream*/) {}

 protected:
  ~Backend() = default;
};

/// Whether the host can touch a device's memory.
inline bool is_host(Device device) { return device == Device(); }

/// The deleter of an owner of a device's memory that only Fusible's own work uses, and which can therefore go at
/// once.
struct OwnMemory {
  void operator()(void* /*memory*/) { owner = nullptr; }

  std::shared_ptr<void> owner;
};

/// Folders in which the libraries of a device's maker may be installed as packages.
std::vector<std::filesystem::path>& package_folders();

Backend& cpu_backend();
Backend& cuda_backend();
Backend& opencl_backend();

}  // namespace fusible::detail
