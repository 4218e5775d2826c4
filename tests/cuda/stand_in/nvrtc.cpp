// Has the real NVRTC compile each source for sm_80 and sm_90, and then gives the source in place of the CUBIN.
// Compiling takes most of a run's time, and STAND_IN_SKIP_NVRTC leaves it out.
#include <dlfcn.h>
#include <nvrtc.h>

#include <cstdlib>
#include <cstring>
#include <span>

#include "stand_in.h"

struct _nvrtcProgram {  // NOLINT(bugprone-reserved-identifier): NVIDIA's header names it
  std::string source;
  std::string log = {};
  std::string image = {};
};

namespace {

template <class Function>
Function* real(Function* /*own*/, const char* name) {
  static void* const builtins = dlopen(STAND_IN_NVRTC_BUILTINS, RTLD_NOW | RTLD_LOCAL);
  static void* const library = dlopen(STAND_IN_NVRTC, RTLD_NOW | RTLD_LOCAL);
  stand_in::require(builtins != nullptr && library != nullptr, "the real NVRTC must load");
  return reinterpret_cast<Function*>(dlsym(library, name));
}

#define REAL(function) real(function, #function)

nvrtcResult compile(_nvrtcProgram& program, std::span<const char* const> options) {
  nvrtcProgram inner = nullptr;
  REAL(nvrtcCreateProgram)(&inner, program.source.c_str(), "fusible.cu", 0, nullptr, nullptr);
  const nvrtcResult result = REAL(nvrtcCompileProgram)(inner, static_cast<int>(options.size()), options.data());
  std::size_t size = 0;
  REAL(nvrtcGetProgramLogSize)(inner, &size);
  program.log.resize(size);
  REAL(nvrtcGetProgramLog)(inner, program.log.data());
  REAL(nvrtcGetCUBINSize)(inner, &size);
  stand_in::require(result != NVRTC_SUCCESS || size > 0, "NVRTC must make machine code");
  REAL(nvrtcDestroyProgram)(&inner);
  return result;
}

nvrtcResult give(const std::string& text, std::size_t* size, char* bytes) {
  if (size != nullptr) *size = text.size() + 1;
  if (bytes != nullptr) std::memcpy(bytes, text.c_str(), text.size() + 1);
  return NVRTC_SUCCESS;
}

}  // namespace

nvrtcResult nvrtcVersion(int* major, int* minor) { return REAL(nvrtcVersion)(major, minor); }
const char* nvrtcGetErrorString(nvrtcResult result) { return REAL(nvrtcGetErrorString)(result); }
nvrtcResult nvrtcGetNumSupportedArchs(int* num_archs) { return REAL(nvrtcGetNumSupportedArchs)(num_archs); }
nvrtcResult nvrtcGetSupportedArchs(int* supported_archs) { return REAL(nvrtcGetSupportedArchs)(supported_archs); }
nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram prog, size_t* log_size_ret) {
  return give(prog->log, log_size_ret, nullptr);
}
nvrtcResult nvrtcGetProgramLog(nvrtcProgram prog, char* log) { return give(prog->log, nullptr, log); }
nvrtcResult nvrtcGetCUBINSize(nvrtcProgram prog, size_t* cubin_size_ret) {
  return give(prog->image, cubin_size_ret, nullptr);
}
nvrtcResult nvrtcGetCUBIN(nvrtcProgram prog, char* cubin) { return give(prog->image, nullptr, cubin); }

nvrtcResult nvrtcCreateProgram(nvrtcProgram* prog, const char* src, const char* /*name*/, int num_headers,
                               const char* const* /*headers*/, const char* const* /*includeNames*/) {
  stand_in::require(num_headers == 0 && std::strstr(src, "#include") == nullptr, "a source includes no header");
  *prog = new _nvrtcProgram{src};
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram* prog) {
  delete *prog;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram prog, int num_options, const char* const* options) {
  std::vector<const char*> all(options, options + num_options);
  all.push_back("--no-cache");  // its cache is in the driver, which it would take the stand-in for
  const std::string wanted = all.at(0);
  stand_in::require(wanted.starts_with("--gpu-architecture=sm_"), "the architecture is the first option");
  for (const char* architecture : {"--gpu-architecture=sm_80", "--gpu-architecture=sm_90"}) {
    if (std::getenv("STAND_IN_SKIP_NVRTC") != nullptr) break;
    all[0] = architecture;
    if (const nvrtcResult result = compile(*prog, all); result != NVRTC_SUCCESS) return result;
  }
  prog->image = "// " + wanted.substr(wanted.find('=') + 1) + "\n" + prog->source;
  return NVRTC_SUCCESS;
}
