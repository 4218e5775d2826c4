#pragma once

#include "dispatch/op.h"
#include "dispatch/placement.h"

namespace fusible::detail {

/// An array that a program holds. Its text has a grammar of its own.
struct Constant {
  static constexpr std::string_view name = "constant";
  static constexpr Nature nature{.fewest = 0, .most = 0, .gives_scalar = false};
  std::optional<Array> value = {};

  Spec infer(const Call& /*call*/) const { return value.value().spec(); }
  Array record(const Call& /*call*/) const { return as_constant(value.value()); }
};

}  // namespace fusible::detail
