// Where libFuzzer calls in. The build defines CHECK as one of the functions in checks.h.
#include <cstdint>

#include "checks.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer chose this name
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  fusible::fuzz::CHECK({reinterpret_cast<const char*>(data), size});
  return 0;
}
