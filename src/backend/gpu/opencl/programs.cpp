// Compiles sources with a device's own compiler, and loads and launches their kernels.

#include <fmt/format.h>

#include <map>

#include "backend/gpu/opencl/memory.h"
#include "backend/gpu/opencl/queue.h"
#include "core/fail.h"

namespace fusible::detail::opencl {
namespace {

constexpr std::int64_t block_alignment = 256;

std::string options_for(const gpu::Target& target) {
  return fmt::format("-cl-std=CL1.2 -w{}",
                     target.rounds_quotients ? " -cl-fp32-correctly-rounded-divide-sqrt" : "");
}

void build(cl_program program, const Card& card) {
  const cl_int status =
      api().clBuildProgram(program, 1, &card.id, options_for(card.target).c_str(), nullptr, nullptr);
  if (status != CL_BUILD_PROGRAM_FAILURE) return check(status, "compiling a kernel");
  fail<DeviceError>("the compiler of {} failed:\n{}", card.model, text_from([&](auto... rest) {
                      return api().clGetProgramBuildInfo(program, card.id, CL_PROGRAM_BUILD_LOG, rest...);
                    }));
}

std::string binary_of(const std::string& source, const Card& card, cl_context context) {
  const char* text = source.c_str();
  const Owned<cl_program> program(made("compiling a kernel", [&](cl_int* status) {
    return api().clCreateProgramWithSource(context, 1, &text, nullptr, status);
  }));
  build(program.get(), card);
  std::size_t size = 0;
  check(api().clGetProgramInfo(program.get(), CL_PROGRAM_BINARY_SIZES, sizeof size, &size, nullptr),
        "compiling a kernel");
  std::string binary(size, '\0');
  char* place = binary.data();
  check(
      api().clGetProgramInfo(program.get(), CL_PROGRAM_BINARIES, sizeof place, static_cast<void*>(&place), nullptr),
      "compiling a kernel");
  return binary;
}

// The buffers for which a kernel has no parameters left, copied into one for a launch.
class Crowd {
 public:
  explicit Crowd(Queue& queue) : queue_(queue) {}

  // The offset in the whole.
  std::int64_t add(const Spot& spot, bool is_written) {
    const auto [member, is_new] = members_.try_emplace(spot.memory, Member{bytes_, spot.bytes});
    if (is_new) bytes_ += round_up(spot.bytes, block_alignment);
    member->second.is_written |= is_written;
    return member->second.start + spot.offset;
  }

  cl_mem gather() {
    whole_.reset(made("launching a kernel of very many arrays", [&](cl_int* status) {
      return api().clCreateBuffer(queue_.context, CL_MEM_READ_WRITE, bytes_, nullptr, status);
    }));
    for (const auto& [memory, member] : members_) copy(memory, 0, whole_.get(), member.start, member.bytes);
    return whole_.get();
  }

  void disperse() const {
    for (const auto& [memory, member] : members_) {
      if (member.is_written) copy(whole_.get(), member.start, memory, 0, member.bytes);
    }
  }

 private:
  struct Member {
    std::int64_t start;
    std::int64_t bytes;
    bool is_written = false;
  };

  void copy(cl_mem from, std::int64_t first, cl_mem to, std::int64_t place, std::int64_t bytes) const {
    check(api().clEnqueueCopyBuffer(queue_.commands, from, to, first, place, bytes, 0, nullptr, nullptr),
          "launching a kernel of very many arrays");
  }

  Queue& queue_;
  std::map<cl_mem, Member> members_;
  std::int64_t bytes_ = 0;
  Owned<cl_mem> whole_;
};

class Loaded final : public gpu::Function {
 public:
  Loaded(const std::string& binary, Device device) : queue_(Queue::of(device)) {
    const std::size_t size = binary.size();
    const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
    program_.reset(made("loading a kernel", [&](cl_int* status) {
      return api().clCreateProgramWithBinary(queue_.context, 1, &card(device).id, &size, &bytes, nullptr, status);
    }));
    build(program_.get(), card(device));
    kernel_.reset(made("loading a kernel", [&](cl_int* status) {
      return api().clCreateKernel(program_.get(), gpu::kernel_name, status);
    }));
  }

  void launch(const gpu::Source& source, std::span<std::uint64_t> words, std::byte* /*room*/) const override {
    constexpr std::size_t first_memory = 2;
    Crowd crowd(queue_);
    std::size_t given = 0;
    for (const auto [argument, memory, is_written] : source.offsets) {
      const Spot spot = spot_at(words[argument]);
      const bool is_in_crowd = source.is_crowded && memory + 1 == source.memories;
      words[argument] = is_in_crowd ? crowd.add(spot, is_written) : spot.offset;
      if (!is_in_crowd && memory == given) set(first_memory + given++, spot.memory);
    }
    if (source.is_crowded) set(first_memory + given, crowd.gather());
    Owned<cl_mem> indirect;
    if (source.is_indirect) {
      indirect.reset(made("launching a kernel", [&](cl_int* status) {
        return api().clCreateBuffer(queue_.context, CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, words.size_bytes(),
                                    words.data(), status);
      }));
      set(0, indirect.get());
    } else {
      set(0, words.size_bytes(), words.data());
    }
    set(1, std::max<std::int64_t>(source.shared_bytes, sizeof(cl_uint4)), nullptr);
    queue_.launch(kernel_.get(), source.blocks);
    crowd.disperse();
  }

 private:
  void set(std::size_t parameter, std::size_t bytes, const void* value) const {
    check(api().clSetKernelArg(kernel_.get(), static_cast<cl_uint>(parameter), bytes, value), "launching a kernel");
  }
  void set(std::size_t parameter, cl_mem memory) const {
    set(parameter, sizeof(cl_mem), static_cast<const void*>(&memory));
  }

  Queue& queue_;
  Owned<cl_program> program_;
  Owned<cl_kernel> kernel_;
};

}  // namespace

// One thread compiles, since not every implementation survives two.
gpu::Compiler OpenCl::compiler(Device device) {
  const Card& one = card(device);
  return {fmt::format("{}; {}; {}", one.model, one.driver, options_for(one.target)),
          [&one, context = Queue::of(device).context](const std::string& source) {
            return binary_of(source, one, context);
          }};
}

std::unique_ptr<gpu::Function> OpenCl::load(const std::string& binary, Device device) {
  return std::make_unique<Loaded>(binary, device);
}

}  // namespace fusible::detail::opencl
