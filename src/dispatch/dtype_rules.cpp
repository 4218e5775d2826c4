#include "dispatch/dtype_rules.h"

#include <atomic>

#include "core/element.h"
#include "core/fail.h"
#include "graph/op_table.h"

namespace fusible::detail {
namespace {

std::string describe_dtypes(std::span<const Operand> operands) {
  std::string text;
  for (const Operand& operand : operands) {
    if (!text.empty()) text += " and ";
    text += operand.array() != nullptr ? std::string(name(operand.array()->dtype()))
                                       : "the scalar " + describe(operand.scalar());
  }
  return text;
}

DType own_dtype(const Operand& operand) { return promote(std::span(&operand, 1)); }

// Each array widens on its own, as in NumPy: int8 and uint8 give float16, though together they are int16.
DType floating_dtype(DType promoted, std::span<const Operand> operands) {
  if (is_inexact(promoted)) return promoted;
  DType dtype = DType::float16;
  for (const Operand& operand : operands)
    dtype = promote_types(dtype, operand.array() != nullptr ? operand.array()->dtype() : promoted);
  return dtype;
}

// What a rule needs, if these operands, which promote to `dtype`, are not that.
std::string_view refusal(Rule rule, DType dtype, std::span<const Operand> operands) {
  switch (rule) {
    case Rule::scaling:
      return is_complex(dtype) || is_inexact(own_dtype(operands[1])) ? "a real number and an integer" : "";
    case Rule::hashing:
      return std::ranges::all_of(operands, [](const Operand& x) { return is_integer(own_dtype(x)); }) ? ""
                                                                                                      : "integers";
    case Rule::numeric:
      return dtype == DType::boolean ? "numbers; for booleans use ~, ^ or the logical functions" : "";
    case Rule::real:
    case Rule::real_floating:
    case Rule::parts:
    case Rule::sign_test:
    case Rule::modular: return is_complex(dtype) ? "real numbers" : "";
    case Rule::shift:
    case Rule::bitwise: return is_inexact(dtype) ? "integers or booleans that have a common type" : "";
    case Rule::integer: return is_integer(dtype) ? "" : "integers that have a common type";
    default: return "";
  }
}

[[gnu::noinline]] Signature derive_signature(Op op, std::span<const Operand> operands) {
  const Rule rule = info(op).rule;
  DType dtype = promote(operands.subspan(rule == Rule::selection ? 1 : 0));
  if (const std::string_view need = refusal(rule, dtype, operands); !need.empty()) {
    fail<TypeError>("{}: got {}, but it needs {}", info(op).name, describe_dtypes(operands), need);
  }
  switch (rule) {
    case Rule::counting:
    case Rule::modular:
    case Rule::shift: dtype = dtype == DType::boolean ? DType::int8 : dtype; break;
    case Rule::floating:
    case Rule::real_floating: dtype = floating_dtype(dtype, operands); break;
    case Rule::scaling: dtype = floating_dtype(own_dtype(operands[0]), operands.first(1)); break;
    case Rule::parts: dtype = promote_types(dtype, DType::complex64); return {component(dtype), dtype};
    case Rule::hashing: dtype = DType::uint64; break;
    case Rule::quotient: dtype = is_inexact(dtype) ? dtype : DType::float64; break;
    case Rule::component: return {dtype, component(dtype)};
    case Rule::predicate:
    case Rule::sign_test:
    case Rule::comparison: return {dtype, DType::boolean};
    case Rule::logical: return {DType::boolean, DType::boolean};
    default: break;
  }
  return {dtype, dtype};
}

}  // namespace

// Inexact dtypes go first, as in NumPy: int8, uint8 and float16 give float16, though the first two give int16.
DType promote(std::span<const Operand> operands) {
  std::optional<DType> result;
  for (const bool inexact : {true, false}) {
    for (const Operand& operand : operands) {
      if (operand.array() == nullptr || is_inexact(operand.array()->dtype()) != inexact) continue;
      result = result ? promote_types(*result, operand.array()->dtype()) : operand.array()->dtype();
    }
  }
  if (!result && operands.size() == 1) return default_dtype(operands[0].scalar());
  DType dtype = result.value_or(DType::boolean);
  for (const Operand& operand : operands) {
    if (operand.array() == nullptr) dtype = promote_weak(dtype, operand.scalar());
  }
  return dtype;
}

// A signature depends only on the rule and the kinds of the operands, so each is worked out once.
Signature signature(Op op, std::span<const Operand> operands) {
  struct alignas(4) Entry {
    Signature signature;
    std::uint16_t is_known;
  };
  constexpr std::size_t kinds = dtype_count + std::variant_size_v<Scalar::Value> + 1;
  static constinit std::array<std::atomic<Entry>, rule_count * kinds * kinds> known{};
  if (operands.size() > 2) return derive_signature(op, operands);
  const auto kind_of = [&](std::size_t i) -> std::size_t {
    if (i >= operands.size()) return kinds - 1;
    const Array* array = operands[i].array();
    return array != nullptr ? static_cast<std::size_t>(array->dtype())
                            : dtype_count + operands[i].scalar().value().index();
  };
  std::atomic<Entry>& place =
      known[(static_cast<std::size_t>(info(op).rule) * kinds + kind_of(0)) * kinds + kind_of(1)];
  if (const Entry entry = place.load(std::memory_order_relaxed); entry.is_known != 0) return entry.signature;
  const Signature derived = derive_signature(op, operands);
  place.store({derived, 1}, std::memory_order_relaxed);
  return derived;
}

void check_cast(std::string_view function, DType from, DType to) {
  if (is_complex(from) && !is_complex(to) && to != DType::boolean) {
    fail<TypeError>("{}: casting {} to {} would drop the imaginary part; take real(x) first", function, name(from),
                    name(to));
  }
}

}  // namespace fusible::detail
