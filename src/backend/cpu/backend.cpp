#include "backend/cpu/launch.h"
#include "backend/cpu/library/blas.h"
#include "core/block_cache.h"
#include "core/fail.h"

namespace fusible::detail {
namespace {

constexpr std::int64_t most_kept_bytes = 8 << 20;  // the workers never give their memory back

class LoopLaunch final : public Launch {
 public:
  explicit LoopLaunch(const HostLoop& loop) : loop_(loop) {
    cycles = loop.cycles;
    scratch_bytes = loop.scratch_bytes;
    blas_threads = loop.blas_threads;
    is_counted = loop.is_counted;
  }

  void run(const Arguments& arguments) const override { loop_.run(arguments.buffers); }

 private:
  const HostLoop& loop_;
};

class Cpu final : public Backend {
 public:
  std::string_view name() const override { return "cpu"; }
  Abilities abilities(int /*number*/) override { return {"this machine's processor", {}}; }
  std::vector<int> dlpack_types() const override { return {1, 3}; }  // the second is pinned for CUDA
  std::int64_t cached_bytes() override { return block_cache().cached_bytes(); }

  void copy(Device /*to_device*/, std::byte* to, Device /*from_device*/, const std::byte* from,
            std::int64_t bytes) override {
    std::memcpy(to, from, bytes);
  }

  std::unique_ptr<Launch> prepare(const Work& work, Device /*device*/, const Settings& settings) override {
    if (const auto* kernel = std::get_if<Kernel>(&work)) {
      return kernel->products.empty() ? cpu::prepare(*kernel, settings.isa, settings.threads)
                                      : cpu::prepare_with_products(*kernel, settings.isa, settings.threads);
    }
    if (const auto* product = std::get_if<MatrixProduct>(&work))
      return cpu::prepare(*product, settings.isa, settings.threads);
    if (const auto* loop = std::get_if<HostLoop>(&work)) return std::make_unique<LoopLaunch>(*loop);
    throw Refused();
  }

  std::byte* reserve(Workspace& space, const Needs& needs, Device /*device*/, const Settings& settings) override {
    const bool is_large = needs.shared_bytes > most_kept_bytes;
    if (is_large) space.memory = Buffer::allocate(needs.shared_bytes);
    std::byte* shared =
        space.workers.reserve(settings.threads, needs.scratch_bytes, is_large ? 0 : needs.shared_bytes);
    if (needs.blas_threads > 0) cpu::check_blas_memory(needs.blas_threads);
    return is_large ? space.memory.data() : shared;
  }
};

constinit Cpu instance;

}  // namespace

Backend& cpu_backend() { return instance; }

}  // namespace fusible::detail
