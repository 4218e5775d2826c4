// Turns a step into sources, binds their arguments and queues them.

#include "backend/gpu/library/sources.h"
#include "backend/gpu/modules.h"
#include "core/counters.h"

namespace fusible::detail::gpu {
namespace {

std::uint64_t word_for(const Argument& argument, const Arguments& given) {
  switch (argument.kind) {
    case Argument::Kind::buffer: return std::bit_cast<std::uint64_t>(given.buffers[argument.id]) + argument.value;
    case Argument::Kind::scratch: return std::bit_cast<std::uint64_t>(given.shared) + argument.value;
    case Argument::Kind::scalar:
      return parameter_bits(argument.parameter, *given.scalars[argument.parameter.scalar]);
    default: return argument.value;
  }
}

class SourceLaunch final : public Launch {
 public:
  SourceLaunch(Sources sources, Device device, const Dialect& dialect)
      : sources_(std::move(sources.list)), room_(sources.scratch_bytes) {
    is_counted = false;
    shared_bytes = room_;
    for (Source& source : sources_) {
      modules.push_back(get_module(std::exchange(source.text, {}), device));
      if (source.is_indirect && dialect.has_addresses)
        shared_bytes = std::max(shared_bytes, room_ + 8 * std::ssize(source.arguments));
    }
  }

  void run(const Arguments& given) const override {
    for (std::size_t i = 0; i < sources_.size(); ++i) {
      words_.clear();
      for (const Argument& argument : sources_[i].arguments) words_.push_back(word_for(argument, given));
      for (const auto [flag, address, bytes] : sources_[i].alignments) {
        if ((words_[address] & (bytes - 1)) != 0) words_[flag] = 0;
      }
      modules[i]->function->launch(sources_[i], words_, given.shared + room_);
      counters().kernels_launched += 1;
    }
  }

  std::vector<std::shared_ptr<Module>> modules;

 private:
  std::vector<Source> sources_;
  std::int64_t room_;                         // where indirect arguments go in the scratch memory
  mutable std::vector<std::uint64_t> words_;  // kept for its capacity; the engine lock guards it
};

}  // namespace

std::unique_ptr<Launch> Gpu::prepare(const Work& work, Device device, const Settings& /*settings*/) {
  if (std::unique_ptr<Launch> call = library_call(work, device)) return call;
  const Target own = target(device);
  const auto sources_of = [&](const auto& job) -> Sources {
    if constexpr (requires { write_sources(job, own); }) return write_sources(job, own);
    throw Refused();
  };
  return std::make_unique<SourceLaunch>(std::visit(sources_of, work), device, *own.dialect);
}

void Gpu::compile(const Launches& launches, Device device, const Settings& settings) {
  std::vector<Module*> modules;
  for (const std::unique_ptr<Launch>& launch : launches) {
    if (const auto* own = dynamic_cast<const SourceLaunch*>(launch.get())) {
      for (const std::shared_ptr<Module>& module : own->modules) modules.push_back(module.get());
    }
  }
  load_all(modules, *this, device, settings);
}

std::byte* Gpu::reserve(Workspace& space, const Needs& needs, Device device, const Settings& /*settings*/) {
  if (needs.shared_bytes > 0) space.memory = Buffer::allocate(needs.shared_bytes, memory(device));
  return space.memory.data();
}

}  // namespace fusible::detail::gpu
