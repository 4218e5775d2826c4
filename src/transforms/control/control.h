#pragma once

#include "transforms/derive/tape.h"

// What the ops of control flow share. Their bodies are closed: what one captured is passed after the op's own
// operands, so that a transform sees every value that the op depends on.
namespace fusible::detail {

/// Applies a control op to bodies that are already traced, after checking that they fit its operands.
Arrays apply_control(const Operation& op, Arrays operands, std::vector<Staged> bodies);

/// Calls the public function that a control op stands for, on these operands.
Arrays run_control(const Operation& op, const Arrays& operands, const Bindings& bindings = {});

/// Runs a control op in forward mode.
Pushed push_forward_control(const Step& step, const Derivatives& tangents);

/// Terms of the cotangents of the `active` operands of `cond` or `scan`, each with its operand's place.
using Terms = std::vector<std::pair<std::size_t, Gradient>>;
Terms pull_back_control(const Step& step, const Active& active, const Derivatives& cotangents,
                        const std::vector<bool>& need_masks);

/// Whether some op in its bodies, however deep, passes the test.
bool bodies_contain(const Operation& op, const std::function<bool(const Operation&)>& test);

/// One body as a function of its own arguments, with its captures taken from `operands`, which are the op's.
Function bound_body(const Bodies& bodies, std::size_t body, const Arrays& operands, const Bindings& bindings = {});

/// Likewise as a function of all the op's operands, of which it takes those from `first`. The bodies must outlive
/// it.
Function whole_body(const Bodies& bodies, std::size_t body, std::size_t first = 0);

/// The specs as a tuple, for a message.
std::string describe(const Specs& specs);

// ---- tracing and checking bodies

inline Specs specs_of(const Arrays& arrays) { return each_of(arrays, &Array::spec); }
inline Specs results_of(const Staged& body) { return body.code.specs_of(body.code.outputs); }
inline Spec row_spec(const Array& source) { return {Shape(std::span(source.shape()).subspan(1)), source.dtype()}; }
Specs first_of(Specs specs, std::size_t count);

template <class... Bodies>
std::vector<Staged> listed(Bodies... bodies) {
  std::vector<Staged> list;
  (list.push_back(std::move(bodies)), ...);
  return list;
}

/// A branch or a loop's body, which a run may not reach.
Function optional_body(Function body);

/// Control flow carries no weak values: each takes the dtype of its counterpart in `models`, if it can.
Arrays settled(Arrays values, const Specs& models);
Staged with_settled_results(Staged body, const Specs& models);

/// Traces a loop's body, whose first arguments are the carry. Weak parts of that are settled first.
Staged stage_loop(const Function& body, Arrays& carry, const Specs& others);

void check_same(std::string_view function, std::string_view what, const Specs& a, const Specs& b);
void check_predicate(std::string_view function, const Specs& specs);
void check_count(std::string_view function, const std::vector<Staged>& bodies, std::size_t needed);
void check_arguments(std::string_view function, const Staged& body, const Specs& given);

/// Also refuses a body that returns a weak number, or is given one if its arguments are `carried`.
void check_body(std::string_view function, const Staged& body, const Specs& given, bool carried);

bool is_true(const Array& predicate);

}  // namespace fusible::detail
