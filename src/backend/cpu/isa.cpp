#include "backend/cpu/isa.h"

#include <algorithm>
#include <array>

#include "core/fail.h"

#ifdef __x86_64__
#include "backend/cpu/x86/generator.h"
#endif

namespace fusible::detail::cpu {
namespace {

struct Description {
  std::string_view name;
  std::string_view needs;
};

constexpr std::array<Description, 3> descriptions{
    {{"portable", ""}, {"avx2", "AVX2, FMA and F16C"}, {"avx512", "AVX-512 F, VL, BW, DQ and CD"}}};

}  // namespace

std::string_view name(Isa isa) { return descriptions[static_cast<std::size_t>(isa)].name; }

bool is_available(Isa isa) {
#ifdef __x86_64__
  if (isa != Isa::portable) return (isa == Isa::avx2 ? has_avx2() : has_avx512()) && x86::can_execute_memory();
#endif
  return isa == Isa::portable;
}

Isa default_isa() {
  return is_available(Isa::avx512) ? Isa::avx512 : is_available(Isa::avx2) ? Isa::avx2 : Isa::portable;
}

Isa parse_isa(std::string_view source, std::string_view text) {
  const auto* found = std::ranges::find(descriptions, text, &Description::name);
  if (found == descriptions.end())
    fail<ValueError>("{}: unknown back end '{}'; use 'avx512', 'avx2' or 'portable'", source, text);
  const auto isa = static_cast<Isa>(found - descriptions.begin());
  if (!is_available(isa)) {
    fail<ValueError>("{}: '{}' needs a CPU with {}, and a system that allows executable memory", source, text,
                     found->needs);
  }
  return isa;
}

}  // namespace fusible::detail::cpu
