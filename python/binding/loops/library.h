#pragma once

#include "values.h"

// What a loop may call: the builtins of python/fusible/_runner/names.py, and the user's functions.
namespace fusible::python::loops {

/// From what python/fusible/_runner/forms.py wrote. It lasts as long as the process.
const Form& load_form(nb::handle bytes, nb::handle code);

/// Learns the names of functions from modules that have been imported since it last did.
void refresh_builtins();

std::optional<Type> builtin_type(nb::handle object);
Type call_builtin(Type builtin, std::span<const Type> types, Words words);
std::optional<Ufunc> find_ufunc(std::string_view name, std::span<const DType> dtypes);

/// The number of a function's form, if it has one.
std::optional<std::uint16_t> form_number(nb::handle function);
const Form* composite_form(Type builtin);
const Form& form_numbered(std::uint16_t number);

}  // namespace fusible::python::loops
