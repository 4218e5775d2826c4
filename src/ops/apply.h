#pragma once

#include <optional>
#include <span>

#include "fusible/array.h"

// The one door. Every op, view and write that a user calls comes through `apply`, with its arguments as written.
namespace fusible::detail {

/// An op's arguments other than arrays and scalars. Each op reads the few that it has.
struct Attributes {
  std::optional<Dims> dims = {};  ///< axes, a shape or a permutation
  std::span<const Index> index = {};
  std::optional<DType> dtype = {};
  std::optional<bool> copy = {};
  double correction = 0;
  bool keepdims = false;
  bool endpoint = false;
  bool has_min = false;   ///< for `clip`: whether the first bound, if any, is the lower one
  bool last_use = false;  ///< for `assign`: the caller drops the value straight afterwards
};

struct Call {
  Op op;
  std::span<const Operand> operands;
  const Attributes& attributes;

  const Array& array(std::size_t position) const { return *operands[position].array(); }
};

inline const Attributes no_attributes;

/// Checks and records a call, then tells this thread's recorders. `assign` gives back its target.
Array apply(Op op, std::span<const Operand> operands, const Attributes& attributes = no_attributes);

inline Array apply(Op op, std::initializer_list<Operand> operands, const Attributes& attributes = no_attributes) {
  return apply(op, std::span(operands), attributes);
}

/// Hears of each call that its thread makes while it lives, innermost recorder first. It does not hear of the ops
/// that a call is built from. The lazy graph forgets its edges when it is evaluated, so anything that must remember
/// calls, such as a tape or a trace, is a Recorder that keeps its own handles.
class Recorder {
 public:
  Recorder();
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  virtual ~Recorder();

  /// Calls that this makes are heard only by the recorders outside this one.
  virtual void record(const Call& call, const Array& result) = 0;

 private:
  friend Array apply(Op op, std::span<const Operand> operands, const Attributes& attributes);
  Recorder* outer_;
};

/// The name of an op's function.
std::string_view name(Op op);

// Each family of ops has its own file. These run under the engine lock.
Array apply_elementwise(const Call& call);
Array apply_clip(const Call& call);
Array apply_astype(const Call& call);
Array apply_matmul(const Call& call);
Array apply_reduction(const Call& call);
Array apply_index(const Call& call);
Array apply_view(const Call& call);
Array apply_creation(const Call& call);
Array apply_assign(const Call& call);

}  // namespace fusible::detail
