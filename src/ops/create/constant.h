#pragma once

#include "dispatch/op.h"
#include "dispatch/placement.h"

namespace fusible::detail {

/// An array that a program holds. Its text has a grammar of its own.
struct Constant {
  static constexpr std::string_view name = "constant";
  static constexpr Nature nature{.fewest = 0, .most = 0, .gives_scalar = false};
  std::optional<Array> value = {};
  mutable std::optional<Array> floating = {};  // it is a copy, so it is made once; the engine lock guards it

  Spec infer(const Call& /*call*/) const { return value.value().spec(); }

  // One from the CPU floats, so that the program runs where its arguments are.
  Array record(const Call& /*call*/) const {
    if (!should_float(value.value())) return value.value();
    if (!floating) floating = with_home(value.value(), std::nullopt);
    return floating.value();
  }
};

}  // namespace fusible::detail
