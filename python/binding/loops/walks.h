#pragma once

#include "../fronts.h"

// What a compiled `for` can walk: a range, an array, or a *walk* of those. Each can be taken up at any position.
namespace fusible::python::loops {

inline constexpr std::int64_t endless = std::int64_t{1} << 62;

/// Whether this is a tuple that stands for an iterator. Its first item says which, and the others are what that
/// walks. True and False are the `strict` of a `zip`. None is an `enumerate`, with a range for its counts. Ellipsis
/// is a `reversed`.
bool is_walk(nb::handle object);

/// Gives a walk if this is such a call of `enumerate`, `zip` or `reversed`, and otherwise makes the call.
nb::object call_for_walk(nb::handle function, const Arguments& arguments);

/// Nothing for anything else.
std::optional<std::int64_t> length_of(nb::handle walked);

/// Python's own iterable, from a position on.
nb::object rest_of(nb::handle walked, std::int64_t position);

}  // namespace fusible::python::loops
