#include <nanobind/stl/string_view.h>

#include "define.h"
#include "module.h"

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

linalg::MatrixNorm to_matrix_norm(const char* function, handle position) {
  return static_cast<linalg::MatrixNorm>(to_integer(function, position));
}

}  // namespace

void bind_linalg(nb::module_& module) {
  using namespace linalg;
  translate_errors();
  nb::module_ inner = module.def_submodule("linalg");
  define(inner, "cholesky", cholesky);
  define(inner, "det", det);
  define(inner, "slogdet", slogdet);
  define(inner, "eig", eig);
  define(inner, "eigh", eigh);
  define(inner, "eigvals", eigvals);
  define(inner, "eigvalsh", eigvalsh);
  define(inner, "inv", inv);
  define(inner, "qr", qr);
  define(inner, "svd", svd);
  define(inner, "svdvals", svdvals);
  define(inner, "solve", solve);
  define(inner, "solve_triangular", solve_triangular);
  define(inner, "matrix_rank", matrix_rank);
  define(inner, "pinv", pinv);
  define(inner, "outer", outer);
  define(inner, "cross", fused(cross));
  define(inner, "vecdot", fused(vecdot));
  define(inner, "vector_norm", fused(vector_norm));
  define<to_array, to_matrix_norm>(inner, "matrix_norm", fused(matrix_norm));
  define<to_array, to_offset>(inner, "trace", linalg::trace);
  define(inner, "matrix_power",
         [](handle x, std::int64_t n) { return unshared(matrix_power(to_array("matrix_power", x), n), x); });
  define(inner, "tensordot", [](const Array& a, const Array& b, handle axes, handle b_axes) {
    if (b_axes.is_none()) return tensordot(a, b, to_integer("tensordot", axes));
    return tensordot(a, b, to_axes("tensordot", axes).list().value(), to_axes("tensordot", b_axes).list().value());
  });
  inner.def("einsum", [](std::string_view subscripts, const nb::tuple& operands) {
    Array result = einsum(subscripts, to_arrays("einsum", operands));
    return wrap(operands.size() == 1 ? unshared(std::move(result), operands[0]) : std::move(result));
  });
}

}  // namespace fusible::python
