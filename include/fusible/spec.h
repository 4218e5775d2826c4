#pragma once

#include <string>
#include <string_view>

#include "fusible/dtype.h"
#include "fusible/shape.h"

namespace fusible {

/// An extent that is known only by this name until a program runs. The name must be an identifier, or a
/// formula such as "((n * 2) + m)". Each pair of its brackets holds one of `+ - * / min`, and `/` rounds down.
/// Under `trace` it may be used wherever a shape is taken. It never broadcasts, even if it turns out to be 1.
std::int64_t symbol(std::string_view name);

/// The extent of a traced value that is neither a number nor one symbol, such as that of `x[1:]`.
inline constexpr std::int64_t unknown_extent = -1;

/// The name of an extent that `symbol` made, or nothing for any other.
std::string symbol_name(std::int64_t extent);

/// What is known of an array when its values are not.
struct Spec {
  Shape shape = {};
  DType dtype = DType::float64;
  bool weak = false;  ///< whether it is a number that promotes as a Scalar does

  friend bool operator==(const Spec&, const Spec&) = default;
};

/// The spec as a program's text writes it, such as "float32[n, 4]".
std::string to_string(const Spec& spec);

}  // namespace fusible
