#pragma once

#include "backend/gpu/gpu.h"

namespace fusible::detail::gpu {

/// A source, and then in its place its kernel.
struct Module {
  std::string text;
  std::unique_ptr<Function> function = nullptr;
};

/// The module for a source on a device, which is not loaded if it is new.
std::shared_ptr<Module> get_module(const std::string& text, Device device);

/// Loads those of a device's modules that are not: from the cache on disk, or else from its compiler.
void load_all(std::span<Module* const> modules, Gpu& gpu, Device device, const Settings& settings);

}  // namespace fusible::detail::gpu
