#include "schedule/sweeps.h"

namespace fusible::detail {
namespace {

constexpr std::int64_t smallest_sweep_bytes = 256 << 10;  // less stays in the cache from one step to the next
constexpr std::int64_t small_share = 16;

// A step's kernel, unless it has rows or scratch memory of its own to lose.
const Kernel* plain_kernel(const Plan::Step& step) {
  const auto* kernel = std::get_if<Kernel>(&step.work);
  const bool is_plain = kernel != nullptr && kernel->temporaries.empty() && kernel->products.empty() &&
                        (kernel->rows == 1 || kernel->passes.size() == 1);
  return is_plain ? kernel : nullptr;
}

bool is_sweep(const Plan::Step& step) {
  const Kernel* kernel = plain_kernel(step);
  const auto reduces = [](const Pass& pass) { return pass.reduced > 0; };
  return kernel != nullptr && (step.is_update || (step.bytes_written >= smallest_sweep_bytes &&
                                                  std::ranges::none_of(kernel->passes, reduces)));
}

bool is_small_beside(const Plan::Step& step, std::int64_t bytes) {
  return plain_kernel(step) != nullptr && std::max(step.bytes_read, step.bytes_written) <= bytes / small_share;
}

// What passes between a kernel and memory, if each buffer does so once.
void count_bytes(Plan::Step& step) {
  struct Moved {
    std::int64_t read = 0;
    std::int64_t written = 0;
  };
  std::map<std::int32_t, Moved> buffers;
  for (const Pass& pass : std::get<Kernel>(step.work).passes) {
    for (const bool written : {false, true}) {
      for (std::size_t stream = 0; stream < pass.accesses.size(); ++stream) {
        const Access& access = pass.accesses[stream];
        if (access.written != written || access.place.kind != Place::Kind::buffer) continue;
        const Span span = span_of({pass.extents, access.strides});
        const std::int64_t bytes =
            std::min(access.table ? count(pass.extents) : span.last - span.first + 1, count(pass.extents)) *
            itemsize(pass.body.streams[stream]);
        Moved& moved = buffers[access.place.id];
        if (written) moved.written = std::max(moved.written, bytes);
        if (bytes > moved.written) moved.read = std::max(moved.read, bytes);
      }
    }
  }
  step.bytes_read = step.bytes_written = 0;
  for (const auto& [buffer, moved] : buffers) {
    step.bytes_read += moved.read;
    step.bytes_written += moved.written;
  }
}

Plan::Step joined(std::span<Plan::Step> steps) {
  if (steps.size() == 1) return std::move(steps[0]);
  Plan::Step whole{Kernel{}, {}, steps.back().last_item};
  for (Plan::Step& step : steps) {
    std::ranges::move(std::get<Kernel>(step.work).passes, std::back_inserter(std::get<Kernel>(whole.work).passes));
    std::ranges::move(step.ops, std::back_inserter(whole.ops));
  }
  count_bytes(whole);
  return whole;
}

}  // namespace

void join_sweeps(Plan& plan) {
  std::vector<Plan::Step> steps = std::exchange(plan.steps, {});
  for (std::span<Plan::Step> rest = steps; !rest.empty();) {
    std::size_t length = 1;
    std::int64_t largest = rest[0].bytes_written;
    for (std::size_t next = 1; is_sweep(rest[0]) && next < rest.size(); ++next) {
      if (is_sweep(rest[next])) {
        length = next + 1;
        largest = std::max(largest, rest[next].bytes_written);
      } else if (!is_small_beside(rest[next], largest)) {
        break;
      }
    }
    plan.steps.push_back(joined(rest.first(length)));
    rest = rest.subspan(length);
  }
}

}  // namespace fusible::detail
