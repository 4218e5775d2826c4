#include "backend/gpu/source/source.h"

#include "backend/gpu/source/imitation.h"
#include "backend/gpu/source/writer.h"

namespace fusible::detail::gpu {

Sources write_sources(const Kernel& kernel, const Target& target) {
  const Grids cut = make_grids(with_imitations(kernel, target), target);
  Sources sources{{}, cut.scratch_bytes};
  for (const Grid& grid : cut.grids) {
    Draft draft(target);
    int calls = 0;
    if (std::ranges::any_of(grid.sweeps, [](const Sweep& sweep) { return sweep.pass.reduced > 0; }))
      draft.line("BLOCK_ARRAY u64 totals[block_threads];");
    for (const Sweep& sweep : grid.sweeps) {
      if (&sweep != grid.sweeps.data()) draft.line("BARRIER;");
      draft.line("{{");
      Writer writer(sweep, cut.temporaries, draft, calls);
      (sweep.pass.reduced == 0 ? write_map : write_reduction)(writer);
      draft.line("}}");
    }
    sources.list.push_back(draft.finish(grid.blocks, grid.shared_bytes));
  }
  return sources;
}

}  // namespace fusible::detail::gpu
