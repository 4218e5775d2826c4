// Runs a kernel's passes: a block of rows at a time through all of them, or else each one whole.

#include "backend/cpu/launch.h"
#include "backend/cpu/sweep/sweep.h"
#include "backend/cpu/sweep/traffic.h"
#include "backend/cpu/sweep/unroll.h"
#include "core/interrupt.h"

namespace fusible::detail::cpu {
namespace {

constexpr std::int64_t block_elements = 8192;  // of the largest pass; its data then stays in the nearest caches

// How many rows go through the passes together. All of them means that each pass runs whole, on every thread.
std::int64_t choose_block(const Kernel& kernel, int threads) {
  if (kernel.passes.size() == 1) return kernel.rows;
  std::int64_t row_elements = 1;
  std::int64_t fewest = 1;
  for (const Pass& pass : kernel.passes) {
    row_elements = std::max(row_elements, count(pass.extents) / kernel.rows);
    fewest = std::max(fewest, fewest_rows(pass, kernel.rows));
    if (pass.reduced == 0 || pass.laned) continue;
    // Enough results to repay the start of a fold.
    const std::int64_t side_by_side = reduced_length(pass) < reduction_lanes ? 512 : 128;
    fewest = std::max(fewest, ceil_div(side_by_side, pass.extents[0] / kernel.rows));
  }
  std::int64_t block = std::max(block_elements / row_elements, fewest);
  if (block > 32) block = block / 32 * 32;
  return ceil_div(kernel.rows, block) >= std::max(threads, 2) ? block : kernel.rows;
}

class KernelLaunch final : public Launch {
 public:
  KernelLaunch(const Kernel& given, Isa isa, int threads)
      : unrolled_(unroll_short_reductions(given, isa)),
        kernel_(unrolled_ ? *unrolled_ : given),
        block_(choose_block(kernel_, threads)) {
    const Kernel& kernel = kernel_;
    ScratchLayout shared;
    ScratchLayout frame;
    std::int64_t sweep_scratch = 0;
    std::int64_t sweep_shared = 0;
    std::size_t most_streams = 0;
    for (std::size_t index = 0; index < kernel.passes.size(); ++index) {
      const Pass& pass = kernel.passes[index];
      Shape extents = pass.extents;
      extents[0] = extents[0] / kernel.rows * block_;
      ScratchLayout scratch;
      std::unique_ptr<Sweep> sweep = pass.reduced > 0 ? make_reduce_sweep(pass, extents, isa, scratch)
                                                      : make_map_sweep(pass, extents, isa, scratch);
      const double work = std::max(sweep->cycles * static_cast<double>(count(pass.extents)), moving_cycles(pass));
      const bool parallel = !is_blocked() && threads > 1 && work >= parallel_threshold;
      cycles += work;
      sweep_scratch = std::max(sweep_scratch, scratch.size());
      if (parallel) sweep_shared = std::max(sweep_shared, sweep->shared_bytes());
      most_streams = std::max(most_streams, pass.accesses.size());
      stages_.push_back({std::move(sweep), shared.take(std::ssize(pass.parameters) * 8), parallel,
                         choose_traffic(kernel, index, block_)});
    }
    bases_ = frame.take(static_cast<std::int64_t>(most_streams * sizeof(Address)));
    for (const std::int64_t bytes : kernel.temporaries) temporaries_.push_back(frame.take(bytes * block_));
    sweep_shared_ = shared.take(sweep_shared);
    frame_ = is_blocked() ? sweep_scratch : shared.take(frame.size());
    scratch_bytes = sweep_scratch + (is_blocked() ? frame.size() : 0);
    shared_bytes = shared.size();
  }

  void run(const Arguments& arguments) const override {
    for (std::size_t index = 0; index < stages_.size(); ++index) {
      std::uint64_t* bits = parameters(arguments, index);
      for (const Parameter& parameter : kernel_.passes[index].parameters) {
        *bits++ = parameter_bits(parameter, *arguments.scalars[parameter.scalar]);
      }
    }
    if (!is_blocked()) return run_rows(arguments, 0, 0, arguments.shared + frame_);
    const auto run_blocks = [&](int worker, std::int64_t begin, std::int64_t end) {
      for (std::int64_t block = begin; block < end && !Abandonable::is_abandoned(); ++block)
        run_rows(arguments, block * block_, worker, worker_scratch(worker) + frame_);
    };
    if (cycles >= parallel_threshold) {
      parallel_for(ceil_div(rows_of(arguments), block_), run_blocks);
    } else {
      run_blocks(0, 0, ceil_div(rows_of(arguments), block_));
    }
  }

 private:
  struct Stage {
    std::unique_ptr<Sweep> sweep;
    std::int64_t parameters;  // an offset in shared memory
    bool parallel;
    Traffic traffic;
  };

  std::int64_t rows_of(const Arguments& arguments) const {
    return arguments.rows > 0 ? arguments.rows : kernel_.rows;
  }
  bool is_blocked() const { return block_ < kernel_.rows; }

  std::uint64_t* parameters(const Arguments& arguments, std::size_t index) const {
    return reinterpret_cast<std::uint64_t*>(arguments.shared + stages_[index].parameters);
  }

  // A frame holds the temporaries of one block, which start at its first row.
  void run_rows(const Arguments& arguments, std::int64_t first, int worker, std::byte* frame) const {
    auto* bases = reinterpret_cast<Address*>(frame + bases_);
    const std::int64_t rows = std::min(block_, rows_of(arguments) - first);
    for (std::size_t index = 0; index < stages_.size(); ++index) {
      const Pass& pass = kernel_.passes[index];
      const std::int64_t per_row = pass.extents[0] / kernel_.rows;
      for (std::size_t stream = 0; stream < pass.accesses.size(); ++stream) {
        const Access& access = pass.accesses[stream];
        const auto [kind, id] = access.place;
        const std::int64_t skipped = kind == Place::Kind::temporary ? 0 : first * per_row * access.strides[0];
        bases[stream] = (access.offset + skipped) * stride_unit(pass, stream);
        if (kind == Place::Kind::buffer) bases[stream] += address_of(arguments.buffers[id]);
        if (kind == Place::Kind::temporary) bases[stream] += address_of(frame + temporaries_[id]);
      }
      stages_[index].sweep->run({bases, parameters(arguments, index), rows * per_row, stages_[index].parallel,
                                 worker, arguments.shared + sweep_shared_, stages_[index].traffic});
    }
  }

  std::optional<Kernel> unrolled_;
  const Kernel& kernel_;
  std::int64_t block_;
  std::vector<Stage> stages_;
  std::vector<std::int64_t> temporaries_;  // offsets in a frame
  std::int64_t bases_ = 0;
  std::int64_t frame_ = 0;  // an offset in each worker's scratch if blocked, and else in shared memory
  std::int64_t sweep_shared_ = 0;
};

}  // namespace

std::unique_ptr<Launch> prepare(const Kernel& kernel, Isa isa, int threads) {
  return std::make_unique<KernelLaunch>(kernel, isa, threads);
}

}  // namespace fusible::detail::cpu
