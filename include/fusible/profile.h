#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace fusible {

/// What ran between `start_profile` and `stop_profile`, on every thread. Repeats are added up.
struct Profile {
  struct Kernel {
    std::string ops;     ///< its ops, or the name of a library call
    std::string source;  ///< the "file:line" that made its result, if a language binding knows it
    std::int64_t calls = 0;
    double seconds = 0;
    std::int64_t bytes = 0;  ///< read and written
  };

  /// A place where pending work had to be computed.
  struct Evaluation {
    std::string cause;
    std::string source;
    std::int64_t calls = 0;
    double seconds = 0;  ///< planning and compiling included
  };

  std::vector<Kernel> kernels;          ///< the slowest first
  std::vector<Evaluation> evaluations;  ///< likewise
};

/// Starts to time every kernel. A GPU is then waited for after each. Throws ValueError if a profile is running.
/// `locate` gives the "file:line" of the calling thread's code, and is called with no lock of Fusible's held.
void start_profile(std::string (*locate)() = nullptr);

/// Ends the profile. Work that is still pending is not in it.
Profile stop_profile();

}  // namespace fusible
