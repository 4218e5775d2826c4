#include "transforms/derive/overflow.h"

#include "ops/elementwise/map.h"

namespace fusible::detail {
namespace {

// Marks keep arrays alive, so a long loop must not pass them on for ever.
constexpr int longest_distance = 6;
constexpr std::size_t most_exponentials = 6;

enum class Role : std::uint8_t { none, grows, passes, inverts };

bool is_row(const Step& step, Op row) { return step.op->as<Map>() != nullptr && step.op->as<Map>()->row == row; }

Role role_of(const Step& step, std::size_t operand) {
  if (step.op->is_view() || step.op->as<Astype>() != nullptr) return Role::passes;
  if (step.op->as<Map>() == nullptr) return Role::none;
  switch (step.op->as<Map>()->row) {
    case Op::exp:
    case Op::exp2:
    case Op::expm1:
    case Op::cosh:
    case Op::sinh: return Role::grows;
    case Op::add:
    case Op::subtract:
    case Op::multiply:
    case Op::fma:
    case Op::negative:
    case Op::positive:
    case Op::square: return Role::passes;
    case Op::reciprocal: return Role::inverts;
    case Op::divide: return operand == 0 ? Role::passes : Role::inverts;
    case Op::pow:
      if (step.operands[1].array) return Role::grows;
      return approximate(step.operands[1].scalar).real() < 0 ? Role::inverts : Role::passes;
    default: return Role::none;
  }
}

std::function<Array()> overflow_of(const Step& step) {
  return [step = std::make_shared<const Step>(step)] {
    Array found = isinf(step->results[0]);
    for (const Held& operand : step->operands) {
      if (operand.array) found = found & isfinite(*operand.array) & (*operand.array != 0);
    }
    return found;
  };
}

Array overflowed(const Marks& marks) {
  Array found = marks.exponentials[0]();
  for (const auto& exponential : std::span(marks.exponentials).subspan(1)) found = found | exponential();
  return found;
}

std::function<Array()> through_view(const Step& step, std::shared_ptr<const Marks> marks) {
  return [marks = std::move(marks), op = step.op, base = step.array(0)] {
    return apply({*op, std::array<Operand, 1>{spread(overflowed(*marks), base)}});
  };
}

}  // namespace

Marks follow_overflow(const Transform& transform, const Call& call, Step& step) {
  const Role first = role_of(step, 0);
  if (first == Role::none || !is_float(step.results[0].dtype())) return {};
  Marks result;
  for (std::size_t i = 0; i < call.operands.size(); ++i) {
    const Tracer* tracer = transform.own(call.operands[i]);
    if (tracer == nullptr || tracer->marks == nullptr || tracer->marks->exponentials.empty()) continue;
    const Marks& marks = *tracer->marks;
    const bool may_be_negative_power = is_row(step, Op::pow) && first == Role::grows && i == 0;
    if (role_of(step, i) == Role::inverts || may_be_negative_power) {
      step.saturated =
          std::make_shared<const Array>(overflowed(marks) & isinf(step.array(i)) & (step.results[0] == 0));
    } else if (first != Role::grows && marks.distance < longest_distance &&
               result.exponentials.size() + marks.exponentials.size() <= most_exponentials) {
      result.distance = std::max(result.distance, marks.distance + 1);
      if (step.op->is_view()) {
        result.exponentials.push_back(through_view(step, tracer->marks));
      } else {
        std::ranges::copy(marks.exponentials, std::back_inserter(result.exponentials));
      }
    }
  }
  const bool magnifies = is_row(step, Op::multiply) || is_row(step, Op::square) || is_row(step, Op::pow);
  if (first == Role::grows || (magnifies && !result.exponentials.empty()))
    result.exponentials.push_back(overflow_of(step));
  return result;
}

}  // namespace fusible::detail
