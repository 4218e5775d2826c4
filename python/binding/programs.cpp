// Programs, their specs, and files. python/fusible/_programs.py and _compile.py add the trees.
#include <fusible/detail/tracing.h>
#include <fusible/io.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <unordered_map>

#include "module.h"

namespace fusible::python {
namespace {

using nb::handle;

Weights to_weights(const char* function, handle mapping) {
  Weights weights;
  if (mapping.is_none()) return weights;
  for (const auto& [key, value] : nb::cast<nb::dict>(handle(&PyDict_Type)(mapping))) {
    if (!nb::isinstance<nb::str>(key))
      throw TypeError(std::string(function) + ": the key " + nb::repr(key).c_str() + " is not a string");
    const nb::bytes text(key.attr("encode")());
    weights.emplace(std::string(text.c_str(), text.size()), to_array(function, value));
  }
  return weights;
}

nb::dict wrap_weights(Weights weights) {
  nb::dict arrays;
  for (auto& [key, x] : weights) arrays[nb::str(key.data(), key.size())] = wrap(std::move(x));
  return arrays;
}

void bind_spec(nb::module_& module) {
  nb::class_<Spec> type(module, "Spec", nb::is_final(),
                        "The shape and dtype of a program's argument or result. Make one with spec.");
  type.attr("__module__") = "fusible";
  type.def_prop_ro(
      "shape", [](const Spec& spec) { return wrap(spec.shape); },
      "Each extent: a number, a name, or None if it is unknown.");
  type.def_prop_ro("dtype", [](const Spec& spec) { return wrap(spec.dtype); }, "The type of the elements.");
  type.def_ro("weak", &Spec::weak, "Whether it is a Python number, which takes the dtype of the arrays beside it.");
  type.def("__eq__", [](const Spec& a, const Spec& b) { return a == b; }, nb::is_operator());
  type.def("__hash__", [](const Spec& spec) { return std::hash<std::string>()(to_string(spec)); });
  type.def("__repr__", [](const Spec& spec) { return to_string(spec); });

  module.def(
      "spec",
      [](handle shape, handle dtype) {
        Spec spec{to_dims("spec", shape), to_dtype("spec", dtype)};
        for (const std::int64_t extent : spec.shape) {
          if (extent < 0 && symbol_name(extent).empty())
            throw ValueError("spec: the extent " + std::to_string(extent) + " is negative");
        }
        return spec;
      },
      nb::arg("shape"), nb::arg("dtype"),
      "Describes an argument for trace. A string in the shape is a symbolic extent.");
  module.def("spec_of", [](const Array& x) { return x.spec(); });
  type.def("__getstate__",
           [](const Spec& spec) { return nb::make_tuple(wrap(spec.shape), wrap(spec.dtype), spec.weak); });
  type.def("__setstate__", [](Spec& spec, const nb::tuple& state) {
    Shape shape;
    for (const handle extent : state[0])
      shape.push_back(extent.is_none() ? unknown_extent : to_extent("spec", extent));
    new (&spec) Spec{shape, to_dtype("spec", state[1]), nb::cast<bool>(state[2])};
  });
  module.def("signature_of", [](const nb::list& arrays) {
    std::vector<std::int64_t> words;
    for (const handle object : arrays) {
      const Array& x = *held_array(object);
      const std::int64_t kind = (x.is_traced() || detail::is_contiguous(x) ? 8 : 0) + (x.is_weak() ? 4 : 0) +
                                (x.is_scalar() ? 2 : 0) + (is_ndarray(object) ? 1 : 0);
      words.insert(words.end(), {static_cast<std::int64_t>(x.dtype()), kind, std::ssize(x.shape())});
      words.insert(words.end(), x.shape().begin(), x.shape().end());
    }
    return nb::bytes(words.data(), words.size() * sizeof(std::int64_t));
  });
}

// The arrays may be NumPy's, which are read in place.
nb::object call_program(const Program& program, const nb::args& objects) {
  return nb::module_::import_("fusible._programs").attr("call")(nb::find(program), objects);
}

void bind_program(nb::module_& module) {
  nb::class_<Program> type(module, "Program", nb::is_final(),
                           "A traced function, which prints, parses and runs. Make one with trace.");
  type.attr("__module__") = "fusible";
  type.def_static(
      "parse",
      [](std::string_view text, handle weights) { return Program::parse(text, to_weights("parse", weights)); },
      nb::arg("text"), nb::arg("weights") = nb::none(),
      "Reads the text that str gives, with the weights that it names. Nothing in it is run.");
  type.def_static("load", &Program::load, nb::arg("file"), "Reads a program from a file.");
  type.def("save", &Program::save, nb::arg("file"),
           "Writes the text, and beside it any large constants. A failure leaves old files whole.");
  type.def("__call__", call_program, nb::arg("arrays"), "Runs the program on arrays that fit its specs.");
  type.def("__str__", &Program::to_string);
  type.def("__repr__", &Program::to_string);
  type.def("__getstate__", [](const Program& program) {
    const nb::object text = nb::cast(detail::loadable_text(program));
    const nb::dict weights = wrap_weights(program.weights());
    return weights.empty() ? text : nb::make_tuple(text, weights);
  });
  type.def("__setstate__", [](Program& program, handle state) {
    const nb::tuple parts = nb::isinstance<nb::str>(state) ? nb::make_tuple(state, nb::none()) : nb::tuple(state);
    new (&program) Program(Program::parse(nb::cast<std::string_view>(parts[0]), to_weights("pickle", parts[1])));
  });
  type.def_prop_ro(
      "weights", [](const Program& program) { return wrap_weights(program.weights()); },
      "The constants that the text names and does not list. It does that only if they have millions of elements.");
  type.def("__eq__", &Program::operator==, nb::is_operator());
  type.def("__hash__", &Program::hash);
  type.def_prop_ro("argument_names", &Program::argument_names, "The name of each argument.");
  type.def_prop_ro("argument_specs", &Program::argument_specs, "The spec of each argument.");
  type.def_prop_ro("result_specs", &Program::result_specs, "The spec of each result.");
  type.def("eliminate_dead_code", &Program::eliminate_dead_code,
           "The program without the ops that no result needs.");
  type.def("eliminate_common_subexpressions", &Program::eliminate_common_subexpressions,
           "The program with each repeated op done once.");
  type.def("fold_constants", &Program::fold_constants,
           "The program with ops on constants replaced by their values.");
  type.def("optimize", &Program::optimize, "The program after all three passes. None changes a bit of any result.");
  type.def("explain", &Program::explain, nb::arg("sizes") = nb::dict(), nb::kw_only(), nb::arg("ir") = false,
           "The fused plan, as text. A symbolic extent that is not in sizes is taken to be 1000.");
  type.def("to_dot", &Program::to_dot, "A drawing, in Graphviz's language.");

  module.def("run", &Program::operator());
  module.def("returns_tuple", &Program::returns_tuple);
  module.def("trace", [](const Function& f, const std::vector<Spec>& specs, std::vector<std::string> names,
                         std::function<bool()> returns_tuple) {
    return trace(f, specs, {std::move(names), std::move(returns_tuple)});
  });
}

using Substitutes = std::unordered_map<PyObject*, Array>;
constinit thread_local Substitutes* own_substitutes = nullptr;

// Calls `f` with the first arguments, while the `captured` objects stand for the others.
Arrays call_with_substitutes(const Function& f, const nb::list& captured, const Arrays& arguments) {
  Substitutes substitutes;
  const auto first_hidden = arguments.end() - static_cast<std::ptrdiff_t>(captured.size());
  for (auto hidden = first_hidden; const handle object : captured) substitutes.emplace(object.ptr(), *hidden++);
  const auto end = [outer = std::exchange(own_substitutes, &substitutes)](int* count) {
    *count -= 1;
    own_substitutes = outer;
  };
  const std::unique_ptr<int, decltype(end)> scope(&++substitutions, end);
  Arrays results = f({arguments.begin(), first_hidden});
  for (auto hidden = first_hidden; const handle object : captured) {
    if (substitutes.at(object.ptr()).shape() != (hidden++)->shape())
      throw TypeError("it sets the shape of a captured array");
  }
  return results;
}

void bind_compiled(nb::module_& module) {
  using detail::Replay;
  nb::class_<Replay>(module, "Replay")
      .def("__init__",
           [](Replay* self, const Function& f, const Arrays& models, const nb::list& captured) {
             new (self) Replay([&](const Arrays& all) { return call_with_substitutes(f, captured, all); }, models);
           })
      .def("run", &Replay::operator())
      .def("writes", &Replay::writes);
  module.def("is_compiling", [] { return own_substitutes != nullptr; });
  module.def("is_under_trace", detail::is_under_trace);
  module.def("is_under_batch", detail::is_under_batch);
  module.def("is_out_of_reach", detail::is_out_of_reach);
  module.def("are_views_of_one_array", detail::are_views_of_one_array);
  module.def("view_of_part",
             [](const Array& z, std::string_view name) { return detail::view_of_part(z, op_named(name).first); });
}

}  // namespace

Array& substitute_for(handle array) {
  if (own_substitutes != nullptr) {
    if (const auto found = own_substitutes->find(array.ptr()); found != own_substitutes->end())
      return found->second;
  }
  return fields_of(array).array;
}

void bind_programs(nb::module_& module) {
  bind_compiled(module);
  bind_spec(module);
  bind_program(module);
  module.def("load", load);
  module.def("load_safetensors",
             [](const std::filesystem::path& file) { return wrap_weights(load_safetensors(file)); });
  module.def("save_safetensors", [](const std::filesystem::path& file, handle weights) {
    save_safetensors(file, to_weights("save", weights));
  });
  module.def("save", save);
}

}  // namespace fusible::python
