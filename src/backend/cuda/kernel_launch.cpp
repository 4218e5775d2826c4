// Binds a kernel's arguments and queues its grids.
#include <algorithm>

#include "backend/cuda/compiler.h"
#include "backend/cuda/driver.h"
#include "backend/cuda/gpu.h"
#include "backend/cuda/launch.h"
#include "backend/cuda/source.h"

namespace fusible::detail::cuda {
namespace {

std::uint64_t word_for(const Argument& argument, const Arguments& given) {
  switch (argument.kind) {
    case Argument::Kind::buffer: return pointer_of(given.buffers[argument.id]) + argument.value;
    case Argument::Kind::scratch: return pointer_of(given.scratch) + argument.value;
    case Argument::Kind::scalar:
      return parameter_bits(argument.parameter, *given.scalars[argument.parameter.scalar]);
    default: return argument.value;
  }
}

class KernelLaunch final : public Launch {
 public:
  KernelLaunch(const Kernel& kernel, Device device) : device_(device) {
    const Grids cut = make_grids(kernel, card(device).multiprocessors);
    scratch_bytes = spill_offset_ = cut.scratch_bytes;
    for (const Grid& grid : cut.grids) {
      Source source = write_source(grid, cut.temporaries);
      std::shared_ptr<Module> module = get_module(std::exchange(source.text, {}), device);
      modules.push_back(module.get());
      if (source.has_indirect_arguments())
        scratch_bytes = std::max(scratch_bytes, spill_offset_ + 8 * std::ssize(source.arguments));
      grids_.push_back({std::move(source), std::move(module), grid.blocks, grid.shared_bytes});
    }
  }

  void run(const Arguments& given) const override {
    for (const auto& [source, module, blocks, shared_bytes] : grids_) {
      words_.clear();
      for (const Argument& argument : source.arguments) words_.push_back(word_for(argument, given));
      for (const auto [flag, address, bytes] : source.alignments) {
        if ((words_[address] & (bytes - 1)) != 0) words_[flag] = 0;
      }
      std::byte* spilled = given.scratch + spill_offset_;
      const bool is_indirect = source.has_indirect_arguments();
      if (is_indirect) upload(device_, spilled, std::as_bytes(std::span(words_)).data(), 8 * std::ssize(words_));
      module->launch(blocks, shared_bytes, is_indirect ? static_cast<void*>(&spilled) : words_.data());
    }
  }

 private:
  struct Loaded {
    Source source;
    std::shared_ptr<const Module> module;
    std::int64_t blocks;
    std::int64_t shared_bytes;
  };

  Device device_;
  std::vector<Loaded> grids_;
  std::int64_t spill_offset_ = 0;             // where arguments that are too many go in the scratch memory
  mutable std::vector<std::uint64_t> words_;  // kept for its capacity; the engine lock guards it
};

}  // namespace

std::unique_ptr<Launch> prepare(const Kernel& kernel, Device device) {
  return std::make_unique<KernelLaunch>(kernel, device);
}

void compile(std::span<const std::unique_ptr<Launch>> launches, Device device, const std::filesystem::path& cache,
             int threads) {
  std::vector<Module*> modules;
  for (const std::unique_ptr<Launch>& launch : launches)
    modules.insert(modules.end(), launch->modules.begin(), launch->modules.end());
  load_all(modules, device, cache, threads);
}

}  // namespace fusible::detail::cuda
