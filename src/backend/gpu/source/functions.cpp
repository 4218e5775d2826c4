#include "backend/gpu/source/functions.h"

#include "backend/gpu/source/imitation.h"

namespace fusible::detail::gpu {
namespace {

constexpr std::string_view gcd_text = R"(
INLINE int trailing_zeros_$T($T x) { return 8 * (int)sizeof x - 1 - leading_zeros_$T(x & (0 - x)); }

INLINE $T gcd_$T($T x, $T y) {
  if (x == 0 || y == 0) return x | y;
  const int twos = trailing_zeros_$T(x | y);
  x >>= trailing_zeros_$T(x);
  do {
    y >>= trailing_zeros_$T(y);
    const $T low = least(x, y);
    y = x + y - low - low;
    x = low;
  } while (y != 0);
  return x << twos;
}
)";

constexpr std::string_view integer_pow_text = R"(
INLINE $T integer_pow_$T($T x, $T exponent) {
  $T product = 1;
  for (; exponent != 0; x *= x, exponent >>= 1) product *= exponent & 1 ? x : 1;
  return product;
}
)";

constexpr std::string_view digamma_reflect_text = R"(
INLINE $T digamma_reflect_$T($T x, $T mirrored) {
  return x < 0 && x != floor(x) ? mirrored - 3.141592653589793$S * cospi(x) / sinpi(x) : f32_of(0xffc00000);
}
)";

}  // namespace

std::string define_function(Draft& draft, std::string_view function, Type type) {
  if (is_complex_function(function) || is_imitation(function)) {
    draft.define(is_imitation(function) ? imitations : complex_functions);
    return std::string(function);
  }
  const std::string_view own = function == "gcd"               ? gcd_text
                               : function == "integer_pow"     ? integer_pow_text
                               : function == "digamma_reflect" ? digamma_reflect_text
                                                               : "";
  if (own.empty())
    return fmt::format("{}{}", function, type == Type::f32 ? draft.target.dialect->single_suffix : "");
  draft.define(filled(own, {{'T', type_name(type)}, {'S', type == Type::f32 ? "f" : ""}}));
  return fmt::format("{}_{}", function, type_name(type));
}

}  // namespace fusible::detail::gpu
