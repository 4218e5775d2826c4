#include "graph/lower/lower.h"

#include "core/fail.h"
#include "graph/op_table.h"

namespace fusible::detail {
namespace {

using Operands = std::array<Number, 3>;
using Lowering = Number (*)(const Operands&);

#define FUSIBLE_UNARY(name, ...) [](const Operands& x) { return lower_##name(x[0]); },
#define FUSIBLE_BINARY(name, ...) [](const Operands& x) { return lower_##name(x[0], x[1]); },
#define FUSIBLE_TERNARY(name, ...) [](const Operands& x) { return lower_##name(x[0], x[1], x[2]); },
constexpr std::array<Lowering, elementwise_ops.size()> lowerings{
    FUSIBLE_ELEMENTWISE_OPS(FUSIBLE_UNARY, FUSIBLE_BINARY, FUSIBLE_TERNARY)};
#undef FUSIBLE_UNARY
#undef FUSIBLE_BINARY
#undef FUSIBLE_TERNARY

}  // namespace

Number lower(const Formula& formula, DType dtype, std::span<const Number> inputs) {
  const bool selects = formula.kind == NodeKind::map && info(formula.op()).rule == Rule::selection;
  Operands x;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    x[i] = cast(inputs[i], selects && i == 0 ? DType::boolean : formula.operand);
  }
  switch (formula.kind) {
    case NodeKind::cast: return x[0];
    case NodeKind::map: return narrow(lowerings[formula.code](x), dtype);
    case NodeKind::power: return narrow(lower_power(x[0], formula.code), dtype);
    case NodeKind::half_power: return narrow(lower_half_power(x[0]), dtype);
    case NodeKind::make_complex: return narrow({x[0].re, x[1].re}, dtype);
    default: internal_error("the node is not elementwise");
  }
}

}  // namespace fusible::detail
