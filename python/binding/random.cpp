#include "define.h"
#include "module.h"

namespace fusible::python {

void bind_random(nb::module_& module) {
  nb::module_ inner = module.def_submodule("random");
  define(inner, "key", random::key);
  define<to_array, to_extent>(inner, "split", random::split);
  define(inner, "uniform", random::uniform);
  define(inner, "normal", random::normal);
  define(inner, "integers", random::integers);
  define(inner, "permutation", [](const Array& key, nb::handle x, nb::handle axis) {
    const char* name = "permutation";
    if (axis.is(nb::ellipsis())) return random::permutation(key, to_extent(name, x));
    return random::permutation(key, to_array(name, x), to_integer(name, axis));
  });
}

}  // namespace fusible::python
