#pragma once

#include "program/code.h"
#include "program/lists.h"

// Control flow as ops. Their bodies are closed: what one captured is passed after the op's own operands, so that a
// transform sees every value that the op depends on.
namespace fusible::detail {

/// The operands of a control op, which are all arrays.
Arrays arrays_of(const Call& call);

/// One body as a function of its own arguments, with its captures taken from `operands`, which are the op's.
Function bound_body(const Attributes& attributes, std::size_t body, const Arrays& operands,
                    const Bindings& bindings = {});

/// A `custom_vjp` op as a function of all its operands. Its `backward` gives no cotangents for the captured ones.
CustomVjp custom_of(const Attributes& attributes, const Bindings& bindings = {});

/// Calls the public function that a control op stands for, on these operands.
Arrays run_control(Op op, const Attributes& attributes, const Arrays& operands, const Bindings& bindings = {});

inline Arrays run_control(const Call& call, const Bindings& bindings = {}) {
  return run_control(call.op, call.attributes, arrays_of(call), bindings);
}

/// Applies a control op to bodies that are already traced, after checking that they fit its operands.
Arrays apply_control(Op op, Attributes attributes, Arrays operands, std::vector<Staged> bodies);

std::vector<Spec> infer_control(const Call& call);

/// Whether some op in these bodies, however deep, passes the test.
bool bodies_contain(const Attributes& attributes, const std::function<bool(Op, const Attributes&)>& test);

/// A `scan`'s length, if it was given.
std::optional<std::int64_t> scan_length(const Attributes& attributes);

/// The specs as a tuple, for a message.
std::string describe(const std::vector<Spec>& specs);

}  // namespace fusible::detail
