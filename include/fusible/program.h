#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "fusible/io.h"
#include "fusible/spec.h"
#include "fusible/transforms.h"

namespace fusible {

namespace detail {
struct Code;
struct ProgramHandle;
}  // namespace detail

/// A traced function: public ops with their arguments as written, over values that have only specs. It is
/// immutable.
class Program {
 public:
  /// Reads the text that `to_string` writes. Nothing in it is run. Throws ParseError.
  static Program parse(std::string_view text);

  /// Likewise for a text that names some of its constants.
  static Program parse(std::string_view text, const Weights& weights);

  /// `parse`, from the files that `save` writes.
  static Program load(const std::filesystem::path& file);

  /// Writes the text. Large constants go beside it, under its name with ".safetensors" added. If that fails, the
  /// old files are left whole.
  void save(const std::filesystem::path& file) const;

  /// Runs the program on arrays that fit its specs. Shared memory is read in place, and only during the call.
  Arrays operator()(const Arrays& arguments) const;

  std::vector<std::string> argument_names() const;
  std::vector<Spec> argument_specs() const;
  std::vector<Spec> result_specs() const;

  /// Whether the results are written as a tuple. If not, there is exactly one.
  bool returns_tuple() const;

  /// Whether it captured a value of a transform that was running when it was traced, and so must not outlive that.
  bool captures_traced() const;

  /// @name Passes. None changes a bit of any result.
  /// @{
  Program eliminate_dead_code() const;
  Program eliminate_common_subexpressions() const;
  Program fold_constants() const;
  /// All three.
  Program optimize() const { return fold_constants().eliminate_common_subexpressions().eliminate_dead_code(); }
  /// @}

  /// The fused plan, as `explain` gives it. A symbol that is not in `sizes` is taken to be 1000.
  std::string explain(const std::map<std::string, std::int64_t>& sizes = {}, bool ir = false) const;

  /// A drawing, in Graphviz's language.
  std::string to_dot() const;

  /// The text. docs/programs.md has its grammar.
  std::string to_string() const;

  /// The constants that the text names and does not list. It does that only if they have millions of elements.
  Weights weights() const;

  /// Equal for equal programs.
  std::size_t hash() const;

  /// Structural equality: the names of values and symbols do not matter, and every bit of a constant does.
  bool operator==(const Program& other) const;

 private:
  friend struct detail::ProgramHandle;
  explicit Program(std::shared_ptr<const detail::Code> code) : code_(std::move(code)) {}

  std::shared_ptr<const detail::Code> code_;
};

/// What `trace` cannot learn from a C++ function.
struct TraceOptions {
  std::vector<std::string> names = {};  ///< of the arguments
  /// Asked once the function has returned. By default, a single result is not a tuple.
  std::function<bool()> returns_tuple = nullptr;
};

/// Records what `f` does to values with these specs. Arrays that it captures are read now.
Program trace(const Function& f, const std::vector<Spec>& specs, const TraceOptions& options = {});

/// A function that traces `f` once for each list of specs, and replays the program. Threads may share it.
Function compile(Function f);

}  // namespace fusible
