#include "backend/cpu/program.h"

#include "core/bounded_cache.h"
#include "core/counters.h"

#ifdef __x86_64__
#include "backend/cpu/x86/generator.h"
#endif

namespace fusible::detail::cpu {
namespace {

std::unique_ptr<Program> compile(const Body& body, const std::vector<bool>& repeated, [[maybe_unused]] Isa isa) {
  counters().kernels_compiled += 1;
#ifdef __x86_64__
  if (isa != Isa::portable) {
    if (std::unique_ptr<Program> generated = x86::generate(body, repeated, isa)) return generated;
  }
#endif
  return make_portable(body, repeated);
}

}  // namespace

std::shared_ptr<const Program> get_program(const Body& body, const std::vector<bool>& repeated, Isa isa) {
  static auto* cache = new BoundedCache<const Program>(4 << 20);  // never destroyed: it is used during exit
  std::string key = fingerprint(body);
  for (const bool flag : repeated) key.push_back(flag ? '1' : '0');
  key.push_back(static_cast<char>(isa));
  return cache->get(key, [&] { return compile(body, repeated, isa); });
}

}  // namespace fusible::detail::cpu
