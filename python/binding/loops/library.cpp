#include "library.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <deque>
#include <map>
#include <unordered_map>

#include "../ndarrays.h"
#include "../runner/plain_code.h"

namespace fusible::python::loops {
namespace {

using nb::handle;

// It is never destroyed, since loops run during exit, and it never gives up a reference.
struct Library {
  handle names = nb::module_::import_("fusible._runner.names").release();
  std::deque<Form> forms;
  std::unordered_map<PyObject*, Type> builtins;
  std::map<std::uint16_t, handle> functions;
  std::map<std::uint16_t, const Form*> composites;
  std::unordered_map<PyObject*, std::optional<std::uint16_t>> form_numbers;  // by their code
  std::map<std::pair<std::string, std::vector<DType>>, std::optional<Ufunc>> ufuncs;
};

// No static's guard is held during the import, in which another thread may get here.
Library& library() {
  static constinit Library* one = nullptr;
  if (one == nullptr) {
    auto fresh = std::make_unique<Library>();
    if (one == nullptr) one = fresh.release();
  }
  return *one;
}

Step load_step(handle row, int names) {
  static constexpr std::array verbs{"constant",
                                    "move",
                                    "operate",
                                    "operate_for_mask",
                                    "update",
                                    "attribute",
                                    "updated_attribute",
                                    "call",
                                    "tuple",
                                    "list",
                                    "slice",
                                    "item",
                                    "store",
                                    "unpack",
                                    "iterate",
                                    "next",
                                    "turn",
                                    "finish",
                                    "jump",
                                    "branch",
                                    "give",
                                    "end",
                                    "refuse"};
  const auto register_of = [&](handle given) {
    const int number = nb::cast<int>(given);
    return number >= 0 ? number : names + ~number;
  };
  const nb::object to = row[2];
  Step step{static_cast<Verb>(to_choice("loops", "verb", row[0], verbs)),
            nb::cast<int>(row[1]),
            to.is_none() ? -1 : register_of(to),
            {}};
  for (const handle from : row[3]) step.from.push_back(register_of(from));
  const nb::object detail = row[4];
  if (step.verb == Verb::constant) {
    step.words.resize(most_words);
    step.type = detail.is(Py_Ellipsis) ? Type{Sort::ellipsis} : Values().read(detail, step.words);
    step.words.resize(words_of(step.type));
  } else if (step.verb == Verb::call) {
    step.keywords = nb::cast<std::vector<std::string>>(detail);
  } else if (PyUnicode_Check(detail.ptr()) != 0) {
    step.name = nb::cast<std::string>(detail);
  } else if (!detail.is_none()) {
    step.number = nb::cast<int>(detail);
  }
  return step;
}

}  // namespace

const Form& load_form(handle bytes, handle code) {
  const nb::object fields = nb::module_::import_("marshal").attr("loads")(bytes);
  Form form{nb::cast<std::string>(library().names.attr("file_of")(code)),
            nb::cast<std::vector<std::string>>(fields[0]),
            nb::cast<int>(fields[1]),
            nb::cast<int>(fields[2]),
            nb::cast<int>(fields[3]),
            nb::cast<int>(fields[4]),
            {}};
  for (const handle row : fields[5]) form.steps.push_back(load_step(row, static_cast<int>(form.names.size())));
  return library().forms.emplace_back(std::move(form));
}

void refresh_builtins() {
  Library& all = library();
  for (const handle row : all.names.attr("new_rows")()) {
    const handle function = nb::object(row[1]).release();
    Type type = builtin_named(nb::cast<std::string>(row[0]));
    all.functions.try_emplace(type.number, function);
    type.is_ours = nb::cast<bool>(row[2]);
    all.builtins.try_emplace(function.ptr(), type);
  }
}

std::optional<Type> builtin_type(handle object) {
  const auto found = library().builtins.find(object.ptr());
  return found != library().builtins.end() ? std::optional(found->second) : std::nullopt;
}

Type call_builtin(Type builtin, std::span<const Type> types, Words words) {
  const auto function = library().functions.find(builtin.number);
  if (function == library().functions.end() || types.size() > 4) return {Sort::other};
  Values values;
  std::array<nb::object, 4> held;
  std::array<PyObject*, 4> arguments{};
  for (std::size_t i = 0, first = 0; i < types.size(); first += words_of(types[i++]))
    arguments[i] = (held[i] = values.make(types[i], words.subspan(first))).ptr();
  const nb::object result =
      nb::steal(PyObject_Vectorcall(function->second.ptr(), arguments.data(), types.size(), nullptr));
  if (result.is_valid()) return values.read(result, words.first(most_words));
  if (PyErr_ExceptionMatches(PyExc_KeyboardInterrupt) != 0) PyErr_SetInterrupt();
  PyErr_Clear();
  return {Sort::other};
}

std::optional<Ufunc> find_ufunc(std::string_view name, std::span<const DType> dtypes) {
  const std::pair key(std::string(name), std::vector(dtypes.begin(), dtypes.end()));
  if (const auto known = library().ufuncs.find(key); known != library().ufuncs.end()) return known->second;
  nb::list given;
  for (const DType dtype : dtypes) given.append(numpy_dtype(dtype));
  const nb::object found = library().names.attr("loop_of")(key.first, given);
  std::optional<Ufunc>& ufunc = library().ufuncs[key];
  if (found.is_none()) return ufunc;
  std::vector<DType> chosen;
  for (const handle dtype : found[2]) chosen.push_back(quick_dtype(dtype).value());
  return ufunc = loop_of_ufunc(nb::object(found[0]), nb::cast<int>(found[1]), std::move(chosen));
}

std::optional<std::uint16_t> form_number(handle function) {
  Library& all = library();
  nb::object code = runner::own_code(function);
  if (const auto known = all.form_numbers.find(code.ptr()); known != all.form_numbers.end()) return known->second;
  const nb::object form = all.names.attr("form_of")(code, function.attr("__globals__"));
  std::optional<std::uint16_t> number;
  if (!form.is_none() && all.forms.size() < UINT16_MAX) {
    load_form(form, code);
    number = all.forms.size() - 1;
  }
  return all.form_numbers[code.release().ptr()] = number;
}

const Form* composite_form(Type builtin) {
  Library& all = library();
  if (const auto known = all.composites.find(builtin.number); known != all.composites.end()) return known->second;
  const nb::object found = all.names.attr("composite")(std::string(detail::loops::name_of(builtin)));
  return all.composites[builtin.number] =
             found.is_none() ? nullptr : &load_form(nb::object(found[0]), nb::object(found[1]));
}

const Form& form_numbered(std::uint16_t number) { return library().forms[number]; }

}  // namespace fusible::python::loops
