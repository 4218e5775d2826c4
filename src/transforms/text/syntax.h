#pragma once

#include <unordered_map>

#include "transforms/program/code.h"

// What the printer and the parser of programs agree on. docs/programs.md has the grammar.
namespace fusible::detail {

/// Version 2 adds constants that are named and not listed, and formulas as extents. A text says it only then.
inline constexpr int newest_format = 2;

/// Where a program's named constants are saved.
inline std::filesystem::path weights_beside(std::filesystem::path file) { return file += ".safetensors"; }

/// Whether a word means something else where a value's name could stand.
bool is_reserved(std::string_view word);

/// Each op that has a text, with its default arguments.
const std::unordered_map<std::string_view, AnyOp>& ops_by_name();

/// An instruction from its op's name to its closing parenthesis, leaving out bodies and what they captured.
std::string print_call(const Instruction& instruction, const std::function<std::string(Id)>& name_of,
                       const std::function<std::string(std::int64_t)>& extent_text = describe_extent);

/// A number of a real dtype, written so that it reads back with every bit.
std::string print_number(const std::byte* bytes, DType dtype);

}  // namespace fusible::detail
