#pragma once

#include <string_view>

#include "backend/cpu/isa.h"
#include "kernel/body.h"

namespace fusible::detail::cpu {

/// A function that a body calls by name. Every back end gets the same bits from it.
struct Routine {
  using Function = void (*)();

  /// `lanes` holds each argument for `count` lanes, one argument after another. The results overwrite the first
  /// one or two. A vector back end passes whole vectors.
  void (*run)(const Routine* self, void* lanes, std::int64_t count) = nullptr;
  Function fast = nullptr;
  Function exact = nullptr;
};

Routine find_routine(std::string_view name, Type type, Isa isa);

}  // namespace fusible::detail::cpu
