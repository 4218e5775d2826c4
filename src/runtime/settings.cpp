#include "runtime/settings.h"

#include <charconv>

#include "core/fail.h"
#include "core/lock.h"
#include "fusible/runtime.h"
#include "runtime/usable_cpus.h"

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

bool parse_flag(const char* name, bool otherwise) {
  const std::string_view text = variable(name);
  if (!text.empty() && text != "0" && text != "1") fail<ValueError>("{}: '{}' is not 0 or 1", name, text);
  return text.empty() ? otherwise : text == "1";
}

Device device_from_environment() {
  const std::string_view name = variable("FUSIBLE_DEVICE");
  try {
    return name.empty() ? Device() : Device(name);
  } catch (const ValueError& error) {
    fail<ValueError>("FUSIBLE_DEVICE: {}", error.what());
  }
}

std::filesystem::path default_cache_dir() {
  if (const auto own = variable("FUSIBLE_CACHE_DIR"); !own.empty()) return own;
  if (const auto xdg = variable("XDG_CACHE_HOME"); !xdg.empty()) return std::filesystem::path(xdg) / "fusible";
  return std::filesystem::path(variable("HOME")) / ".cache" / "fusible";
}

// Dask and joblib set OpenMP's variable in their workers, so that libraries do not oversubscribe the cores. It is
// not ours, so a value that is not a count is no error.
int default_threads() {
  const std::string_view shared = variable("OMP_NUM_THREADS");
  int limit = 0;
  std::from_chars(shared.data(), shared.data() + shared.size(), limit);
  return std::min({usable_cpus(), most_threads, limit > 0 ? limit : most_threads});
}

Settings from_environment() {
  const std::string_view threads = variable("FUSIBLE_NUM_THREADS");
  const std::string_view isa = variable("FUSIBLE_CPU");
  return {threads.empty() ? default_threads() : parse_threads("FUSIBLE_NUM_THREADS", threads),
          parse_flag("FUSIBLE_FUSION", true),
          isa.empty() ? cpu::default_isa() : cpu::parse_isa("FUSIBLE_CPU", isa),
          default_cache_dir(),
          device_from_environment(),
          parse_flag("FUSIBLE_TF32", false)};
}

// The settings, with the lock held until the end of the statement.
struct Locked : EngineLock {
  Settings* operator->() const { return &settings(); }
};

}  // namespace

Settings& detail::settings() {
  static auto* current = new Settings(from_environment());  // never destroyed: it is used during exit
  return *current;
}

int get_num_threads() { return Locked()->threads; }
void set_num_threads(int count) { Locked()->threads = parse_threads("set_num_threads", std::to_string(count)); }

bool get_fusion() { return Locked()->fusion; }
void set_fusion(bool enabled) { Locked()->fusion = enabled; }

std::string get_cpu_backend() { return std::string(cpu::name(Locked()->isa)); }
void set_cpu_backend(std::string_view name) { Locked()->isa = cpu::parse_isa("set_cpu_backend", name); }

Device get_default_device() { return Locked()->device; }
void set_default_device(const Device& device) { Locked()->device = device; }

bool get_tf32() { return Locked()->tf32; }
void set_tf32(bool allowed) { Locked()->tf32 = allowed; }

std::filesystem::path get_cache_dir() { return Locked()->cache_dir; }
void set_cache_dir(const std::filesystem::path& folder) { Locked()->cache_dir = folder; }

}  // namespace fusible
