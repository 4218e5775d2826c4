#pragma once

#include <fusible/fusible.h>

#include "convert.h"

// Binds functions of the C++ API. Each argument is read as its parameter's type says, and errors name the function.
namespace fusible::python {

inline constexpr std::array norm_names{"backward", "ortho", "forward"};

/// An operand that may be None.
struct OptionalArgument {
  OptionalArgument(const char* function, nb::handle object) {
    if (!object.is_none()) argument.emplace(function, object);
  }
  operator std::optional<Operand>() const { return argument ? std::optional(argument->operand()) : std::nullopt; }

  std::optional<Argument> argument;
};

/// Something that converts to a T.
template <class T>
auto read(const char* function, nb::handle object) {
  const auto choice = [&](const char* parameter, const auto& names) {
    return to_choice(function, parameter, object, names);
  };
  // clang-format off
  if constexpr (std::same_as<T, nb::handle>) return object;
  else if constexpr (std::same_as<T, Array>) return to_array(function, object);
  else if constexpr (std::same_as<T, Arrays>) return to_arrays(function, object);
  else if constexpr (std::same_as<T, Operand>) return Argument(function, object);
  else if constexpr (std::same_as<T, std::optional<Operand>>) return OptionalArgument(function, object);
  else if constexpr (std::same_as<T, Scalar>) return to_scalar(function, object);
  else if constexpr (std::same_as<T, bool>) return static_cast<bool>(nb::bool_(object));
  else if constexpr (std::same_as<T, std::int64_t>) return to_integer(function, object);
  else if constexpr (std::same_as<T, double>) return to_double(function, object);
  else if constexpr (std::same_as<T, DType>) return to_dtype(function, object);
  else if constexpr (std::same_as<T, Dims>) return to_dims(function, object);
  else if constexpr (std::same_as<T, Axes>) return to_axes(function, object);
  else if constexpr (std::same_as<T, Bounds>) return T(choice("mode", std::array{"raise", "clip"}));
  else if constexpr (std::same_as<T, Side>) return T(choice("side", std::array{"left", "right"}));
  else if constexpr (std::same_as<T, GridOrder>) return T(choice("indexing", std::array{"xy", "ij"}));
  else if constexpr (std::same_as<T, fft::Norm>) return T(choice("norm", norm_names));
  else if constexpr (std::same_as<T, nn::Approximate>) return T(choice("approximate", std::array{"none", "tanh"}));
  else if constexpr (std::same_as<T, nn::Reduce>) return T(choice("reduction", std::array{"none", "mean", "sum"}));
  else return object.is_none() ? T() : T(read<typename T::value_type>(function, object));
  // clang-format on
}

/// A result. A struct of arrays becomes a tuple.
template <class T>
auto to_python(T&& result) {
  static_assert(!std::is_reference_v<T>);
  if constexpr (std::derived_from<T, nb::object>) {
    return T(std::forward<T>(result));
  } else if constexpr (std::same_as<T, Arrays>) {
    return wrap_all(std::forward<T>(result));
  } else if constexpr (!std::is_aggregate_v<T>) {
    return wrap(std::forward<T>(result));
  } else if constexpr (sizeof(T) == 2 * sizeof(Array)) {
    auto& [first, second] = result;
    return nb::make_tuple(std::move(first), std::move(second));
  } else if constexpr (sizeof(T) == 3 * sizeof(Array)) {
    auto& [first, second, third] = result;
    return nb::make_tuple(std::move(first), std::move(second), std::move(third));
  } else {
    auto& [first, second, third, fourth] = result;
    return nb::make_tuple(std::move(first), std::move(second), std::move(third), std::move(fourth));
  }
}

template <class T, std::size_t Position, auto... Readers>
auto read_at(const char* function, nb::handle object) {
  if constexpr (Position < sizeof...(Readers)) {
    return std::get<Position>(std::tuple(Readers...))(function, object);
  } else {
    return read<std::remove_cvref_t<T>>(function, object);
  }
}

template <std::size_t>
using Given = nb::handle;

template <auto... Readers, class Result, class... Parameters, std::size_t... I>
auto reading(const char* name, auto function, std::function<Result(Parameters...)>* /*signature*/,
             std::index_sequence<I...> /*positions*/) {
  const auto call = [name, function](Given<I>... objects) {
    return to_python(function(read_at<Parameters, I, Readers...>(name, objects)...));
  };
  return std::tuple(call, (static_cast<void>(I), nb::arg().none())...);
}

template <class Result, class... Parameters>
std::index_sequence_for<Parameters...> positions_of(std::function<Result(Parameters...)>* /*signature*/) {
  return {};
}

/// `Readers` take the place of `read` for the first parameters. `extra` is what nanobind takes. A function that has
/// a docstring is public, and the others get their signatures in the package's Python files.
template <auto... Readers>
void define(nb::module_& module, const char* name, auto function, const auto&... extra) {
  decltype(std::function(function))* signature = nullptr;
  const auto bind = [&](const auto& call, [[maybe_unused]] const auto&... unnamed) {
    if constexpr (sizeof...(extra) > 0) {
      module.def(name, call, extra...);
    } else {
      module.def(name, call, unnamed...);
    }
  };
  std::apply(bind, reading<Readers...>(name, function, signature, positions_of(signature)));
}

/// Adds a class for a result of several arrays.
inline nb::handle named_tuple(nb::module_& module, const char* name, const char* fields) {
  const nb::object make = nb::module_::import_("collections").attr("namedtuple");
  module.attr(name) = make(name, fields, nb::arg("module") = module.attr("__name__"));
  return module.attr(name);
}

/// For a function of several ops whose result is no view. If an operand is shared, each op would run at once and
/// store its result. So they are recorded as if it were not, and run together.
template <class... Parameters>
auto fused(Array (*function)(Parameters...)) {
  return [function](Parameters... values) {
    constexpr auto is_shared = []<class T>(const T& x) {
      if constexpr (std::same_as<T, Array>) return detail::is_shared(x);
      return false;
    };
    constexpr auto lent = []<class T>(const T& x) {
      if constexpr (std::same_as<T, Array>) return detail::lent(x);
      return x;
    };
    if (!(is_shared(values) || ...) || detail::is_under_transform()) return function(values...);
    const std::tuple unchanging{lent(values)...};
    Array result = std::apply(function, unchanging);
    eval(result);
    return result;
  };
}

}  // namespace fusible::python
