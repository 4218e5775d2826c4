#include "backend/gpu/source/source.h"

#include <fmt/format.h>

#include "backend/gpu/source/prelude.h"
#include "backend/gpu/source/writer.h"

namespace fusible::detail::gpu {

Source write_source(const Grid& grid, const std::vector<Temporary>& temporaries) {
  Source source;
  Preamble preamble;
  bool has_complex = false;
  for (const Sweep& sweep : grid.sweeps) {
    source.text += source.text.empty() ? "  {\n" : "  __syncthreads();\n  {\n";
    Writer writer(sweep, temporaries, source, preamble);
    (sweep.pass.reduced == 0 ? write_map : write_reduction)(writer);
    source.text += "  }\n";
    has_complex |= std::ranges::any_of(sweep.pass.body.instrs, [&](const Instr& instr) {
      return instr.prim == Prim::call && is_complex_function(sweep.pass.body.functions[instr.immediate]);
    });
  }
  const bool is_indirect = source.has_indirect_arguments();
  source.text = fmt::format(
      "constexpr int block_threads = {};\nconstexpr int tree_levels = {};\n{}{}{}\nstruct Arguments {{\n{}}};\n\n"
      "extern \"C\" __global__ void __launch_bounds__(block_threads) {}(const Arguments{}) {{\n{}{}}}\n",
      block_threads, tree_levels, prelude, has_complex ? complex_prelude : "", fmt::join(preamble.out_of_line, ""),
      preamble.members, kernel_name, is_indirect ? "* __restrict__ given" : " a",
      is_indirect ? "  const Arguments& a = *given;\n" : "", source.text);
  return source;
}

}  // namespace fusible::detail::gpu
