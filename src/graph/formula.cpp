#include "graph/formula.h"

#include "graph/op_table.h"
#include "kernel/printer.h"

namespace fusible::detail {

std::string_view name(const Formula& formula) {
  switch (formula.kind) {
    case NodeKind::data: return "data";
    case NodeKind::constant: return "full";
    case NodeKind::position: return "arange";
    case NodeKind::cast: return "astype";
    case NodeKind::map: return info(formula.op()).name;
    case NodeKind::power:
    case NodeKind::half_power: return "pow";
    case NodeKind::make_complex: return "complex";
    case NodeKind::gather: return "take";
    case NodeKind::concat: return "concat";
    case NodeKind::reduce: return name(formula.reduction());
    case NodeKind::matmul: return "matmul";
    case NodeKind::update: return "update";
  }
  return "";
}

int cost(const Formula& formula) {
  const int parts = is_complex(formula.operand) ? 4 : 1;
  switch (formula.kind) {
    case NodeKind::map: return parts * info(formula.op()).cost;
    case NodeKind::power: return parts * (formula.code + 1) / 2;
    case NodeKind::half_power: return info(Op::sqrt).cost;
    case NodeKind::gather: return 16;
    case NodeKind::concat:
    case NodeKind::cast: return 1;
    default: return 0;
  }
}

}  // namespace fusible::detail
