#include "backend/cpu/isa.h"

#include <algorithm>

#include "backend/cpu/jit/generator.h"
#include "core/fail.h"

namespace fusible::detail::cpu {
namespace {

struct Description {
  std::string_view name;
  std::string_view needs;
  bool (*is_present)();
};

constexpr std::array<Description, 4> descriptions{{{"portable", "", nullptr},
                                                   {"avx2", "AVX2, FMA, F16C and BMI2", has_avx2},
                                                   {"avx512", "AVX-512 F, VL, BW, DQ and CD", has_avx512},
                                                   {"neon", "AArch64's NEON", has_neon}}};

}  // namespace

std::string_view name(Isa isa) { return descriptions[static_cast<std::size_t>(isa)].name; }

bool is_available(Isa isa) {
  return isa == Isa::portable ||
         (descriptions[static_cast<std::size_t>(isa)].is_present() && jit::can_execute_memory());
}

Isa default_isa() {
  for (const Isa isa : {Isa::avx512, Isa::avx2, Isa::neon}) {
    if (is_available(isa)) return isa;
  }
  return Isa::portable;
}

Isa parse_isa(std::string_view source, std::string_view text) {
  const auto* found = std::ranges::find(descriptions, text, &Description::name);
  if (found == descriptions.end())
    fail<ValueError>("{}: unknown back end '{}'; use 'avx512', 'avx2', 'neon' or 'portable'", source, text);
  const auto isa = static_cast<Isa>(found - descriptions.begin());
  if (!is_available(isa)) {
    fail<ValueError>("{}: '{}' needs a CPU with {}, and a system that allows executable memory", source, text,
                     found->needs);
  }
  return isa;
}

}  // namespace fusible::detail::cpu
