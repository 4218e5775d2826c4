#include <fusible/random.h>

#include "module.h"

namespace fusible::python {

using nb::handle;

void bind_random(nb::module_& module) {
  const auto any = nb::arg().none();
  module.def("random_key", [](handle seed) { return wrap(random::key(Argument("key", seed).operand())); }, any);
  module.def(
      "random_split",
      [](handle key, handle count) {
        return wrap(random::split(to_array("split", key), to_extent("split", count)));
      },
      any, any);
  module.def(
      "random_uniform",
      [](handle key, handle shape, handle dtype) {
        return wrap(
            random::uniform(to_array("uniform", key), to_dims("uniform", shape), to_dtype("uniform", dtype)));
      },
      any, any, any);
  module.def(
      "random_normal",
      [](handle key, handle shape, handle dtype) {
        return wrap(random::normal(to_array("normal", key), to_dims("normal", shape), to_dtype("normal", dtype)));
      },
      any, any, any);
  module.def(
      "random_integers",
      [](handle key, handle low, handle high, handle shape, handle dtype, bool endpoint) {
        return wrap(random::integers(to_array("integers", key), to_scalar("integers", low),
                                     to_scalar("integers", high), to_dims("integers", shape),
                                     to_dtype("integers", dtype), endpoint));
      },
      any, any, any, any, any, nb::arg());
  module.def(
      "random_order",
      [](handle key, handle count) {
        return wrap(random::permutation(to_array("permutation", key), to_extent("permutation", count)));
      },
      any, any);
  module.def(
      "random_permutation",
      [](handle key, handle x, handle axis) {
        return wrap(random::permutation(to_array("permutation", key), to_array("permutation", x),
                                        to_integer("permutation", axis)));
      },
      any, any, any);
}

}  // namespace fusible::python
