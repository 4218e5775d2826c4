#include "runtime/settings.h"

#include <sched.h>

#include <charconv>
#include <cstdlib>
#include <thread>

#include "backend/cpu/program.h"
#include "core/fail.h"
#include "core/lock.h"
#include "fusible/runtime.h"

namespace fusible {

using namespace detail;

namespace {

constexpr int most_threads = 1024;

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

int parse_threads(std::string_view source, std::string_view text) {
  int count = 0;
  const char* end = std::from_chars(text.data(), text.data() + text.size(), count).ptr;
  if (end != text.data() + text.size() || count < 1 || count > most_threads) {
    fail<ValueError>("{}: '{}' is not a whole number from 1 to {}", source, text, most_threads);
  }
  return count;
}

int usable_cpus() {
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
#endif
  return std::clamp(static_cast<int>(std::thread::hardware_concurrency()), 1, most_threads);
}

cpu::Isa parse_isa(std::string_view source, std::string_view name) {
  if (name == "portable") return cpu::Isa::portable;
  if (name == "avx512")
    fail<ValueError>("{}: this version has no avx512 back end; use 'avx2' or 'portable'", source);
  if (name != "avx2") fail<ValueError>("{}: unknown back end '{}'; use 'avx2' or 'portable'", source, name);
  if (!cpu::is_available(cpu::Isa::avx2)) {
    fail<ValueError>("{}: 'avx2' needs a CPU with AVX2, FMA and F16C, and a system that allows executable memory",
                     source);
  }
  return cpu::Isa::avx2;
}

std::filesystem::path default_cache_dir() {
  if (const auto own = variable("FUSIBLE_CACHE_DIR"); !own.empty()) return own;
  if (const auto xdg = variable("XDG_CACHE_HOME"); !xdg.empty()) return std::filesystem::path(xdg) / "fusible";
  return std::filesystem::path(variable("HOME")) / ".cache" / "fusible";
}

Settings from_environment() {
  const std::string_view threads = variable("FUSIBLE_NUM_THREADS");
  const std::string_view fusion = variable("FUSIBLE_FUSION");
  const std::string_view isa = variable("FUSIBLE_CPU");
  if (!fusion.empty() && fusion != "0" && fusion != "1")
    fail<ValueError>("FUSIBLE_FUSION: '{}' is not 0 or 1", fusion);
  const cpu::Isa best = cpu::is_available(cpu::Isa::avx2) ? cpu::Isa::avx2 : cpu::Isa::portable;
  return {threads.empty() ? usable_cpus() : parse_threads("FUSIBLE_NUM_THREADS", threads), fusion != "0",
          isa.empty() ? best : parse_isa("FUSIBLE_CPU", isa), default_cache_dir()};
}

}  // namespace

Settings& detail::settings() {
  static auto* current = new Settings(from_environment());  // never destroyed: it is used during exit
  return *current;
}

int get_num_threads() {
  const EngineLock lock;
  return settings().threads;
}

void set_num_threads(int count) {
  const EngineLock lock;
  settings().threads = parse_threads("set_num_threads", std::to_string(count));
}

bool get_fusion() {
  const EngineLock lock;
  return settings().fusion;
}

void set_fusion(bool enabled) {
  const EngineLock lock;
  settings().fusion = enabled;
}

std::string get_cpu_backend() {
  const EngineLock lock;
  return settings().isa == cpu::Isa::avx2 ? "avx2" : "portable";
}

void set_cpu_backend(std::string_view name) {
  const EngineLock lock;
  settings().isa = parse_isa("set_cpu_backend", name);
}

std::filesystem::path get_cache_dir() {
  const EngineLock lock;
  return settings().cache_dir;
}

void set_cache_dir(const std::filesystem::path& folder) {
  const EngineLock lock;
  settings().cache_dir = folder;
}

}  // namespace fusible
