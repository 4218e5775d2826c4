// New arrays and views, and the exchange of memory with NumPy. The package's Python files give these their
// signatures.
#include "define.h"
#include "lists.h"
#include "module.h"
#include "ndarrays.h"

namespace fusible::python {
namespace {

using nb::handle;

// zeros, ones and their kin are all `full` in C++, so its errors are given the name that the user called.
template <class Make>
nb::object named(const char* function, Make make) {
  const auto renamed = [&](const Error& error) {
    const std::string_view message = error.what();
    return message.starts_with("full:") ? std::string(function).append(message.substr(4)) : std::string(message);
  };
  try {
    return wrap(make());
  } catch (const ValueError& error) {
    throw ValueError(renamed(error));
  } catch (const TypeError& error) {
    throw TypeError(renamed(error));
  } catch (const OverflowError& error) {
    throw OverflowError(renamed(error));
  }
}

Memory plain_memory(handle ndarray) {
  std::optional<Memory> memory = memory_of(ndarray);
  if (!memory) throw TypeError("asarray: expected a plain and aligned NumPy array, with one of Fusible's dtypes");
  return *std::move(memory);
}

}  // namespace

void bind_creation(nb::module_& module) {
  const auto any = nb::arg().none();
  module.def("copy_from", [](handle ndarray) { return wrap(copy_from(plain_memory(ndarray))); });
  module.def(
      "from_plain_list",
      [](handle object) {
        std::optional<Array> array = from_plain_list(object);
        return array ? wrap(*std::move(array)) : nb::none();
      },
      any, nb::sig("def from_plain_list(items: object, /) -> Array | None"));
  module.def("borrow", [](handle ndarray) { return wrap(borrow(plain_memory(ndarray))); });
  // The bits of bfloat16 pass as uint16.
  module.def("borrow_bits", [](handle ndarray) {
    Memory memory = plain_memory(ndarray);
    if (std::exchange(memory.dtype, DType::bfloat16) != DType::uint16) throw TypeError("expected uint16");
    return wrap(borrow(memory));
  });
  module.def("share_bits", [](const Array& x) {
    Memory memory = share(x);
    if (std::exchange(memory.dtype, DType::uint16) != DType::bfloat16) throw TypeError("expected bfloat16");
    return view_as_numpy(std::move(memory));
  });
  module.def(
      "dtype_of", [](handle dtype, const char* function) { return wrap(to_dtype(function, dtype)); }, any,
      nb::arg("function") = "dtype");
  module.def("share", [](const Array& x) { return view_as_numpy(share(x)); });

  module.def(
      "full",
      [](const char* function, handle shape, handle value, handle dtype) {
        return named(function, [&] {
          return full(to_dims(function, shape), Argument(function, value).operand(),
                      read<std::optional<DType>>(function, dtype));
        });
      },
      any, any, any, any);
  module.def(
      "full_like",
      [](const char* function, const Array& x, handle value, handle dtype) {
        return named(function, [&] {
          return full_like(x, Argument(function, value).operand(), read<std::optional<DType>>(function, dtype));
        });
      },
      any, any, any, any);
  define(module, "arange",
         [](const Scalar& start, const Scalar& stop, const Scalar& step, std::optional<DType> dtype) {
           return arange(start, stop, step, dtype);
         });
  define(module, "linspace", linspace);
  define<to_integer, to_integer, to_offset>(module, "eye", eye);
  module.def(
      "astype", [](const Array& x, handle dtype) { return wrap(astype(x, to_dtype("astype", dtype))); }, any, any);

  define<to_viewable>(
      module, "reshape", reshape, nb::arg("x"), nb::arg("shape"), nb::kw_only(), nb::arg("copy") = nb::none(),
      "The same elements in C order with another shape, in which one extent may be -1. A view where strides "
      "allow.");
  define<to_viewable>(module, "permute_dims", permute_dims, nb::arg("x"), nb::arg("axes"),
                      "A view whose axis i is axis axes[i] of x.");
  define<to_viewable>(module, "matrix_transpose", matrix_transpose, nb::arg("x"),
                      "A view with the last two axes swapped.");
  define<to_unshared>(module, "broadcast_to", broadcast_to, nb::arg("x"), nb::arg("shape"),
                      "A read-only view of x, repeated to fill the shape.");
}

}  // namespace fusible::python
