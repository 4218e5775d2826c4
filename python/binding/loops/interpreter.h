#pragma once

#include "values.h"

namespace fusible::python::loops {

/// What a loop's code says of its variables.
struct Scope {
  explicit Scope(nb::handle code);

  bool is_function;
  nb::object locals;  ///< a set of names, those of cells too
  bool has_cells;

  /// For each input, its interned name, and whether it is a local of the loop's frame or of its routine.
  struct Name {
    nb::object text;
    bool is_local;
  };
  std::vector<Name> names;
};

/// The frame of the Python code that is running, for one run of a loop in it.
class Interpreter final : public Host {
 public:
  /// `walked` is what a `for` walks.
  Interpreter(const Loop& loop, Scope& scope, nb::handle walked);
  ~Interpreter() override;

  /// Not if the frame's names are in more than plain dicts.
  bool is_usable() const;

  /// Gives the variables their new values.
  void write(std::span<const Loop::Result> results);

  Type read(int number, const Input& input, Words words) override;
  std::string describe(int number) override;
  const Form& form_of(Type routine) override;
  const Form* composite(Type builtin) override;
  std::optional<Ufunc> ufunc(std::string_view name, std::span<const DType> dtypes) override;
  Routines routines(DType dtype) override;
  Caller caller() override;
  bool widens_real_operands() override { return Py_Version < 0x030e0000; }

 private:
  const Scope::Name& name_for(int number, const Input& input);
  nb::object find(int number, const Input& input);
  nb::object find_outer(nb::handle function, nb::handle name, const Input& input);
  nb::object find_in(nb::handle globals, nb::handle builtins, nb::handle name, const Input& input) const;
  nb::object find_attribute(nb::handle owner, nb::handle name, const Input& input) const;

  const Loop& loop_;
  Scope& scope_;
  nb::handle walked_;
  nb::handle frame_;
  nb::handle globals_;
  nb::object locals_;
  std::vector<nb::object> objects_;  // of each input
  Values values_;
};

}  // namespace fusible::python::loops
