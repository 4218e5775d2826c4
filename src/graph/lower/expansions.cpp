#include "graph/lower/expansions.h"

#include "graph/lower/ranges.h"

namespace fusible::detail {

Value expand_exp(Value x) {
  const Format& format = format_of(x);
  return value_of(reduce_exp(clamp(x, format.exp_lowest, format.exp_highest), 2 * format.bias));
}

Value expand_log(Value x) {
  const Format& format = format_of(x);
  const auto [exponent, f] = reduce_log(x);
  return fma(exponent, format.ln2_high, f + fma(exponent, format.ln2_low, log_tail(f)));
}

}  // namespace fusible::detail
