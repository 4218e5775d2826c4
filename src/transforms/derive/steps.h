#pragma once

#include "transforms/program/code.h"

// One step of a derivative, through any op but control flow, and what forward and reverse mode share.
namespace fusible::detail {

/// The tangents of the results. One operand at least has a tangent.
Derivatives push_forward(const Step& step, const Derivatives& tangents);

/// The cotangents of the active operands. One result at least has a cotangent.
Derivatives pull_back(const Step& step, const Active& active, const Derivatives& cotangents, bool with_masks);

/// Results, and their tangents.
using Pushed = std::pair<Arrays, Derivatives>;

/// `jvp` in some of the arguments.
Pushed jvp_of_some(const Function& f, const Arrays& arguments, const Derivatives& tangents);

/// A derivative for the user: an array of its own, with the value's exact spec.
inline Array handed_out(const Array& derivative) { return Handle::result(released(derivative)); }

/// Throws TypeError unless every argument is a float or complex.
void check_differentiable(std::string_view function, const Arrays& arguments);

/// A tangent or cotangent that the user gave, checked against its value and given that dtype.
Array matched(std::string_view function, const Array& given, const Array& value);

}  // namespace fusible::detail
