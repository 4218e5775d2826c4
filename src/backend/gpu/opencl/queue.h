#pragma once

#include "backend/gpu/opencl/opencl.h"

namespace fusible::detail::opencl {

/// A device's context, and the one queue on which its work runs in order.
class Queue : Immovable {
 public:
  /// They are made when first needed, and never destroyed.
  static Queue& of(Device device);

  explicit Queue(const Card& card);

  /// The host stays at most a few hundred launches ahead.
  void launch(cl_kernel kernel, std::int64_t blocks);
  void wait();

  cl_context context;
  cl_command_queue commands;

 private:
  std::uint64_t launches_ = 0;
  Owned<cl_event> milestone_;
};

}  // namespace fusible::detail::opencl
