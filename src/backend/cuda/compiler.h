#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "backend/cuda/api.h"
#include "fusible/device.h"

namespace fusible::detail::cuda {

/// A source's one kernel, loaded on a GPU.
class Module {
 public:
  Module(const std::string& cubin, Device device);
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;
  ~Module();

  /// Queues it, with one argument. The GPU's context must be current.
  void launch(std::int64_t blocks, std::int64_t shared_bytes, void* argument) const;

 private:
  Device device_;
  Opaque module_ = nullptr;
  Opaque function_ = nullptr;
};

/// The module for a source: from memory, from the folder `cache`, or else from NVRTC.
std::shared_ptr<const Module> get_module(const std::string& source, Device device,
                                         const std::filesystem::path& cache);

}  // namespace fusible::detail::cuda
