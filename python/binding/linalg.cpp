#include <nanobind/stl/string_view.h>

#include <fusible/linalg.h>
#include <fusible/manipulation.h>
#include <fusible/matmul.h>
#include "module.h"

// python/fusible/linalg.py and _products.py give these their signatures.
namespace fusible::python {

using nb::handle;

namespace {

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
    module.def(row.first, [row](handle x) { return wrap(row.second(to_array(row.first, x))); });
  }
  for (const auto& row : {std::pair("eig", &eig), std::pair("eigh", &eigh)}) {
    module.def(row.first, [row](handle x) {
      const auto [values, vectors] = row.second(to_array(row.first, x));
      return wrap_all({values, vectors});
    });
  }
  for (const auto& row : {std::pair("matrix_rank", &matrix_rank), std::pair("pinv", &pinv)}) {
    module.def(
        row.first,
        [row](handle x, handle rtol) {
          const Array matrices = to_array(row.first, x);
          return wrap(rtol.is_none() ? row.second(matrices, {})
                                     : row.second(matrices, Argument(row.first, rtol).operand()));
        },
        nb::arg("x"), nb::arg("rtol").none());
  }
  module.def("cholesky", [](handle x, bool upper) { return wrap(cholesky(to_array("cholesky", x), upper)); });
  module.def("slogdet", [](handle x) {
    const auto [sign, logarithm] = slogdet(to_array("slogdet", x));
    return wrap_all({sign, logarithm});
  });
  module.def("qr", [](handle x, bool complete) {
    const auto [q, r] = qr(to_array("qr", x), complete);
    return wrap_all({q, r});
  });
  module.def("svd", [](handle x, bool full) {
    const auto [u, s, vh] = svd(to_array("svd", x), full);
    return wrap_all({u, s, vh});
  });
  module.def("solve", [](handle a, handle b) { return wrap(solve(to_array("solve", a), to_array("solve", b))); });
  module.def("solve_triangular", [](handle a, handle b, bool upper, bool unit_diagonal) {
    return wrap(
        solve_triangular(to_array("solve_triangular", a), to_array("solve_triangular", b), upper, unit_diagonal));
  });
}

void bind_composites(nb::module_& module) {
  using namespace linalg;
  for (const auto& row : {std::pair("cross", &cross), std::pair("vecdot", &vecdot)}) {
    module.def(row.first, [row](handle a, handle b, handle axis) {
      const auto product = [&](const Array& x, const Array& y) {
        return row.second(x, y, to_integer(row.first, axis));
      };
      return fused(row.first, product, a, b);
    });
  }
  module.def("outer", [](handle a, handle b) { return wrap(outer(to_array("outer", a), to_array("outer", b))); });
  module.def("matrix_power", [](handle x, handle n) {
    return wrap(unshared(matrix_power(to_array("matrix_power", x), to_integer("matrix_power", n)), x));
  });
  module.def("diagonal", [](handle x, handle offset) {
    return wrap(diagonal(to_viewable("diagonal", x), to_offset("diagonal", offset)));
  });
  module.def(
      "trace",
      [](handle x, handle offset, handle dtype) {
        return wrap(
            linalg::trace(to_array("trace", x), to_offset("trace", offset), to_optional_dtype("trace", dtype)));
      },
      nb::arg("x"), nb::arg("offset"), nb::arg("dtype").none());
  module.def(
      "vector_norm",
      [](handle x, handle axis, bool keepdims, double ord) {
        return fused(
            "vector_norm",
            [&](const Array& array) { return vector_norm(array, to_axes("vector_norm", axis), keepdims, ord); }, x);
      },
      nb::arg("x"), nb::arg("axis").none(), nb::arg("keepdims"), nb::arg("ord"));
  module.def("matrix_norm", [](handle x, std::uint8_t ord, bool keepdims) {
    return fused(
        "matrix_norm",
        [&](const Array& array) { return matrix_norm(array, static_cast<MatrixNorm>(ord), keepdims); }, x);
  });
  module.def("tensordot", [](handle a, handle b, handle axes) {
    return wrap(tensordot(to_array("tensordot", a), to_array("tensordot", b), to_integer("tensordot", axes)));
  });
  module.def("tensordot_over", [](handle a, handle b, handle a_axes, handle b_axes) {
    return wrap(tensordot(to_array("tensordot", a), to_array("tensordot", b),
                          to_axes("tensordot", a_axes).list().value(),
                          to_axes("tensordot", b_axes).list().value()));
  });
  module.def("einsum", [](std::string_view subscripts, const nb::tuple& operands) {
    std::vector<Array> arrays;
    arrays.reserve(operands.size());
    for (const handle x : operands) arrays.push_back(to_array("einsum", x));
    Array result = einsum(subscripts, arrays);
    return wrap(operands.size() == 1 ? unshared(std::move(result), operands[0]) : std::move(result));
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
