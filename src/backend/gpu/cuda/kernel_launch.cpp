// Binds a kernel's arguments and queues its grids.

#include "backend/gpu/cuda/compiler.h"
#include "backend/gpu/cuda/driver.h"
#include "backend/gpu/cuda/gpu.h"
#include "backend/gpu/cuda/launch.h"
#include "backend/gpu/source/source.h"

namespace fusible::detail::cuda {
namespace {

using namespace gpu;

std::uint64_t word_for(const Argument& argument, const Arguments& given) {
  switch (argument.kind) {
    case Argument::Kind::buffer: return pointer_of(given.buffers[argument.id]) + argument.value;
    case Argument::Kind::scratch: return pointer_of(given.shared) + argument.value;
    case Argument::Kind::scalar:
      return parameter_bits(argument.parameter, *given.scalars[argument.parameter.scalar]);
    default: return argument.value;
  }
}

class KernelLaunch final : public Queued {
 public:
  KernelLaunch(const Kernel& kernel, Device device) : Queued(device) {
    const Grids cut = make_grids(kernel, card(device).multiprocessors);
    shared_bytes = spill_offset_ = cut.scratch_bytes;
    for (const Grid& grid : cut.grids) {
      Source source = write_source(grid, cut.temporaries);
      std::shared_ptr<Module> module = get_module(std::exchange(source.text, {}), device);
      modules.push_back(module.get());
      if (source.has_indirect_arguments())
        shared_bytes = std::max(shared_bytes, spill_offset_ + 8 * std::ssize(source.arguments));
      grids_.push_back({std::move(source), std::move(module), grid.blocks, grid.shared_bytes});
    }
  }

  void queue(const Arguments& given) const override {
    for (const auto& [source, module, blocks, block_bytes] : grids_) {
      words_.clear();
      for (const Argument& argument : source.arguments) words_.push_back(word_for(argument, given));
      for (const auto [flag, address, bytes] : source.alignments) {
        if ((words_[address] & (bytes - 1)) != 0) words_[flag] = 0;
      }
      std::byte* spilled = given.shared + spill_offset_;
      const bool is_indirect = source.has_indirect_arguments();
      if (is_indirect)
        cuda_backend().copy(device, spilled, Device(), std::as_bytes(std::span(words_)).data(),
                            8 * std::ssize(words_));
      module->launch(blocks, block_bytes, is_indirect ? static_cast<void*>(&spilled) : words_.data());
    }
  }

 private:
  struct Loaded {
    Source source;
    std::shared_ptr<const Module> module;
    std::int64_t blocks;
    std::int64_t shared_bytes;
  };

  std::vector<Loaded> grids_;
  std::int64_t spill_offset_ = 0;             // where arguments that are too many go in the scratch memory
  mutable std::vector<std::uint64_t> words_;  // kept for its capacity; the engine lock guards it
};

}  // namespace

std::unique_ptr<Launch> prepare(const Kernel& kernel, Device device) {
  return std::make_unique<KernelLaunch>(kernel, device);
}

}  // namespace fusible::detail::cuda
