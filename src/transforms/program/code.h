#pragma once

#include "dispatch/op.h"
#include "dispatch/transform.h"
#include "fusible/program.h"

// The inside of a Program, and of each body of its control flow.
namespace fusible::detail {

/// The number of a value in its Code.
using Id = std::int32_t;

struct Instruction {
  AnyOp op;
  std::vector<std::variant<Id, Scalar>> operands;
  Id first = 0;  ///< its results are numbered from here
  Id results = 0;
  std::vector<Id> last_uses = {};  ///< the values that nothing later needs
  std::int32_t source = 0;         ///< where it was written, if it was traced while a profile ran
  bool in_place = false;           ///< whether this `update` or scatter changes its first operand; see `InPlace`
};

struct Code {
  std::vector<Spec> specs;  ///< of every value
  std::vector<Id> inputs;   ///< the arguments, then what it captured from outside
  std::size_t arguments = 0;
  std::vector<Instruction> instructions;
  std::vector<Id> outputs;

  std::vector<std::string> names;  ///< of a Program's arguments
  bool returns_tuple = true;

  std::size_t captures() const { return inputs.size() - arguments; }
  std::vector<Spec> specs_of(std::span<const Id> ids) const;

  /// Fills in `last_uses`. It is the last step in making a Code.
  void find_last_uses();
};

/// The library's own view of a Program.
struct ProgramHandle {
  static Program make(Code code) { return Program(std::make_shared<const Code>(std::move(code))); }
  static const Code& code(const Program& program) { return *program.code_; }
};

/// How many of a control op's operands are its own, and not captured by a body.
std::size_t own_operands(const Bodies& bodies, std::size_t operands);

/// The extent that each symbol has in one run.
using Bindings = std::map<std::int64_t, std::int64_t>;

/// Replays code through the door. `inputs` includes what it captured. One that nothing else can see is written in
/// place.
Arrays run(const Code& code, Arrays inputs, const Bindings& bindings = {});

/// Replays one instruction of `code`, with its operands from `values`, and puts its results there.
void step(const Code& code, const Instruction& instruction, std::vector<std::optional<Array>>& values,
          const Bindings& bindings);

Shape substitute(Shape shape, const Bindings& bindings);

/// A traced function, and the traced values from outside it that it used.
struct Staged {
  Code code;
  Arrays captured;
};

/// Traces `f`. With `keep_values`, what does not depend on the arguments is also computed, so code may branch on
/// it. A trace inside one that keeps none does not either.
Staged stage(const Function& f, const std::vector<Spec>& specs, bool keep_values = true);

/// In it, or in one of its bodies.
bool has_constant_on_gpu(const Code& code);

/// Starts a new version of the argument that is its first operand; see `InPlace`.
struct Renew {
  static constexpr std::string_view name = "assign";
  static constexpr Nature nature{.most = 2, .has_text = false};

  static Spec infer(const Call& call) { return call.array(0).spec(); }
};

/// A traced function that may write to its arguments, and return views of them. It has no text.
///
/// Values still never change. Only
/// the newest version of an argument and its views are the caller's memory. Each write is `in_place`, between two
/// of those.
struct InPlace {
  Code code;                  ///< its outputs are the results, and then the last version of each written argument
  std::vector<bool> written;  ///< for each argument
  std::vector<bool> viewed;   ///< for each argument, whether a result is a view of it
  std::vector<bool> is_view;  ///< for each result, whether it is a view of an argument
};

/// Traces `f` on arguments like these. Throws TypeError if running the code would differ from calling `f`.
InPlace stage_in_place(const Function& f, const Arrays& models);

/// A result of a run, as an array that shares no memory with an argument.
Array owned(const Array& x);

}  // namespace fusible::detail
