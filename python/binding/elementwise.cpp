#include "define.h"
#include "fronts.h"
#include "module.h"
#include "ndarrays.h"
#include "scalars.h"

namespace fusible::python {
namespace {

using nb::handle;

// NumPy's `.real` and `.imag` are attributes, so those names are not taken for methods.
bool has_method(Op op) { return op != Op::real && op != Op::imag; }

PyObject* quick(Op op, handle x) { return quick_unary(op, x.ptr()); }
PyObject* quick(Op op, handle x, handle y) { return quick_binary(op, x.ptr(), y.ptr()); }
PyObject* quick(Op /*op*/, handle /*x*/, handle /*y*/, handle /*z*/) { return nullptr; }

template <class... Handles>
auto function_of(const char* name, Op op) {
  return [name, op](Handles... given) {
    const auto call = [&](Handles... operands) {
      if (PyObject* result = quick(op, operands...)) return nb::steal(result);
      return wrap([&] { return elementwise(op, std::array{Argument(name, operands).operand()...}); });
    };
    const std::array objects{given.ptr()...};
    if ((is_numpy_subclass(given) || ...)) return handover("apply")(name, to_tuple(objects));
    return like_arguments(call(own_operand(given)...), objects);
  };
}

void bind_op(nb::module_& module, const char* name, Op op, int arity, const char* doc) {
  const auto bind = [&](auto function, const std::string& first, const std::string& rest) {
    const auto signature = [&](const std::string& self) {
      return "def " + (name + ("(" + self + rest + ", /) -> Array"));
    };
    module.def(name, function, nb::sig(signature(first).c_str()), doc);
    if (has_method(op)) ArrayClass::def(name, function, nb::sig(signature("self").c_str()), doc);
  };
  if (arity == 1) bind(function_of<handle>(name, op), "x", "");
  if (arity == 2) bind(function_of<handle, handle>(name, op), "x1", ", x2");
  if (arity == 3) bind(function_of<handle, handle, handle>(name, op), "x1", ", x2, x3");
  module.attr("elementwise_names").attr("append")(name);
}

}  // namespace

void bind_elementwise(nb::module_& module) {
  module.attr("elementwise_names") = nb::list();
#define FUSIBLE_UNARY(name, rule, cost, doc) bind_op(module, #name, Op::name, 1, doc);
#define FUSIBLE_BINARY(name, rule, cost, doc) bind_op(module, #name, Op::name, 2, doc);
#define FUSIBLE_TERNARY(name, rule, cost, doc) bind_op(module, #name, Op::name, 3, doc);
  FUSIBLE_ELEMENTWISE_OPS(FUSIBLE_UNARY, FUSIBLE_BINARY, FUSIBLE_TERNARY)
#undef FUSIBLE_UNARY
#undef FUSIBLE_BINARY
#undef FUSIBLE_TERNARY
  bind_op(module, "recip", Op::reciprocal, 1, "Another name for reciprocal.");

  define(module, "clip", clip, nb::arg().none(), nb::arg("min") = nb::none(), nb::arg("max") = nb::none(),
         nb::sig("def clip(x, /, min=None, max=None) -> Array"),
         "x limited to the bounds that are given, in the dtype of x. NaN in any operand gives NaN.");
  module.def(
      "result_type",
      [](const nb::args& items) {
        std::vector<Array> arrays;
        std::vector<Operand> operands;
        arrays.reserve(items.size());
        for (const handle item : items) {
          if (!is_operand(item) && !is_numpy_array(item) && !PyLong_Check(item.ptr()) &&
              !PyFloat_Check(item.ptr())) {
            operands.emplace_back(arrays.emplace_back(zeros({}, to_dtype("result_type", item))));
            continue;
          }
          const Argument argument("result_type", item);
          operands.push_back(argument.operand().array() != nullptr ? arrays.emplace_back(argument.array())
                                                                   : argument.operand());
        }
        return wrap(result_type(operands));
      },
      nb::sig("def result_type(*arrays_and_dtypes)"),
      "The dtype that arithmetic on these arrays, dtypes and Python scalars gives.");
}

}  // namespace fusible::python
