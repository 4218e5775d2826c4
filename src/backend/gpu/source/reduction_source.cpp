// A pass with reductions, in the order of kernel/kernel.h. A thread folds leaves and combines them as a tree. The
// rows of its block continue that tree through shared memory, and last the lanes are combined. Every group on
// the way is a power of two, and what is missing from one counts as the identity, which changes no bit.

#include <map>

#include "backend/gpu/source/folds.h"
#include "backend/gpu/source/writer.h"

namespace fusible::detail::gpu {
namespace {

class ReductionWriter {
 public:
  explicit ReductionWriter(Writer& out) : out_(out), sweep_(out.sweep), kept_(sweep_.kept().size()) {
    for (const Store& store : out.pass.body.stores) {
      if (const std::optional<Reduction> reduction = out.pass.accesses[store.stream].reduction)
        folds_[store.stream] = define_fold(out.draft, *reduction, out.pass.body.streams[store.stream]);
    }
  }

  void run() {
    open_results();
    for (const auto& [stream, fold] : folds_) out_.line("{} r{} = {}_identity;", out_.format(stream), stream, fold);
    sweep_.leaves > 1 ? fold_tree() : fold_only_leaf();
    store_results();
    out_.line("base += (1 << shift) / {};", sweep_.lanes());
    out_.line("}} while (base < end);");
  }

 private:
  bool varies(std::size_t stream) const { return gpu::varies(out_.pass, stream); }

  // The bounds of this loop are the same for a whole block, as its barriers and shuffles need. It has no test
  // before its first turn, since some compilers copy all that follows a barrier which may be skipped.
  void open_results() {
    const std::int64_t results = count(sweep_.kept());
    const std::string groups = out_.number(ceil_div(results, sweep_.span));
    const std::string span = out_.number(sweep_.span);
    const std::string each = out_.number(sweep_.leaves);
    out_.line("const int shift = {};", out_.number(std::countr_zero(static_cast<std::uint64_t>(sweep_.columns))));
    out_.line("const I length = {}, lane = thread % {};", out_.number(count(sweep_.folded())), sweep_.lanes());
    out_.line("const I chunk = (u32)block / (u32){0}, begin = (block - chunk * {0}) * {1};", groups, span);
    out_.line("const I end = least(begin + {}, {});", span, out_.number(results));
    out_.line("const I first_leaf = (chunk * (block_threads >> shift) + (thread >> shift)) * {};", each);
    out_.line("I base = begin;");
    out_.line("do {{");
    out_.line("const I result = base + (thread & ((1 << shift) - 1)) / {}, inside = least(result, end - 1);",
              sweep_.lanes());
    const std::string all = out_.number(sweep_.leaf_count());
    out_.line("const int leaves = result < end && first_leaf < {0} ? (int)least({0} - first_leaf, {1}) : 0;", all,
              each);
    out_.line("{}", out_.coordinates("inside", sweep_.kept()));
    for (const std::size_t stream : out_.loads) {
      if (!varies(stream))
        out_.line("const {} e{} = {};", out_.format(stream), stream, out_.element(stream, out_.offset(stream)));
    }
  }

  void fold_tree() {
    for (const auto& [stream, fold] : folds_)
      out_.line("{} tree{}[{}] = {{0}};", out_.format(stream), stream, tree_levels);
    out_.line("for (int leaf = 0; leaf < leaves; ++leaf) {{");
    fold_leaf();
    for (const auto& [stream, fold] : folds_) out_.line("{0}_add(tree{1}, t{1}, leaf);", fold, stream);
    out_.line("}}");
    for (const auto& [stream, fold] : folds_) out_.line("r{1} = {0}_total(tree{1}, leaves);", fold, stream);
  }

  void fold_only_leaf() {
    out_.line("if (leaves > 0) {{");
    out_.line("const int leaf = 0;");
    fold_leaf();
    for (const auto& [stream, fold] : folds_) out_.line("r{0} = t{0};", stream);
    out_.line("}}");
  }

  void fold_leaf() {
    const int steps = sweep_.width;
    const std::string coordinates = out_.coordinates("j", sweep_.folded(), kept_);
    const auto open_steps = [&] {
      out_.unrolled(steps);
      out_.line("const I j = i + k * {};", sweep_.lanes());
      out_.line("if (j < length) {{");
      out_.line("{}", coordinates);
    };
    const auto close_steps = [&] {
      out_.line("}}");
      out_.line("}}");
    };

    for (const auto& [stream, fold] : folds_) out_.line("{} t{} = {}_identity;", out_.format(stream), stream, fold);
    out_.line("#pragma unroll 1");
    out_.line("for (int step = 0; step < {}; step += {}) {{", reduction_steps, steps);
    out_.line("const I i = ((first_leaf + leaf) * {} + step) * {} + lane;", reduction_steps, sweep_.lanes());
    for (const std::size_t stream : out_.loads) {
      if (varies(stream)) out_.line("{} e{}[{}] = {{0}};", out_.format(stream), stream, steps);
    }
    open_steps();
    for (const std::size_t stream : out_.loads) {
      if (varies(stream)) out_.line("e{}[k] = {};", stream, out_.element(stream, out_.offset(stream)));
    }
    close_steps();
    if (sweep_.pairwise) {
      // Here each output follows the stream that it is a copy of.
      for (const auto& [stream, fold] : folds_)
        out_.line("t{} = {}_pairwise(e{}, (length - i + {}) / {});", stream, fold, stream - 1, sweep_.lanes() - 1,
                  sweep_.lanes());
    } else {
      open_steps();
      compute_step();
      close_steps();
    }
    out_.line("}}");
  }

  void compute_step() {
    out_.body([&](std::size_t stream) { return fmt::format("e{}{}", stream, varies(stream) ? "[k]" : ""); });
    for (const Store& store : out_.pass.body.stores) {
      if (out_.pass.accesses[store.stream].reduction) {
        out_.line("t{0} = {2}(t{0}, v{1});", store.stream, store.value, folds_.at(store.stream));
      } else {
        out_.line("{} = {};", out_.element(store.stream, out_.offset(store.stream)), out_.stored(store));
      }
    }
  }

  void store_results() {
    const std::string chunk_stride = out_.number(sweep_.chunk_stride);
    out_.line("const bool is_whole = {} == 0;", chunk_stride);
    for (const auto& [stream, fold] : folds_) {
      const std::string_view type = out_.format(stream);
      if (sweep_.columns < block_threads)
        out_.line("r{1} = {2}_across_rows((LOCAL {0}*)totals, r{1}, shift);", type, stream, fold);
      if (out_.pass.laned) {
        out_.line("r{1} = {2}_across_lanes((LOCAL {0}*)totals, r{1}, is_whole && thread >> shift == 0);", type,
                  stream, fold);
      }
    }
    out_.line("if (result < end && thread >> shift == 0 && (lane == 0 || !is_whole)) {{");
    for (const auto& [stream, fold] : folds_)
      out_.line("s{0}[{1} + chunk * {2} + lane] = r{0};", stream, out_.offset(stream, kept_), chunk_stride);
    out_.line("}}");
  }

  Writer& out_;
  const Sweep& sweep_;
  std::size_t kept_;                          // how many axes are not reduced
  std::map<std::size_t, std::string> folds_;  // the streams that are, and the names of their functions
};

}  // namespace

void write_reduction(Writer& out) { ReductionWriter(out).run(); }

}  // namespace fusible::detail::gpu
