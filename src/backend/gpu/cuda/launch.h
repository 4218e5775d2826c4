#pragma once

#include "backend/backend.h"

namespace fusible::detail::cuda {

/// A library call that is only queued, and counts its own launches.
class Queued : public Launch {
 public:
  explicit Queued(Device device) : device(device) { is_counted = false; }

  void run(const Arguments& arguments) const final;

  /// The GPU's context is current.
  virtual void queue(const Arguments& arguments) const = 0;

  Device device;
};

std::unique_ptr<Launch> prepare(const MatrixProduct& product, Device device);

/// These queue a library call, and may throw Refused.
void queue(const RowTransforms& job, Buffers buffers, Device device);
void queue(const Factoring& job, Buffers buffers, Device device);

}  // namespace fusible::detail::cuda
