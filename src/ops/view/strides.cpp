#include "fusible/strides.h"
#include "core/fail.h"
#include "fusible/detail/sharing.h"
#include "runtime/cell.h"

namespace fusible {

using namespace detail;

Dims strides(const Array& x) {
  if (!is_fixed(x.shape())) fail<TypeError>("strides: a traced {} has no fixed strides", to_string(x.spec()));
  return Handle::layout(x).strides;
}

bool is_writable(const Array& x) { return Handle::writable(x); }

bool is_aliased(const Array& x) { return !Handle::is_unaliased(x) || is_shared(x); }

}  // namespace fusible
