#include "backend/cpu/jit/generator.h"

#include <sys/mman.h>

#include <algorithm>

#include "backend/cpu/jit/machine.h"
#include "backend/cpu/narrow.h"
#include "kernel/verifier.h"

namespace fusible::detail::cpu::jit {
namespace {

// Pages that hold code. They are writable while it is copied in and executable afterwards, never both.
class CodePages : Immovable {
 public:
  explicit CodePages(std::span<const std::uint8_t> code)
      : size_(code.size()),
        pages_(mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) {
    if (pages_ == MAP_FAILED) return;
    std::memcpy(pages_, code.data(), size_);
    // On AArch64, instructions are fetched through a cache of their own, which does not see stores.
    __builtin___clear_cache(static_cast<char*>(pages_), static_cast<char*>(pages_) + size_);
    executable_ = mprotect(pages_, size_, PROT_READ | PROT_EXEC) == 0;
  }
  ~CodePages() {
    if (pages_ != MAP_FAILED) munmap(pages_, size_);
  }

  bool executable() const { return executable_; }
  Address address() const { return address_of(pages_); }

  // Clearing the caches reaches every core, but another one may have fetched ahead from earlier code at this
  // address.
  void prepare_to_run() const {
#ifdef __aarch64__
    if (writer_ != __builtin_thread_pointer()) asm volatile("isb" ::: "memory");
#endif
  }

 private:
  std::size_t size_;
  void* pages_;
  bool executable_ = false;
  [[maybe_unused]] const void* writer_ = __builtin_thread_pointer();
};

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
