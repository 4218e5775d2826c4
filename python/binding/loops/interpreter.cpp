#include "interpreter.h"

#include <dlfcn.h>
#include <nanobind/stl/string.h>

#include "../ndarrays.h"
#include "../runner/plain_code.h"
#include "library.h"

namespace fusible::python::loops {
namespace {

using nb::handle;
using Way = Input::Way;

constexpr int optimized_flag = 1;  // of the code of a function

// These references are never given up.
struct Constants {
  static handle name(const char* text) { return PyUnicode_InternFromString(text); }
  static handle type(const char* name) { return nb::object(nb::module_::import_("types").attr(name)).release(); }

  handle locals = name("f_locals");
  handle globals = name("__globals__");
  handle builtins = name("__builtins__");
  handle function_of_method = name("__func__");
  handle bases = name("__mro__");
  handle members = name("__dict__");
  handle function = type("FunctionType");
  handle method = type("MethodType");
  handle slot = type("MemberDescriptorType");
  handle field =
      nb::object(nb::module_::import_("collections").attr("_tuplegetter")).release();  // of a named tuple
};

const Constants& constants() {
  static const Constants all;
  return all;
}

nb::object item_or_null(handle mapping, handle key) {
  if (PyDict_CheckExact(mapping.ptr())) return nb::borrow(PyDict_GetItem(mapping.ptr(), key.ptr()));
  nb::object item = nb::steal(PyObject_GetItem(mapping.ptr(), key.ptr()));
  PyErr_Clear();
  return item;
}

nb::object attribute_or_null(handle object, handle name) {
  nb::object value = nb::steal(PyObject_GetAttr(object.ptr(), name.ptr()));
  PyErr_Clear();
  return value;
}

Py_ssize_t position_in(handle names, handle name) {
  const Py_ssize_t position = PySequence_Index(names.ptr(), name.ptr());
  PyErr_Clear();
  return position;
}

nb::object function_in(handle routine) {
  return routine.type().is(constants().method) ? nb::getattr(routine, constants().function_of_method)
                                               : nb::borrow(routine);
}

nb::object default_of(handle function, handle name) {
  const nb::object code = runner::own_code(function);
  const Py_ssize_t from_end =
      position_in(nb::getattr(code, "co_varnames"), name) - nb::cast<Py_ssize_t>(code.attr("co_argcount"));
  const nb::object values = function.attr(from_end < 0 ? "__defaults__" : "__kwdefaults__");
  if (values.is_none()) return {};
  return from_end < 0 ? item_or_null(values, nb::int_(from_end)) : item_or_null(values, name);
}

nb::object class_member(handle owner, handle name) {
  for (const handle base : nb::getattr(owner.type(), constants().bases)) {
    const nb::object members = nb::getattr(base, constants().members);
    if (PySequence_Contains(members.ptr(), name.ptr()) == 1) return members[name];
  }
  return {};
}

// Whether reading the attribute runs nobody's code, and gives the same each time.
bool is_plain_attribute(handle owner, handle name) {
  if (PyType_GetSlot(Py_TYPE(owner.ptr()), Py_tp_getattro) != reinterpret_cast<void*>(PyObject_GenericGetAttr))
    return false;
  const nb::object member = class_member(owner, name);
  if (!member.is_valid() || PyType_GetSlot(Py_TYPE(member.ptr()), Py_tp_descr_get) == nullptr) return true;
  const handle kind = member.type();
  return kind.is(constants().function) || kind.is(constants().slot) || kind.is(constants().field);
}

}  // namespace

Scope::Scope(handle code)
    : is_function((nb::cast<int>(code.attr("co_flags")) & optimized_flag) != 0),
      locals(checked(
          PyFrozenSet_New((code.attr("co_varnames") + code.attr("co_cellvars") + code.attr("co_freevars")).ptr()))),
      has_cells(nb::len(code.attr("co_cellvars") + code.attr("co_freevars")) > 0) {}

Interpreter::Interpreter(const Loop& loop, Scope& scope, handle walked)
    : loop_(loop),
      scope_(scope),
      walked_(walked),
      frame_(reinterpret_cast<PyObject*>(PyEval_GetFrame())),
      globals_(PyEval_GetGlobals()),
      locals_(nb::getattr(frame_, constants().locals)) {}

// Before Python 3.13, a function's `f_locals` is a copy that the frame keeps, and it would keep dead arrays alive.
Interpreter::~Interpreter() {
  if (scope_.is_function && PyDict_CheckExact(locals_.ptr()) && Py_REFCNT(locals_.ptr()) == 2)
    PyDict_Clear(locals_.ptr());
}

bool Interpreter::is_usable() const {
  return PyDict_CheckExact(globals_.ptr()) && (scope_.is_function || locals_.is(globals_));
}

const Scope::Name& Interpreter::name_for(int number, const Input& input) {
  if (std::cmp_less_equal(scope_.names.size(), number)) scope_.names.resize(number + 1);
  Scope::Name& name = scope_.names[number];
  if (name.text.is_valid()) return name;
  name.text = checked(PyUnicode_InternFromString(input.name.c_str()));
  name.is_local = scope_.is_function && PySet_Contains(scope_.locals.ptr(), name.text.ptr()) == 1;
  return name;
}

// A variable that the loop assigns has its value in the compiled code, so it cannot be read by another way.
nb::object Interpreter::find_in(handle globals, handle builtins, handle name, const Input& input) const {
  if (!PyDict_CheckExact(globals.ptr())) return {};
  const bool is_loops = input.way != Way::variable && globals.is(globals_) && loop_.assigns(input.name) &&
                        !(scope_.is_function && PySet_Contains(scope_.locals.ptr(), name.ptr()) == 1);
  if (is_loops) return {};
  nb::object value = item_or_null(globals, name);
  return value.is_valid() || !builtins.is_valid() || !PyDict_CheckExact(builtins.ptr()) || loop_.assigns(input.name)
             ? value
             : item_or_null(builtins, name);
}

nb::object Interpreter::find_outer(handle function, handle name, const Input& input) {
  const nb::object code = runner::own_code(function);
  const auto has = [&](const char* names) {
    return PySequence_Contains(nb::getattr(code, names).ptr(), name.ptr()) == 1;
  };
  if (has("co_varnames") || has("co_cellvars")) return {};
  if (!has("co_freevars"))
    return find_in(nb::getattr(function, constants().globals), nb::getattr(function, constants().builtins), name,
                   input);
  if (scope_.has_cells && loop_.assigns(input.name)) return {};
  return attribute_or_null(function.attr("__closure__")[position_in(nb::getattr(code, "co_freevars"), name)],
                           nb::str("cell_contents"));
}

nb::object Interpreter::find_attribute(handle owner, handle name, const Input& input) const {
  if (input.way == Way::entry) return find_in(owner, {}, name, input);
  if (PyModule_CheckExact(owner.ptr())) return find_in(PyModule_GetDict(owner.ptr()), {}, name, input);
  if (!is_plain_attribute(owner, name)) return {};
  if (input.way != Way::updated && !loop_.assigns(input.name)) return attribute_or_null(owner, name);
  // Only an instance's own attribute stays as it is when it is stored again.
  const nb::object members = nb::steal(PyObject_GenericGetDict(owner.ptr(), nullptr));
  PyErr_Clear();
  if (input.way != Way::updated) return members.is(globals_) ? nb::object() : attribute_or_null(owner, name);
  const bool has_plain_store =
      PyType_GetSlot(Py_TYPE(owner.ptr()), Py_tp_setattro) == reinterpret_cast<void*>(PyObject_GenericSetAttr);
  return has_plain_store && members.is_valid() && !class_member(owner, name).is_valid()
             ? find_in(members, {}, name, input)
             : nb::object();
}

nb::object Interpreter::find(int number, const Input& input) {
  const Scope::Name& name = name_for(number, input);
  if (input.way == Way::variable) {
    if (input.name.empty()) return nb::borrow(walked_);
    return name.is_local ? item_or_null(locals_, name.text)
                         : find_in(globals_, PyEval_GetBuiltins(), name.text, input);
  }
  const handle parent = std::cmp_less(input.parent, objects_.size()) ? handle(objects_[input.parent]) : handle();
  if (!parent.is_valid()) return {};
  if (input.way == Way::attribute || input.way == Way::updated || input.way == Way::entry)
    return find_attribute(parent, name.text, input);
  if (input.way == Way::owner)
    return parent.type().is(constants().method) ? nb::getattr(parent, "__self__") : nb::object();
  const nb::object function = function_in(parent);
  if (!function.type().is(constants().function)) return {};
  return input.way == Way::outer ? find_outer(function, name.text, input) : default_of(function, name.text);
}

Type Interpreter::read(int number, const Input& input, Words words) {
  nb::object found = find(number, input);
  if (std::cmp_less_equal(objects_.size(), number)) objects_.resize(number + 8);
  const handle object = objects_[number] = std::move(found);
  if (!object.is_valid()) return {};
  const auto input_number = static_cast<std::uint16_t>(number);
  if (PyModule_CheckExact(object.ptr())) return {.sort = Sort::object, .input = input_number};
  if (PyCallable_Check(object.ptr()) == 0) {
    if (const Type type = values_.read(object, words); type.sort != Sort::other) return type;
  } else if (const std::optional<Type> builtin = builtin_type(object)) {
    return !builtin->is_ours || detail::is_direct_on_host() ? *builtin : Type{Sort::other};
  } else if (const nb::object function = function_in(object); function.type().is(constants().function)) {
    if (const std::optional<std::uint16_t> form = form_number(function))
      return {.sort = Sort::routine, .is_bound = !function.is(object), .input = input_number, .number = *form};
  }
  if (PyType_Check(object.ptr()) || is_numpy_dtype(object)) {
    const std::optional<DType> dtype = quick_dtype(object);
    const bool is_exact =
        dtype && dtype != DType::float16 && (PyType_Check(object.ptr()) || object.is(numpy_dtype(*dtype)));
    if (is_exact) return {.sort = Sort::dtype, .dtype = *dtype, .is_callable = PyType_Check(object.ptr()) != 0};
  }
  return {.sort = Sort::object, .input = input_number};
}

void Interpreter::write(std::span<const Loop::Result> results) {
  std::vector<nb::object> values;
  values.reserve(results.size());
  for (const Loop::Result& result : results) values.push_back(values_.make(result.type, result.words));
  const bool is_copy = scope_.is_function && PyDict_CheckExact(locals_.ptr());
  if (is_copy && scope_.has_cells) nb::getattr(frame_, constants().locals);  // another thread may have changed one
  for (auto value = values.begin(); const Loop::Result& result : results) {
    const Scope::Name& name = name_for(result.input, *result.variable);
    (name.is_local ? handle(locals_) : globals_)[name.text] = *value++;
  }
  // The stable ABI leaves this out, and Python 3.13 needs it no longer.
  static const auto to_frame =
      reinterpret_cast<void (*)(PyObject*, int)>(dlsym(RTLD_DEFAULT, "PyFrame_LocalsToFast"));
  if (is_copy) to_frame(frame_.ptr(), 0);
}

std::string Interpreter::describe(int number) {
  return nb::cast<std::string>(nb::module_::import_("fusible._runner.names").attr("describe")(objects_[number]));
}

const Form* Interpreter::composite(Type builtin) { return composite_form(builtin); }

const Form& Interpreter::form_of(Type routine) { return form_numbered(routine.number); }

std::optional<Ufunc> Interpreter::ufunc(std::string_view name, std::span<const DType> dtypes) {
  return find_ufunc(name, dtypes);
}

Routines Interpreter::routines(DType dtype) { return routines_of(dtype); }

Host::Caller Interpreter::caller() { return call_builtin; }

}  // namespace fusible::python::loops
