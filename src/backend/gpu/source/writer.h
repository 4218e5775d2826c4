#pragma once

#include <fmt/core.h>

#include <functional>
#include <set>

#include "backend/gpu/source/source.h"

namespace fusible::detail::gpu {

/// The name that the prelude gives to a format in memory.
std::string_view memory_type(DType format);

/// What the sweeps of a source need before its kernel.
struct Preamble {
  std::string members;                ///< of the structure of arguments
  std::set<std::string> out_of_line;  ///< functions that only call one of the library's
  int calls = 0;                      ///< of library functions, counting each copy of a body
};

/// Writes one sweep of a source. In its text, `I` is the type of an index, `a` the arguments, `cN` the coordinate
/// along axis N, `sN` the start of stream N and `vN` the value of instruction N.
class Writer {
 public:
  /// Declares the streams.
  Writer(const Sweep& sweep, const std::vector<Temporary>& temporaries, Source& source, Preamble& preamble);

  template <class... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    add_line(fmt::format(format, std::forward<Args>(args)...));
  }

  /// The head of a loop of `k` over a thread's `width` elements.
  void unrolled(int width);

  /// A new argument, as an expression.
  std::string argument(std::string_view type, const Argument& argument);
  std::string number(std::int64_t value) { return argument("I", {.value = value}); }

  /// A new argument that says whether the streams that step by one along the last axis can be moved as vectors.
  std::string vector_flag(bool extents_allow);

  /// Statements that turn `index`, a C-order position in `extents`, into the coordinates from `first_axis` on.
  /// `index` may be used in them again and again.
  std::string coordinates(std::string_view index, const Shape& extents, std::size_t first_axis = 0);

  /// The offset of the present coordinates in a stream, counting the axes before `end`.
  std::string offset(std::size_t stream, std::size_t end) const;
  std::string offset(std::size_t stream) const { return offset(stream, pass.extents.size()); }

  /// The stream's element at an offset, as it is in memory.
  std::string element(std::size_t stream, std::string_view offset) const;

  const std::string& stride(std::size_t stream, std::size_t axis) const { return strides_[stream][axis]; }
  std::string_view format(std::size_t stream) const { return memory_type(pass.body.streams[stream]); }

  /// Writes the body's instructions. `loaded` gives the expression that holds a stream's element.
  void body(const std::function<std::string(std::size_t stream)>& loaded);

  /// A store's value in the format of its stream.
  std::string stored(const Store& store) const;

  const Sweep& sweep;
  const Pass& pass;
  std::vector<std::size_t> loads;  ///< the streams that the body loads

 private:
  void add_line(std::string_view text);
  void declare_stream(std::size_t stream, const std::vector<Temporary>& temporaries);
  std::string expression(const Instr& instr);
  std::string callee(const Instr& call, std::size_t arity);

  Source& source_;
  Preamble& preamble_;
  bool is_wide_;
  bool inlines_calls_;
  std::size_t depth_ = 2;
  std::vector<std::vector<std::string>> strides_;
  std::vector<std::optional<std::int64_t>> shared_offsets_;  // of the streams in shared memory
  std::vector<std::size_t> addresses_;                       // the argument that each stream starts at
  std::string first_row_;                                    // the block's first coordinate along axis 0
};

void write_map(Writer& out);
void write_reduction(Writer& out);

}  // namespace fusible::detail::gpu
