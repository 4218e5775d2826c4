#include "natives.h"

namespace fusible::python {

const Native* find_native(std::string_view name) {
  const std::string word = " " + std::string(name) + " ";
  for (const std::span<const Native> family : {natives_that_make(), natives_that_view(), natives_that_compute()}) {
    for (const Native& native : family) {
      if (std::string(" ").append(native.names).append(" ").find(word) != std::string::npos) return &native;
    }
  }
  return nullptr;
}

nb::object try_native(const Native& native, const Arguments& call) {
  Bound bound{};
  const std::size_t positional = call.positional();
  if (positional < native.fewest || positional > bound.size()) return {};
  for (std::size_t i = 0; i < positional; ++i) {
    if (native.parameters[i] == nullptr || *native.parameters[i] == '*') return {};
    bound[i] = call.objects[i];
  }
  for (std::size_t i = positional; i < call.objects.size(); ++i) {
    PyObject* keyword = PyTuple_GetItem(call.keywords, static_cast<Py_ssize_t>(i - positional));
    std::size_t place = 0;
    for (const char* name : native.parameters) {
      if (name == nullptr) return {};
      if (*name == '*') continue;
      if (*name != '\0' && PyUnicode_CompareWithASCIIString(keyword, name) == 0) break;
      place += 1;
    }
    if (place < positional || place == bound.size()) return {};
    bound[place] = call.objects[i];
  }
  return native.run(bound);
}

std::optional<std::int64_t> integer_in(nb::handle object) {
  if (PyLong_CheckExact(object.ptr())) {
    int overflow = 0;
    const long long value = PyLong_AsLongLongAndOverflow(object.ptr(), &overflow);
    return overflow == 0 ? std::optional<std::int64_t>(value) : std::nullopt;
  }
  if (numpy_scalar_dtype(object) != DType::int64) return std::nullopt;
  return *static_cast<const std::int64_t*>(numpy_scalar_value(object));
}

// A number far below zero would stand for a symbol.
std::optional<Dims> dims_in(nb::handle object) {
  const bool is_tuple = PyTuple_CheckExact(object.ptr());
  const Py_ssize_t size = is_tuple ? Py_SIZE(object.ptr()) : 1;
  std::optional<Dims> dims(std::in_place);
  for (Py_ssize_t i = 0; i < size; ++i) {
    const std::optional<std::int64_t> one = integer_in(is_tuple ? PyTuple_GetItem(object.ptr(), i) : object);
    if (!one || *one < -static_cast<std::int64_t>(max_rank)) return std::nullopt;
    dims->push_back(*one);
  }
  return dims;
}

}  // namespace fusible::python
