#pragma once

#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "fusible/array.h"

// Derivatives, batching and control flow. They nest in any order. A function that they call may not write to its
// arguments or to arrays that it captured.
namespace fusible {

using Arrays = std::vector<Array>;
using Function = std::function<Arrays(const Arrays&)>;

/// The value of `f`, whose one result must be a real scalar, and its gradient in each argument.
/// The gradient in a complex argument is d/dre + i d/dim, the direction of steepest ascent.
std::pair<Array, Arrays> value_and_grad(const Function& f, const Arrays& arguments);

/// The second half of `value_and_grad`.
inline Arrays grad(const Function& f, const Arrays& arguments) { return value_and_grad(f, arguments).second; }

/// The results of `f`, and a function from their cotangents to those of the arguments, which may be called often.
std::pair<Arrays, Function> vjp(const Function& f, const Arrays& arguments);

/// The results of `f`, and their derivatives in the direction of `tangents`.
std::pair<Arrays, Arrays> jvp(const Function& f, const Arrays& arguments, const Arrays& tangents);

/// Element [i][j] is the derivative of real result i in argument j, with the result's axes first. `f` is called
/// once, and the rest takes time in proportion to the size of the arguments or of the results, whichever is less.
std::vector<Arrays> jacobian(const Function& f, const Arrays& arguments);

/// Element [i][j] is the second derivative of the one result of `f` in real arguments i and j.
std::vector<Arrays> hessian(const Function& f, const Arrays& arguments);

/// The values of `x`, as a constant to every derivative.
Array stop_gradient(const Array& x);

/// `f(arguments)`, but reverse mode keeps nothing that `f` computes on the way, and computes it again. `f` is
/// called once. Under a transform it is traced, so it cannot branch on traced values.
Arrays checkpoint(const Function& f, const Arrays& arguments);

/// A function, and the derivative that takes the place of its own.
struct CustomVjp {
  Function primal;
  /// Gives the results, and the residuals that `backward` needs.
  std::function<std::pair<Arrays, Arrays>(const Arrays& arguments)> forward;
  /// Gives a cotangent for each argument.
  std::function<Arrays(const Arrays& residuals, const Arrays& cotangents)> backward;
};

/// Calls `function.primal`, or under a derivative its other two parts.
Arrays custom_vjp(const CustomVjp& function, const Arrays& arguments);

/// Maps `f` over one axis of each argument that has one in `axes`. The results have that axis first.
/// If `varies` is given, it is told which results depend on the mapped arguments.
Arrays vmap(const Function& f, const Arrays& arguments, const std::vector<std::optional<std::int64_t>>& axes,
            std::vector<bool>* varies = nullptr);

/// One of the two functions of `operands`, chosen by a 0-d predicate that may be traced.
Arrays cond(const Array& predicate, const Function& if_true, const Function& if_false, const Arrays& operands);

/// Replaces `state` by `body(state)` for as long as the one result of `condition(state)` is true.
Arrays while_loop(const Function& condition, const Function& body, const Arrays& state);

/// Calls `step` on the carry followed by each row of `rows`. It returns the next carry followed by rows of its own.
/// The result is the last carry followed by those, stacked. `length` is needed only if there are no rows.
Arrays scan(const Function& step, const Arrays& carry, const Arrays& rows, std::optional<std::int64_t> length = {},
            bool reverse = false);

}  // namespace fusible
