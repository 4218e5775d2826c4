#pragma once

#include "transforms/text/lexer.h"

// The limits of a program's text. Parsing a million statements takes seconds and most of a gigabyte, so the limits
// are checked beforehand, from the punctuation alone, in one fast pass that allocates nothing.
namespace fusible::detail {

inline constexpr std::size_t most_text_bytes = std::size_t{256} << 20;
inline constexpr std::size_t most_values = 1'000'000;
inline constexpr std::size_t longest_word = 1024;
inline constexpr int deepest_nesting = 32;

/// Throws ParseError if a text of this length is too long.
void check_text_length(std::uintmax_t bytes);

/// Throws ParseError if the rest of the text passes any other limit. It counts exactly up to the first mistake of
/// grammar, which is as far as the parser reads.
void check_limits(const Lexer& in);

}  // namespace fusible::detail
