#include "backend/gpu/source/effort.h"

#include <tuple>

namespace fusible::detail::gpu {
namespace {

constexpr std::int64_t loop_effort = 60;   // what a pass has around its body
constexpr std::int64_t fold_effort = 300;  // the trees, barriers and shuffles of one reduction

std::uint64_t scrambled(std::uint64_t value) {
  const std::uint64_t product = (value + 1) * 0x9e3779b97f4a7c15;
  return (product ^ product >> 29) * 0xbf58476d1ce4e5b9;
}

std::uint64_t signature_of(const Pass& pass) {
  std::uint64_t signature = pass.reduced;
  for (const Instr& instr : pass.body.instrs) signature = scrambled(signature) + signed_with(0, instr);
  return signature;
}

}  // namespace

std::int64_t effort(const Instr& instr) {
  switch (instr.prim) {
    case Prim::constant:
    case Prim::parameter:
    case Prim::load:
    case Prim::second: return 0;
    case Prim::call: return 20;
    case Prim::div:
    case Prim::sqrt: return 30;
    case Prim::gather: return 10;
    case Prim::select:
    case Prim::min:
    case Prim::max: return 6;
    default: return is_wide(instr.type) ? 2 : 1;
  }
}

std::int64_t stream_effort(const Pass& pass) { return 10 + 5 * std::ssize(pass.extents); }

std::int64_t effort(const Pass& pass, int copies) {
  std::int64_t each = std::ssize(pass.accesses) * stream_effort(pass);
  for (const Instr& instr : pass.body.instrs) each += effort(instr);
  const auto folds =
      std::ranges::count_if(pass.accesses, [](const Access& access) { return access.reduction.has_value(); });
  return loop_effort + folds * fold_effort + copies * each;
}

std::uint64_t signed_with(std::uint64_t signature, const Instr& instr) {
  return (signature << 2) +
         scrambled(static_cast<std::uint64_t>(instr.prim) << 8 | static_cast<std::uint64_t>(instr.type));
}

std::size_t best_end(std::span<const Cut> cuts) {
  const auto rank = [](const Cut& cut) {
    const bool is_short = cut.effort < piece_effort / 3;
    return std::tuple(is_short ? piece_effort - cut.effort : 0, cut.kept, cut.signature, ~cut.end);
  };
  return std::ranges::min_element(cuts, {}, rank)->end;
}

std::vector<Grid> divided(Grid grid) {
  std::vector<std::int64_t> before{0};  // the effort of the sweeps before each
  for (const Sweep& sweep : grid.sweeps) before.push_back(before.back() + effort(sweep.pass, sweep.width));
  if (before.back() <= most_effort) return {std::move(grid)};
  std::vector<Grid> pieces;
  const std::size_t size = grid.sweeps.size();
  for (std::size_t begin = 0; begin < size;) {
    std::vector<Cut> cuts;
    for (std::size_t end = begin + 1; end <= size && (cuts.empty() || before[end] - before[begin] <= piece_effort);
         ++end)
      cuts.push_back({end, before[end] - before[begin], 0, signature_of(grid.sweeps[end - 1].pass)});
    Grid& piece = pieces.emplace_back(Grid{{}, grid.blocks});
    for (const std::size_t end = best_end(cuts); begin < end; ++begin)
      piece.sweeps.push_back(std::move(grid.sweeps[begin]));
  }
  return pieces;
}

}  // namespace fusible::detail::gpu
