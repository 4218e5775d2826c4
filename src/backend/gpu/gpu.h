#pragma once

#include "backend/backend.h"
#include "backend/gpu/source/source.h"

// What the kinds of GPU share: a step becomes sources, which are compiled, cached and queued.
namespace fusible::detail::gpu {

/// A source's kernel, loaded on a device.
class Function : Immovable {
 public:
  virtual ~Function() = default;

  /// Queues it with these values of its arguments, which it may change. In a dialect with addresses, `room` is
  /// device memory for indirect ones.
  virtual void launch(const Source& source, std::span<std::uint64_t> words, std::byte* room) const = 0;
};

struct Compiler {
  std::string name;  ///< with all that decides its output, other than the source
  std::function<std::string(const std::string& source)> compile;
  int most_threads = 1;  ///< that may call it at once
};

class Gpu : public Backend {
 public:
  std::unique_ptr<Launch> prepare(const Work& work, Device device, const Settings& settings) final;
  void compile(const Launches& launches, Device device, const Settings& settings) final;
  std::byte* reserve(Workspace& space, const Needs& needs, Device device, const Settings& settings) final;
  bool has_float64(Device device) final { return target(device).has_float64; }

  virtual Target target(Device device) = 0;
  virtual Compiler compiler(Device device) = 0;
  /// From what its compiler made.
  virtual std::unique_ptr<Function> load(const std::string& binary, Device device) = 0;

  /// A step as a call of one of its maker's libraries, or null.
  virtual std::unique_ptr<Launch> library_call(const Work& /*work*/, Device /*device*/) { return nullptr; }

 protected:
  ~Gpu() = default;
};

}  // namespace fusible::detail::gpu
