#pragma once

#include <functional>

#include "backend/gpu/source/draft.h"

namespace fusible::detail::gpu {

/// Writes one sweep of a source. In its text, `I` is the type of an index, `cN` the coordinate along axis N,
/// `sN` the start of stream N and `vN` the value of instruction N.
class Writer {
 public:
  /// Declares the streams. `calls` counts the source's calls of library functions, in each copy of a body.
  Writer(const Sweep& sweep, const std::vector<Temporary>& temporaries, Draft& draft, int& calls);

  template <class... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    draft.line(format, std::forward<Args>(args)...);
  }

  /// The head of a loop of `k` over a thread's `width` elements.
  void unrolled(int width);

  /// A new argument, as an expression.
  std::string number(std::int64_t value) { return draft.argument(is_wide_ ? "i64" : "i32", {.value = value}); }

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
  std::string_view space(std::size_t stream) const { return shared_offsets_[stream] ? "LOCAL" : "GLOBAL"; }

  /// Writes the body's instructions. `loaded` gives the expression that holds a stream's element.
  void body(const std::function<std::string(std::size_t stream)>& loaded);

  /// A store's value in the format of its stream.
  std::string stored(const Store& store) const;

  Draft& draft;
  const Sweep& sweep;
  const Pass& pass;
  std::vector<std::size_t> loads;  ///< the streams that the body loads

 private:
  void declare_stream(std::size_t stream, const std::vector<Temporary>& temporaries);
  std::string expression(const Instr& instr);
  std::string callee(const Instr& call, std::size_t arity);

  bool is_wide_;
  bool inlines_calls_;
  std::vector<std::vector<std::string>> strides_;
  std::vector<std::optional<std::int64_t>> shared_offsets_;  // of the streams in shared memory
  std::vector<std::size_t> addresses_;                       // the argument that each stream starts at
  std::string first_row_;                                    // the block's first coordinate along axis 0
};

void write_map(Writer& out);
void write_reduction(Writer& out);

}  // namespace fusible::detail::gpu
