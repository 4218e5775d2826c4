// python/fusible/_statistics.py gives these their signatures.
#include <fusible/statistics.h>

#include "module.h"

namespace fusible::python {
namespace {

using nb::handle;

std::optional<Array> to_optional_array(const char* function, handle object) {
  return object.is_none() ? std::nullopt : std::optional(to_array(function, object));
}

}  // namespace

void bind_statistics(nb::module_& module) {
  define(
      module, "diff", +[](handle x, handle axis, handle n, handle prepend, handle append) {
        return wrap(unshared(diff(to_array("diff", x), to_integer("diff", axis), to_integer("diff", n),
                                  to_optional_array("diff", prepend), to_optional_array("diff", append)),
                             x));
      });
  define(
      module, "count_nonzero", +[](handle x, handle axis, bool keepdims) {
        return fused(
            "count_nonzero",
            [&](const Array& array) { return count_nonzero(array, to_axes("count_nonzero", axis), keepdims); }, x);
      });
  define(
      module, "logsumexp", +[](handle x, handle axis, bool keepdims) {
        return fused(
            "logsumexp", [&](const Array& array) { return logsumexp(array, to_axes("logsumexp", axis), keepdims); },
            x);
      });
  define(
      module, "softmax", +[](handle x, handle axis) {
        return fused("softmax", [&](const Array& array) { return softmax(array, to_axes("softmax", axis)); }, x);
      });
}

}  // namespace fusible::python
