#pragma once

#include <array>
#include <string_view>

#include "fusible/op.h"

namespace fusible::detail {

/// Which dtypes an elementwise op takes and gives. Each starts from the promoted dtype of the operands.
enum class Rule : std::uint8_t {
  any,            ///< keeps it
  numeric,        ///< keeps it; refuses bool
  real,           ///< keeps it; refuses complex
  counting,       ///< keeps it, but bool becomes int8
  modular,        ///< as `counting`; refuses complex
  shift,          ///< as `counting`; refuses floats and complex
  bitwise,        ///< keeps it; refuses floats and complex
  integer,        ///< keeps it; refuses all but integers
  floating,       ///< bool and integers become the narrowest float that holds them
  real_floating,  ///< as `floating`; refuses complex
  scaling,        ///< as `real_floating`, from the first operand alone; the second is an integer
  parts,          ///< gives the narrowest complex dtype that holds it; refuses complex
  hashing,        ///< takes each operand as a uint64; refuses all but integers
  quotient,       ///< bool and integers become float64
  component,      ///< complex gives the dtype of its parts
  predicate,      ///< gives bool
  sign_test,      ///< gives bool; refuses complex
  comparison,     ///< gives bool, from the true values of integers
  logical,        ///< takes each operand as a bool
  selection,      ///< takes the first operand as a bool, and promotes the others
};

inline constexpr std::size_t rule_count = static_cast<std::size_t>(Rule::selection) + 1;

struct OpInfo {
  std::string_view name;
  std::size_t arity;
  Rule rule;
  int cost;
};

#define FUSIBLE_UNARY(name, rule, cost, doc) OpInfo{#name, 1, Rule::rule, cost},
#define FUSIBLE_BINARY(name, rule, cost, doc) OpInfo{#name, 2, Rule::rule, cost},
#define FUSIBLE_TERNARY(name, rule, cost, doc) OpInfo{#name, 3, Rule::rule, cost},
inline constexpr std::array elementwise_ops{
    FUSIBLE_ELEMENTWISE_OPS(FUSIBLE_UNARY, FUSIBLE_BINARY, FUSIBLE_TERNARY)};
#undef FUSIBLE_UNARY
#undef FUSIBLE_BINARY
#undef FUSIBLE_TERNARY

constexpr bool is_elementwise(Op op) { return op != Op::matmul; }

/// The row of an elementwise op.
constexpr const OpInfo& info(Op op) { return elementwise_ops[static_cast<std::size_t>(op)]; }

constexpr std::string_view name(Op op) { return is_elementwise(op) ? info(op).name : "matmul"; }

}  // namespace fusible::detail
