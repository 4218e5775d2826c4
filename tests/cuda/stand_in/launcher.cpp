// Runs a kernel's source on the host. Each thread of a block is a fiber that runs until it must wait, so a missing
// barrier always shows. Blocks go backwards, and take their threads in alternate directions.
#undef _FORTIFY_SOURCE  // its longjmp refuses to change stacks

#include <dlfcn.h>
#include <ucontext.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csetjmp>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <span>
#include <sstream>
#include <utility>

#include "stand_in.h"

namespace stand_in {
namespace {

constexpr unsigned warp = 32;
constexpr unsigned most_threads = 1024;
constexpr std::size_t stack_bytes = 256 << 10;
constexpr unsigned char poison = 0xff;

enum class State : std::uint8_t { ready, at_barrier, at_shuffle, done };

struct Fiber {
  std::jmp_buf place;
  bool is_started = false;
  State state = State::done;
  unsigned long long word = 0;
  unsigned apart = 0;
};

std::array<Fiber, most_threads> fibers;
std::jmp_buf scheduler;
Fiber* running = nullptr;
const Entry* running_entry = nullptr;
const void* running_argument = nullptr;

// swapcontext makes a system call each time, so it only starts a fiber.
void wait_as(State state) {
  running->state = state;
  if (_setjmp(running->place) == 0) _longjmp(scheduler, 1);
}

void resume(Fiber& fiber) {
  running = &fiber;
  if (_setjmp(scheduler) != 0) return;
  if (fiber.is_started) _longjmp(fiber.place, 1);
  fiber.is_started = true;
  ucontext_t start;
  getcontext(&start);
  start.uc_stack = {std::malloc(stack_bytes), 0, stack_bytes};
  makecontext(
      &start,
      [] {
        for (;; wait_as(State::done)) running_entry->run(running_argument);
      },
      0);
  setcontext(&start);
}

unsigned long long shuffle_down(unsigned mask, unsigned long long word, unsigned apart) {
  require(mask == ~0U, "only whole warps shuffle here");
  running->word = word;
  running->apart = apart;
  wait_as(State::at_shuffle);
  return running->word;
}

bool all_are(std::span<const Fiber> group, State state) {
  return std::ranges::all_of(group, [&](const Fiber& fiber) { return fiber.state == state; });
}

// Lets go of each warp that is all at a shuffle, or else of the block.
void release(std::span<Fiber> block) {
  bool has_shuffled = false;
  for (std::size_t first = 0; first < block.size(); first += warp) {
    const std::span<Fiber> lanes = block.subspan(first, warp);
    if (!all_are(lanes, State::at_shuffle)) continue;
    has_shuffled = true;
    for (unsigned lane = 0; lane < warp; ++lane) {
      if (lane + lanes[lane].apart < warp) lanes[lane].word = lanes[lane + lanes[lane].apart].word;
      lanes[lane].state = State::ready;
    }
  }
  if (has_shuffled) return;
  require(all_are(block, State::at_barrier), "every thread must reach a barrier or a shuffle");
  for (Fiber& fiber : block) fiber.state = State::ready;
}

void run_block(const Kernel& kernel, std::span<Fiber> block, bool backwards) {
  for (Fiber& fiber : block) fiber.state = State::ready;
  while (true) {
    for (unsigned i = 0; i < block.size(); ++i) {
      const unsigned thread = running_entry->view->thread.x = backwards ? block.size() - 1 - i : i;
      if (!kernel.waits) running_entry->run(running_argument);
      if (kernel.waits && block[thread].state == State::ready) resume(block[thread]);
    }
    if (!kernel.waits || all_are(block, State::done)) return;
    release(block);
  }
}

// asm("cvt.a.b %0, %1;" : "=f"(x) : "h"(y)) becomes x = cvt_a_b(y).
std::string without_ptx(std::string source) {
  for (std::size_t at = source.find("asm(\""); at != std::string::npos; at = source.find("asm(\"")) {
    std::string name = source.substr(at + 5, source.find(' ', at) - at - 5);
    std::ranges::replace(name, '.', '_');
    const std::size_t result = source.find('(', at + 5);
    const std::size_t operand = source.find('(', result + 1);
    const auto group = [&](std::size_t open) { return source.substr(open, source.find(')', open) + 1 - open); };
    source.replace(at, source.find("))", operand) + 2 - at, group(result) + " = " + name + group(operand));
  }
  return source;
}

}  // namespace

Kernel load(const std::string& source, int gpu) {
  const std::string stem = STAND_IN_BUILD "/kernel-" + std::to_string(std::hash<std::string>()(source));
  const std::string library = stem + ".so";
  if (!std::filesystem::exists(library)) {
    const std::string own = stem + "-" + std::to_string(getpid());
    std::ofstream(own + ".cpp") << "#include \"device.h\"\n"
                                << without_ptx(source)
                                << "extern \"C\" Entry entry() { return entry_of(fused); }\n";
    std::ostringstream command;
    command << STAND_IN_COMPILER
        " -std=c++20 -pipe -w -shared -fPIC -ffp-contract=off -fno-gnu-unique -fno-threadsafe-statics "
        "-fno-exceptions -Wl,-Bsymbolic"
            << " -fsanitize=alignment,bounds,shift,signed-integer-overflow -fsanitize-undefined-trap-on-error"
            << " -nostdlib -I'" STAND_IN_SOURCE "' '" << own << ".cpp' -lgcc -o '" << own << ".so'";
    require(std::system(command.str().c_str()) == 0, "a kernel must compile for the host");
    std::filesystem::rename(own + ".cpp", stem + ".cpp");
    std::filesystem::rename(own + ".so", library);
  }
  const std::string body = source.substr(source.find("__global__"));
  const bool waits = body.find("BARRIER") != std::string::npos || body.find("across_") != std::string::npos;
  return {library, gpu, waits, body.find("Arguments*") != std::string::npos};
}

// Each library takes several of the 65,530 mappings that a process may have, and the whole suite loads more
// kernels than fit.
const Entry& open(const Kernel& kernel) {
  constexpr std::size_t most_open = 2000;
  static auto& opened = *new std::map<std::string, std::pair<void*, Entry>>;
  if (const auto found = opened.find(kernel.library); found != opened.end()) return found->second.second;
  if (opened.size() == most_open) {
    for (const auto& [file, library] : std::exchange(opened, {})) dlclose(library.first);
  }
  void* handle = dlopen(kernel.library.c_str(), RTLD_NOW | RTLD_LOCAL);
  require(handle != nullptr, dlerror());
  const Entry entry = reinterpret_cast<Entry (*)()>(dlsym(handle, "entry"))();
  entry.view->barrier = [] { wait_as(State::at_barrier); };
  entry.view->shuffle_down = shuffle_down;
  return opened.try_emplace(kernel.library, handle, entry).first->second.second;
}

void run(const Kernel& kernel, unsigned blocks, unsigned threads, unsigned shared_bytes, const void* argument) {
  require(threads % warp == 0 && threads <= most_threads, "a block is whole warps, and at most 1024 threads");
  const Entry& entry = open(kernel);
  running_entry = &entry;
  running_argument = argument;
  const std::span<unsigned char> shared(entry.shared, most_shared_bytes);
  std::ranges::fill(shared, poison);
  for (unsigned block = blocks; block-- > 0;) {
    entry.view->block.x = block;
    std::ranges::fill(shared.first(shared_bytes), poison);
    run_block(kernel, std::span(fibers).first(threads), block % 2 == 1);
  }
  require(std::ranges::count(shared.subspan(shared_bytes), poison) == most_shared_bytes - shared_bytes,
          "a block must keep to the shared memory that it asked for");
}

}  // namespace stand_in
