#pragma once

#include <memory>

#include "fusible/array.h"

namespace fusible {

/// Elements in host memory, as they pass between Fusible and other code.
struct Memory {
  void* data = nullptr;  ///< element (0, 0, ...), aligned for the dtype
  DType dtype = DType::float64;
  Shape shape = {};
  Dims strides = {};  ///< in elements
  bool writable = true;
  std::shared_ptr<void> owner = nullptr;  ///< keeps `data` alive
};

/// A new array with the values that `memory` has now.
Array copy_from(const Memory& memory);

/// An array over `memory`, with no copy. Ops that read it behave as if they ran at once, and writes land at once.
Array borrow(const Memory& memory);

/// Computes `x` and exposes its elements. Until `owner` is dropped, `x` behaves as a borrowed array does.
Memory share(const Array& x);

}  // namespace fusible
