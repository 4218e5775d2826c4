// Derivatives, batching and control flow, over flat lists of arrays. The package's Python files add the trees.
#include <nanobind/stl/function.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include <fusible/transforms.h>
#include "module.h"

namespace fusible::python {

using nb::handle;

void bind_transforms(nb::module_& module) {
  module.def("value_and_grad", value_and_grad);
  module.def("vjp", vjp);
  module.def("jvp", jvp);
  module.def("jacobian", jacobian);
  module.def("checkpoint", checkpoint);
  module.def("stop_gradient", stop_gradient);
  module.def("custom_vjp", [](Function primal, decltype(CustomVjp::forward) forward,
                              decltype(CustomVjp::backward) backward, const Arrays& arguments) {
    return custom_vjp({std::move(primal), std::move(forward), std::move(backward)}, arguments);
  });
  module.def("vmap",
             [](const Function& f, const Arrays& arguments, const std::vector<std::optional<std::int64_t>>& axes) {
               std::vector<bool> varies;
               Arrays results = vmap(f, arguments, axes, &varies);
               return std::pair(std::move(results), std::vector<int>(varies.begin(), varies.end()));
             });
  module.def("cond", cond);
  module.def("while_loop", while_loop);
  module.def(
      "scan",
      [](const Function& step, const Arrays& carry, const Arrays& rows, handle length, bool reverse) {
        return scan(step, carry, rows, length.is_none() ? std::nullopt : std::optional(to_extent("scan", length)),
                    reverse);
      },
      nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg());

  module.def("from_scalar", [](handle value) { return from_scalar(to_scalar("asarray", value)); });
  module.def("is_weak", [](const Array& x) { return x.is_weak(); });
  module.def("is_traced", [](const Array& x) { return x.is_traced(); });
  module.def("peek", [](const Array& x) { return x.peek(); });
}

}  // namespace fusible::python
