#include "backend/cpu/program.h"

#include "backend/cpu/jit/generator.h"
#include "backend/cpu/math/circular.h"
#include "core/bounded_cache.h"
#include "core/counters.h"

namespace fusible::detail::cpu {
namespace {

std::unique_ptr<Program> compile(const Body& body, const std::vector<Walk>& walks, Isa isa) {
  counters().kernels_compiled += 1;
  if (std::unique_ptr<Program> generated = jit::generate(body, walks, isa)) return generated;
  return make_portable(body, walks);
}

}  // namespace

std::uint64_t identity_bits(Reduction reduction, DType format) {
  if (reduction == Reduction::sum) return 0;
  const double infinity = std::numeric_limits<double>::infinity() * (reduction == Reduction::min ? 1 : -1);
  if (format == DType::float64) return std::bit_cast<std::uint64_t>(infinity);
  if (format == DType::float32) return std::bit_cast<std::uint32_t>(static_cast<float>(infinity));
  const std::uint64_t least = std::uint64_t{1} << (8 * itemsize(format) - 1);
  return reduction == Reduction::min ? least - 1 : least;
}

std::shared_ptr<const Program> get_program(const Body& body, const std::vector<Walk>& walks, Isa isa) {
  static auto* cache = new BoundedCache<const Program>(4 << 20);  // never destroyed: it is used during exit
  std::string key = fingerprint(body);
  static_assert(std::has_unique_object_representations_v<Walk>);
  key.append(reinterpret_cast<const char*>(walks.data()), walks.size() * sizeof(Walk));
  key.push_back(static_cast<char>(isa));
  return cache->get(key, [&] { return compile(expand_circular(body), walks, isa); });
}

}  // namespace fusible::detail::cpu
