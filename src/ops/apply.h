#pragma once

#include <optional>
#include <span>
#include <vector>

#include "fusible/transforms.h"

// The one door. Every op, view and write that a user calls comes through `apply`, with its arguments as written.
namespace fusible::detail {

struct Code;

/// The whole-number arguments of an op that has a Definition, which names them.
using Options = std::array<std::int64_t, 3>;

/// An op's arguments other than its operands. Each op reads the few that it has.
struct Attributes {
  std::optional<Dims> dims = {};  ///< axes, a shape or a permutation
  std::vector<Index> index = {};
  Options options = {};
  std::optional<DType> dtype = {};
  std::optional<bool> copy = {};
  double correction = 0;
  bool keepdims = false;
  bool endpoint = false;
  bool has_min = false;   ///< for `clip`: whether the first bound, if any, is the lower one
  bool weak = false;      ///< the op is arithmetic among Python numbers, and gives one
  bool last_use = false;  ///< for `assign`: the caller drops the value straight afterwards
  std::shared_ptr<const Array> constant = {};

  // Control flow. The values that each body captures follow the op's own operands, body by body.
  std::vector<std::shared_ptr<const Code>> bodies = {};
  std::shared_ptr<const CustomVjp> custom = {};  ///< a `custom_vjp` that has not been traced into bodies
  bool bodies_use_symbol = false;
  std::int64_t carries = 0;
  bool reverse = false;
};

struct Call {
  Op op;
  std::span<const Operand> operands;
  const Attributes& attributes;

  const Array& array(std::size_t position) const { return *operands[position].array(); }
};

inline const Attributes no_attributes;

/// Hands a call to the transform that it belongs to, or else executes it. `assign` gives back its target.
Array apply(Op op, std::span<const Operand> operands, const Attributes& attributes = no_attributes);

inline Array apply(Op op, std::initializer_list<Operand> operands, const Attributes& attributes = no_attributes) {
  return apply(op, std::span(operands), attributes);
}

/// Checks a call on ordinary arrays and adds it to the lazy graph. No transform sees the ops that it is built from.
Array execute(const Call& call);

/// The name of an op's function.
std::string_view name(Op op);

inline constexpr std::size_t op_count = static_cast<std::size_t>(Op::irfft) + 1;

constexpr bool has_definition(Op op) { return op > Op::assign; }
constexpr bool is_reduction(Op op) { return op >= Op::sum && op <= Op::any; }
constexpr bool is_view(Op op) { return op >= Op::index && op <= Op::broadcast_to; }
constexpr bool is_control(Op op) { return op >= Op::cond && op <= Op::custom_vjp; }

/// Whether this operand of the op may be a scalar.
bool takes_scalar(Op op, std::size_t position);

/// `base` with `value` in place of `base[index]`. It is what a write means to a transform.
inline Array updated(const Array& base, std::vector<Index> index, const Operand& value) {
  return apply(Op::update, {base, value}, {.index = std::move(index)});
}

// Each family of ops has its own file. These run under the engine lock.
Array execute_elementwise(const Call& call);
Array execute_clip(const Call& call);
Array execute_astype(const Call& call);
Array execute_matmul(const Call& call);
Array execute_reduction(const Call& call);
Array execute_index(const Call& call);
Array execute_view(const Call& call);
Array execute_creation(const Call& call);
Array execute_update(const Call& call);
Array execute_assign(const Call& call);

}  // namespace fusible::detail
