// A stand-in for NVIDIA's driver and libraries, and a wrapper of the real NVRTC, so that the CUDA back end can be
// tested with no GPU. It is built against NVIDIA's headers. What a GPU would not allow ends the process.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "thread.h"

namespace stand_in {

void require(bool holds, const char* rule);

/// The GPU whose context is current on this thread. There must be one.
int current_gpu();

/// Lets the host touch some of the current GPU's blocks while it lives. All other device memory faults.
class Access {
 public:
  Access() = default;
  Access(const Access&) = delete;
  Access& operator=(const Access&) = delete;
  ~Access();

  /// Opens the block that holds this address, and gives the bytes from there to its end, or 0 if there is none.
  std::size_t open(std::uint64_t address);

 private:
  std::vector<std::uint64_t> blocks_;
};

struct Kernel {
  std::string library;  ///< the file of its code
  int gpu;
  bool waits;  ///< whether its threads ever wait for one another
  bool has_indirect_argument;
};

/// Compiles CUDA C++ for the host, with traps for undefined behaviour.
Kernel load(const std::string& source, int gpu);

/// The kernel's code, which stays mapped until the next call.
const Entry& open(const Kernel& kernel);

void run(const Kernel& kernel, unsigned blocks, unsigned threads, unsigned shared_bytes, const void* argument);

}  // namespace stand_in
