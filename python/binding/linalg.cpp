#include <nanobind/stl/string_view.h>

#include <fusible/linalg.h>
#include <fusible/manipulation.h>
#include <fusible/matmul.h>
#include "convert.h"

// python/fusible/linalg.py and _products.py give these their signatures.
namespace fusible::python {

using nb::handle;

namespace {

Array array_of(const char* function, handle x) { return Argument(function, x).array(); }

nb::tuple results(std::initializer_list<Array> arrays) {
  nb::list list;
  for (Array array : arrays) list.append(wrap(std::move(array)));
  return nb::tuple(list);
}

void translate_errors() {
  const handle type = nb::object(nb::module_::import_("numpy.linalg").attr("LinAlgError")).release();
  nb::register_exception_translator(
      [](const std::exception_ptr& error, void* python_type) {
        try {
          std::rethrow_exception(error);
        } catch (const linalg::LinAlgError& e) {
          PyErr_SetString(static_cast<PyObject*>(python_type), e.what());
        }
      },
      type.ptr());
}

void bind_factorizations(nb::module_& module) {
  using namespace linalg;
  using Plain = std::pair<const char*, Array (*)(const Array&)>;
  for (const Plain& row : {Plain{"det", det}, Plain{"eigvals", eigvals}, Plain{"eigvalsh", eigvalsh},
                           Plain{"inv", inv}, Plain{"svdvals", svdvals}}) {
    module.def(row.first, [row](handle x) { return wrap(row.second(array_of(row.first, x))); });
  }
  for (const auto& row : {std::pair("eig", &eig), std::pair("eigh", &eigh)}) {
    module.def(row.first, [row](handle x) {
      const auto [values, vectors] = row.second(array_of(row.first, x));
      return results({values, vectors});
    });
  }
  for (const auto& row : {std::pair("matrix_rank", &matrix_rank), std::pair("pinv", &pinv)}) {
    module.def(
        row.first,
        [row](handle x, handle rtol) {
          const Array matrices = array_of(row.first, x);
          return wrap(rtol.is_none() ? row.second(matrices, {})
                                     : row.second(matrices, Argument(row.first, rtol).operand()));
        },
        nb::arg("x"), nb::arg("rtol").none());
  }
  module.def("cholesky", [](handle x, bool upper) { return wrap(cholesky(array_of("cholesky", x), upper)); });
  module.def("slogdet", [](handle x) {
    const auto [sign, logarithm] = slogdet(array_of("slogdet", x));
    return results({sign, logarithm});
  });
  module.def("qr", [](handle x, bool complete) {
    const auto [q, r] = qr(array_of("qr", x), complete);
    return results({q, r});
  });
  module.def("svd", [](handle x, bool full) {
    const auto [u, s, vh] = svd(array_of("svd", x), full);
    return results({u, s, vh});
  });
  module.def("solve", [](handle a, handle b) { return wrap(solve(array_of("solve", a), array_of("solve", b))); });
  module.def("solve_triangular", [](handle a, handle b, bool upper, bool unit_diagonal) {
    return wrap(
        solve_triangular(array_of("solve_triangular", a), array_of("solve_triangular", b), upper, unit_diagonal));
  });
}

void bind_composites(nb::module_& module) {
  using namespace linalg;
  for (const auto& row : {std::pair("cross", &cross), std::pair("vecdot", &vecdot)}) {
    module.def(row.first, [row](handle a, handle b, handle axis) {
      return wrap(row.second(array_of(row.first, a), array_of(row.first, b), to_integer(row.first, axis)));
    });
  }
  module.def("outer", [](handle a, handle b) { return wrap(outer(array_of("outer", a), array_of("outer", b))); });
  module.def("matrix_power", [](handle x, handle n) {
    return wrap(matrix_power(array_of("matrix_power", x), to_integer("matrix_power", n)));
  });
  module.def("diagonal", [](handle x, handle offset) {
    return wrap(diagonal(array_of("diagonal", x), to_integer("diagonal", offset)));
  });
  module.def(
      "trace",
      [](handle x, handle offset, handle dtype) {
        return wrap(
            linalg::trace(array_of("trace", x), to_integer("trace", offset), to_optional_dtype("trace", dtype)));
      },
      nb::arg("x"), nb::arg("offset"), nb::arg("dtype").none());
  module.def(
      "vector_norm",
      [](handle x, handle axis, bool keepdims, double ord) {
        return wrap(vector_norm(array_of("vector_norm", x), to_axes("vector_norm", axis), keepdims, ord));
      },
      nb::arg("x"), nb::arg("axis").none(), nb::arg("keepdims"), nb::arg("ord"));
  module.def("matrix_norm", [](handle x, std::uint8_t ord, bool keepdims) {
    return wrap(matrix_norm(array_of("matrix_norm", x), static_cast<MatrixNorm>(ord), keepdims));
  });
  module.def("tensordot", [](handle a, handle b, handle axes) {
    return wrap(tensordot(array_of("tensordot", a), array_of("tensordot", b), to_integer("tensordot", axes)));
  });
  module.def("tensordot_over", [](handle a, handle b, handle a_axes, handle b_axes) {
    return wrap(tensordot(array_of("tensordot", a), array_of("tensordot", b),
                          to_axes("tensordot", a_axes).list().value(),
                          to_axes("tensordot", b_axes).list().value()));
  });
  module.def("einsum", [](std::string_view subscripts, const nb::tuple& operands) {
    std::vector<Array> arrays;
    arrays.reserve(operands.size());
    for (const handle x : operands) arrays.push_back(array_of("einsum", x));
    return wrap(einsum(subscripts, arrays));
  });
}

}  // namespace

void bind_linalg(nb::module_& module) {
  translate_errors();
  nb::module_ inner = module.def_submodule("linalg");
  bind_factorizations(inner);
  bind_composites(inner);
}

}  // namespace fusible::python
