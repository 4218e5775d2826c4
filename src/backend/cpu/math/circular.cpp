#include "backend/cpu/math/circular.h"

#include <algorithm>
#include <numbers>

#include "kernel/polynomial.h"
#include "kernel/rewrite.h"

namespace fusible::detail::cpu {
namespace {

struct Constants {
  double shifter;                      // adding it rounds to a whole number, which is left in the lowest bits
  double limit;                        // up to here, the parts below hold enough digits
  std::array<double, 3> quarter_turn;  // their sum is pi / 2
};

constexpr Constants single{0x1.8p23, 0x1p18, {0x1.921fb6p+0, -0x1.777a5cp-25, -0x1.ee59dap-50}};
constexpr Constants twice{0x1.8p52, 0x1p36, {0x1.921fb54442d18p+0, 0x1.1a62633145c07p-54, -0x1.f1976b7ed8fbcp-110}};

// With |x| = n * pi / 2 + r, the result is the sine or cosine of r, with a sign. Both functions of one argument
// share all but the last few primitives.
Value expand(Value x, bool is_sine) {
  const Constants& constants = is_wide(x.type()) ? twice : single;
  const Type bits = unsigned_type(x.type());
  const int sign_position = bit_width(bits) - 1;
  const Value size = fabs(x);
  const Value shifted = fma(size, 2 * std::numbers::inv_pi, constants.shifter);
  const Value n = shifted - constants.shifter;
  Value r = size;
  for (const double part : constants.quarter_turn) r = fma(n, -part, r);

  const Value z = r * r;
  const Value sine = fma(r * z,
                         horner(z, {-0.0001950542, 0.008332089, -0.16666654},
                                {1.58958992748011e-10, -2.505074220240075e-08, 2.755731358684967e-06,
                                 -0.00019841269829492885, 0.008333333333322002, -0.1666666666666663}),
                         r);
  const Value cosine = horner(z, {2.442187e-05, -0.0013887218, 0.04166664, -0.5, 1},
                              {-1.1358302791618984e-11, 2.087569641021613e-09, -2.7557314147302876e-07,
                               2.480158728874305e-05, -0.0013888888888872887, 0.041666666666666595, -0.5, 1});

  const Value quadrant = bitcast(shifted, bits);
  const Value is_even = (quadrant & 1) == 0;
  const Value unsigned_result = is_sine ? select(is_even, sine, cosine) : select(is_even, cosine, sine);
  const Value sign =
      is_sine ? (quadrant << (sign_position - 1)) ^ bitcast(x, bits) : (quadrant + 1) << (sign_position - 1);
  const Value result =
      bitcast(bitcast(unsigned_result, bits) ^ (sign & (std::uint64_t{1} << sign_position)), x.type());
  return x.builder->call(is_sine ? "rare_sin" : "rare_cos", {result, x, select(size > constants.limit, size, 0)});
}

}  // namespace

Body expand_circular(const Body& body) {
  const auto is_circular = [](std::string_view function) { return function == "sin" || function == "cos"; };
  if (std::ranges::none_of(body.functions, is_circular)) return body;
  return rewrite(body, [&](Builder& builder, const Instr& instr, ValueId /*id*/) {
    if (instr.prim != Prim::call || !is_circular(body.functions[instr.immediate])) return builder.emit(instr);
    return expand({&builder, instr.args[0]}, body.functions[instr.immediate] == "sin");
  });
}

}  // namespace fusible::detail::cpu
