#include "backend/cpu/library/sliding.h"

#include "backend/cpu/loops/loops.h"
#include "backend/cpu/share_out.h"

namespace fusible::detail::cpu {

void run(const SlidingSums& job, Isa isa) {
  const auto loop = loops_for(isa).sliding_sums[job.dtype == DType::float64 ? 1 : 0];
  share_out(ceil_div(job.count, SlidingSums::slack), job.count * (job.tap_count / 8 + 1),
            [&](std::int64_t begin, std::int64_t end) {
              loop(job, begin * SlidingSums::slack, std::min(end * SlidingSums::slack, job.count));
            });
}

}  // namespace fusible::detail::cpu
