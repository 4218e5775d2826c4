#pragma once

#include <memory>

#include "backend/gpu/cuda/api.h"
#include "fusible/detail/immovable.h"
#include "fusible/device.h"

namespace fusible::detail::cuda {

/// A source's one kernel, for a GPU.
class Module : Immovable {
 public:
  Module(std::string source, Device device) : source_(std::move(source)), device_(device) {}
  ~Module();

  bool is_loaded() const { return module_ != nullptr; }

  /// It is kept only until the module is loaded.
  const std::string& source() const { return source_; }

  void load(const std::string& cubin);

  /// Queues it, with one argument. It must be loaded, and the GPU's context must be current.
  void launch(std::int64_t blocks, std::int64_t shared_bytes, void* argument) const;

 private:
  std::string source_;
  Device device_;
  Opaque module_ = nullptr;
  Opaque function_ = nullptr;
};

/// The module for a source, which is not loaded if it is new.
std::shared_ptr<Module> get_module(const std::string& source, Device device);

/// Loads those of a GPU's modules that are not: from the folder `cache`, or else from NVRTC on up to so many
/// threads.
void load_all(std::span<Module* const> modules, Device device, const std::filesystem::path& cache, int threads);

}  // namespace fusible::detail::cuda
