#include "backend/cpu/isa.h"

#include <algorithm>

#include "backend/cpu/jit/generator.h"
#include "core/fail.h"

namespace fusible::detail::cpu {
namespace {

struct Description {
  std::string_view name;
  std::string_view needs;
};

constexpr std::array<Description, 3> descriptions{
    {{"portable", ""}, {"avx2", "AVX2, FMA, F16C and BMI2"}, {"avx512", "AVX-512 F, VL, BW, DQ and CD"}}};

}  // namespace

std::string_view name(Isa isa) { return descriptions[static_cast<std::size_t>(isa)].name; }

bool is_available(Isa isa) {
  return isa == Isa::portable || ((isa == Isa::avx2 ? has_avx2() : has_avx512()) && jit::can_execute_memory());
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
