#include "graph/ranges.h"

namespace fusible::detail {
namespace {

constexpr int deepest = 6;

Range whole_range(DType dtype) {
  return dtype == DType::boolean ? Range{0, 1} : Range{lowest(dtype), highest(dtype)};
}

// What leaves a dtype's range wraps, and so could be anything.
Range held_in(const Range& range, DType dtype) {
  const Range whole = whole_range(dtype);
  return range.low >= whole.low && range.high <= whole.high ? range : whole;
}

std::optional<Range> of_binary(Op op, const Range& x, const Range& y) {
  switch (op) {
    case Op::add: return Range{x.low + y.low, x.high + y.high};
    case Op::subtract: return Range{x.low - y.high, x.high - y.low};
    case Op::minimum: return Range{std::min(x.low, y.low), std::min(x.high, y.high)};
    case Op::maximum: return Range{std::max(x.low, y.low), std::max(x.high, y.high)};
    default: break;
  }
  if (op == Op::remainder && y.low >= 0) return Range{0, std::max<__int128_t>(y.high - 1, 0)};
  if (op == Op::bitwise_and && y.low >= 0) return Range{0, y.high};
  if (x.low < 0 || y.low < 0 || std::max(x.high, y.high) > highest(DType::int64)) return std::nullopt;
  if (op == Op::multiply) return Range{x.low * y.low, x.high * y.high};
  if (op == Op::floor_divide && y.low > 0) return Range{x.low / y.high, x.high / y.low};
  return std::nullopt;
}

Range of_node(const Node& node, int depth) {
  const Formula& formula = node.formula;
  if (!is_integer(node.dtype)) return whole_range(DType::boolean);
  if (formula.kind == NodeKind::position) return held_in({0, count(node.shape) - 1}, node.dtype);
  if (formula.kind == NodeKind::constant) {
    const Scalar value = decode(node.value.bytes.data(), node.dtype);
    if (const auto* small = std::get_if<std::int64_t>(&value.value())) return {*small, *small};
  }

  const auto input = [&](std::size_t i) {
    const Node& source = *node.inputs()[i].input;
    return is_inexact(source.dtype) ? whole_range(formula.operand)
                                    : held_in(of_node(source, depth + 1), formula.operand);
  };
  std::optional<Range> range;
  if (depth < deepest && formula.operand == node.dtype) {
    if (formula.kind == NodeKind::cast) range = input(0);
    if (formula.kind == NodeKind::map && node.inputs().size() == 2)
      range = of_binary(formula.op(), input(0), input(1));
  }
  return range ? held_in(*range, node.dtype) : whole_range(node.dtype);
}

}  // namespace

Range range_of(const Node& node) { return of_node(node, 0); }

}  // namespace fusible::detail
