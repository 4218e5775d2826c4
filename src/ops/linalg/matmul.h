#pragma once

#include "dispatch/op.h"

namespace fusible::detail {

struct Matmul {
  static constexpr std::string_view name = "matmul";
  static constexpr Nature nature{.fewest = 2, .most = 2, .broadcasts = true};

  static Spec infer(const Call& call);
  static Array record(const Call& call);
  static Array batch(const Batched& batched);

  // These are in matmul_derivatives.cpp.
  static Derivative forward(const Step& step, const Derivatives& tangents);
  static Derivative backward(const Step& step, std::size_t operand, const Derivative& cotangent);
};

}  // namespace fusible::detail
