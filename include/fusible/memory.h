#pragma once

#include <memory>

#include "fusible/array.h"

namespace fusible {

/// Elements in memory, as they pass between Fusible and other code.
struct Memory {
  void* data = nullptr;  ///< element (0, 0, ...), aligned for the dtype
  DType dtype = DType::float64;
  Shape shape = {};
  Dims strides = {};  ///< in elements
  bool writable = true;
  std::shared_ptr<void> owner = nullptr;  ///< keeps `data` alive
  Device device = {};  ///< on a GPU, the values must be ready for work on its legacy default stream

  /// Says whether only `owner` can still reach the memory. A borrowed array is then an ordinary one, and fuses.
  /// Any thread may call it, and it must not call Fusible.
  bool (*is_abandoned)(const void* owner) = nullptr;
};

/// A new array with the values that `memory` has now.
Array copy_from(const Memory& memory);

/// An array over `memory`, with no copy. Ops that read it behave as if they ran at once, and writes land at once.
Array borrow(const Memory& memory);

/// Computes `x` and exposes its elements in host memory. Until `owner` is dropped, `x` behaves as a borrowed array
/// does. An array on a GPU gives a read-only copy.
Memory share(const Array& x);

/// As `share`, but the elements stay on the array's device. On a GPU, later work on the legacy default stream sees
/// them, and so does later work on `stream`, a CUstream or cudaStream_t. An address on an OpenCL device means
/// something only to `borrow` and `copy_from`.
Memory share_on_device(const Array& x, void* stream = nullptr);

}  // namespace fusible
