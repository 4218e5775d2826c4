#pragma once

#include <fmt/core.h>

#include "backend/gpu/source/source.h"

namespace fusible::detail::gpu {

/// The name that a prelude gives to a real format in memory, or to a type in a register.
std::string_view memory_type(DType format);
std::string_view type_name(Type type);

/// `text` with each `$` and letter replaced by what is given for that letter.
std::string filled(std::string_view text, std::initializer_list<std::pair<char, std::string_view>> values);

/// A source while it is written. In its kernel, `a` is the structure of arguments.
class Draft {
 public:
  explicit Draft(const Target& target) : target(target) {}

  /// Adds to the kernel, and indents by its braces.
  template <class... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    add_line(fmt::format(format, std::forward<Args>(args)...));
  }

  /// Adds to the kernel as it is.
  void add(std::string_view text) { source_.text += text; }

  /// Adds to what comes before the kernel, unless it is there already.
  void define(std::string_view text);

  /// A new argument of 4 or 8 bytes, as an expression.
  std::string argument(std::string_view type, const Argument& argument);

  /// Likewise for a buffer or the scratch memory.
  std::string pointer(std::string_view type, const Argument& argument, bool is_written);

  /// These make a new argument a constant of the kernel. Only the elements of an output may be written.
  void number(std::string_view name, std::int64_t value);
  void input(std::string_view type, std::string_view name, const Argument& place);
  void output(std::string_view type, std::string_view name, const Argument& place);

  /// The position of the next argument.
  std::size_t next() const { return source_.arguments.size(); }
  void add_alignment(const Alignment& alignment) { source_.alignments.push_back(alignment); }

  Source finish(std::int64_t blocks, std::int64_t shared_bytes = 0);

  const Target& target;

 private:
  void add_line(std::string_view text);

  Source source_;
  std::string members_;
  std::vector<std::string> definitions_;
  std::vector<std::int32_t> places_;  // the buffer of each memory, or -1 for the scratch memory
  std::size_t depth_ = 1;
};

inline Argument in_buffer(std::int32_t id, std::int64_t bytes = 0) { return {Argument::Kind::buffer, bytes, id}; }
inline Argument in_scratch(std::int64_t bytes) { return {Argument::Kind::scratch, bytes}; }

}  // namespace fusible::detail::gpu
