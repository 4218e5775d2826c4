#pragma once

#include <filesystem>

#include "backend/cpu/isa.h"
#include "fusible/device.h"

namespace fusible::detail {

struct Settings {
  int threads;
  bool fusion;
  cpu::Isa isa;
  std::filesystem::path cache_dir;
  Device device;
  bool tf32;
};

/// The settings, first read from the environment. The engine lock guards them. Throws ValueError for a bad
/// variable.
Settings& settings();

}  // namespace fusible::detail
