#include "backend/cpu/jit/generator.h"

#include <algorithm>

#include "backend/cpu/jit/machine.h"
#include "backend/cpu/jit/pages.h"
#include "backend/cpu/narrow.h"
#include "kernel/verifier.h"

namespace fusible::detail::cpu::jit {
namespace {

class GeneratedProgram final : public Program {
 public:
  GeneratedProgram(const Assembly& assembly, std::vector<Routine> routines)
      : pages_(assembly.bytes),
        entry_(reinterpret_cast<void (*)(const Tile*)>(pages_.address() + assembly.entry)),
        routines_(std::move(routines)) {}

  bool executable() const { return pages_.executable(); }
  void run(const Tile& tile) const override {
    pages_.prepare_to_run();
    entry_(&tile);
  }

 private:
  CodePages pages_;
  void (*entry_)(const Tile*);
  std::vector<Routine> routines_;  // the code holds their addresses, which moving the vector does not change
};

}  // namespace

#if !defined(__x86_64__) && !defined(__aarch64__)
const Target* target_for(Isa /*isa*/) { return nullptr; }
#endif

std::unique_ptr<Program> generate(const Body& body, const std::vector<Walk>& walks, Isa isa) {
  const Target* target = target_for(isa);
  if (target == nullptr) return nullptr;
  const int bytes = std::ranges::count(walks, 0, &Walk::spacing) == std::ssize(walks) ? lane_bytes(body) : 4;
  const Body legal = bytes < 4 ? narrowed(body, bytes) : legalize(body, *target);
  verify(legal);
  MachineCode code = select_instructions(legal, walks, *target, bytes);
  const Assembly assembly = target->assemble(code, *target);
  auto program = std::make_unique<GeneratedProgram>(assembly, std::move(code.routines));
  return program->executable() ? std::move(program) : nullptr;
}

bool can_execute_memory() {
  static const bool allowed = CodePages(std::array<std::uint8_t, 1>{}).executable();
  return allowed;
}

}  // namespace fusible::detail::cpu::jit
