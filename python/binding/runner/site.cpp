#include "site.h"

#include "../ndarrays.h"
#include "choice.h"

namespace fusible::python::runner {
namespace {

// NumPy overwrites a temporary of this size only when Python's own code calls it, so a step costs more there.
constexpr std::int64_t smallest_reused_bytes = 256 << 10;
constexpr std::int64_t steps_for_reused = 200;

constinit Site* first_closed = nullptr;

}  // namespace

void Site::open_all() {
  while (Site* site = first_closed) {
    first_closed = site->next_closed;
    site->idle_steps = 0;
    nb::handle(site->gate).attr("is_open") = true;
  }
}

void Site::close() {
  nb::handle(gate).attr("is_open") = false;
  next_closed = std::exchange(first_closed, this);
}

// A closed site sees nothing. But arrays that are new to some other site, or have grown, may be on their way to it.
void Site::meet(const Estimate& estimate) {
  const bool is_closed = idle_steps > most_idle_steps;
  if (estimate.size() > most_elements + most_elements / 2 || (is_closed && pays(estimate))) {
    most_elements = std::max(most_elements, estimate.size());
    open_all();
  }
  if (pays(estimate)) idle_steps = 0;
}

void Site::leave_to_numpy(Objects operands) {
  const auto is_reused = [](nb::handle x) {
    return is_numpys(x) && Py_REFCNT(x.ptr()) == 1 &&
           elements_of(x).size * elements_of(x).itemsize >= smallest_reused_bytes;
  };
  if (std::ranges::any_of(operands, is_reused)) idle(steps_for_reused);
}

}  // namespace fusible::python::runner
