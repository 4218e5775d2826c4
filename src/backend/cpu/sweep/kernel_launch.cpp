// Runs a kernel's passes: a block of rows at a time through all of them, or in waves, or else each one whole.

#include <forward_list>
#include <set>

#include "backend/cpu/launch.h"
#include "backend/cpu/sweep/sweep.h"
#include "backend/cpu/sweep/traffic.h"
#include "backend/cpu/sweep/unroll.h"
#include "core/interrupt.h"

namespace fusible::detail::cpu {
namespace {

constexpr std::int64_t block_elements = 8192;  // of the largest pass; its data then stays in the nearest caches

RowAxis row_axis_of(const Pass& pass, std::int64_t rows) {
  return row_axis(pass.extents, pass.extents.size() - pass.reduced, rows).value();
}

// The pass at one position along the axes before this one.
Pass from_axis(Pass pass, std::size_t axis) {
  pass.extents = Shape(std::span(pass.extents).subspan(axis));
  for (Access& access : pass.accesses) access.strides = Dims(std::span(access.strides).subspan(axis));
  return pass;
}

std::int64_t cached_block(const Kernel& kernel) {
  std::int64_t row_elements = 1;
  for (const Pass& pass : kernel.passes) row_elements = std::max(row_elements, count(pass.extents) / kernel.rows);
  const std::int64_t block = std::max(block_elements / row_elements, smallest_block(kernel));
  return block > 32 ? block / 32 * 32 : block;
}

// How many rows go through the passes together. All of them means that each pass runs whole, on every thread.
std::int64_t choose_block(const Kernel& kernel, int threads) {
  if (kernel.passes.size() == 1) return kernel.rows;
  const std::int64_t block = cached_block(kernel);
  return ceil_div(kernel.rows, block) >= std::max(threads, 2) ? block : kernel.rows;
}

bool may_have_waves(const Kernel& kernel) {
  if (kernel.rows > 1 || kernel.passes.size() == 1 || !kernel.temporaries.empty()) return false;
  double cycles = 0;
  for (const Pass& pass : kernel.passes) cycles += moving_cycles(pass);
  return cycles >= 4 * parallel_threshold;
}

class KernelLaunch final : public RowsLaunch {
 public:
  KernelLaunch(const Kernel& given, Isa isa, int threads, std::optional<std::int64_t> most_rows = {})
      : unrolled_(unroll_short_reductions(given, isa)),
        kernel_(unrolled_ ? *unrolled_ : given),
        block_(!most_rows                 ? choose_block(kernel_, threads)
               : given.passes.size() == 1 ? *most_rows
                                          : std::min(cached_block(kernel_), *most_rows)) {
    const Kernel& kernel = kernel_;
    if (may_have_waves(kernel)) waves_ = find_waves(kernel, threads, cache_share(threads));
    ScratchLayout shared;
    ScratchLayout frame;
    std::int64_t sweep_scratch = 0;
    std::int64_t sweep_shared = 0;
    std::size_t most_streams = 0;
    for (std::size_t index = 0; index < kernel.passes.size(); ++index) {
      const Pass& pass = kernel.passes[index];
      const RowAxis along = is_blocked() ? row_axis_of(pass, kernel.rows) : RowAxis{0, 1};
      const Pass& swept = along.axis > 0 ? inner_passes_.emplace_front(from_axis(pass, along.axis)) : pass;
      Shape extents = swept.extents;
      extents[0] = extents[0] / along.rows * std::min(block_, along.rows);
      ScratchLayout scratch;
      std::unique_ptr<Sweep> sweep = pass.reduced > 0 ? make_reduce_sweep(swept, extents, isa, scratch)
                                                      : make_map_sweep(swept, extents, isa, scratch);
      const double work = std::max(sweep->cycles * static_cast<double>(count(pass.extents)), moving_cycles(pass));
      const bool parallel = !is_blocked() && threads > 1 && work >= parallel_threshold;
      cycles += work;
      sweep_scratch = std::max(sweep_scratch, scratch.size());
      if (parallel) sweep_shared = std::max(sweep_shared, sweep->shared_bytes());
      most_streams = std::max(most_streams, pass.accesses.size());
      stages_.push_back({std::move(sweep), shared.take(std::ssize(pass.parameters) * 8), parallel,
                         most_rows || along.axis > 0 ? Traffic{} : choose_traffic(kernel, index, block_), work,
                         along});
    }
    for (const Wave& wave : waves_) keep_in_cache(wave);
    bases_ = frame.take(static_cast<std::int64_t>(most_streams * sizeof(Address)));
    for (const std::int64_t bytes : kernel.temporaries) temporaries_.push_back(frame.take(bytes * block_));
    sweep_shared_ = shared.take(sweep_shared);
    frame_ = has_own_frames() ? sweep_scratch : shared.take(frame.size());
    scratch_bytes = sweep_scratch + (has_own_frames() ? frame.size() : 0);
    shared_bytes = shared.size();
  }

  void set_parameters(const Arguments& arguments) const override {
    for (std::size_t index = 0; index < stages_.size(); ++index) {
      std::uint64_t* bits = parameters(arguments, index);
      for (const Parameter& parameter : kernel_.passes[index].parameters) {
        *bits++ = parameter_bits(parameter, *arguments.scalars[parameter.scalar]);
      }
    }
  }

  void run_rows(const Arguments& arguments, std::int64_t first, std::int64_t end, int worker) const override {
    for (; first < end && !Abandonable::is_abandoned(); first += block_)
      run_block(arguments, first, std::min(first + block_, end), worker);
  }

  void run(const Arguments& arguments) const override {
    set_parameters(arguments);
    if (!waves_.empty()) return run_waves(arguments);
    if (!is_blocked()) return run_whole(arguments);
    const auto run_blocks = [&](int worker, std::int64_t begin, std::int64_t end) {
      run_rows(arguments, begin * block_, std::min(end * block_, rows_of(arguments)), worker);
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
    double cycles;
    RowAxis along;  // the sweep begins with this axis
  };

  std::int64_t rows_of(const Arguments& arguments) const {
    return arguments.rows > 0 ? arguments.rows : kernel_.rows;
  }
  bool is_blocked() const { return block_ < kernel_.rows; }
  bool has_own_frames() const { return is_blocked() || !waves_.empty(); }

  // Only the first pass of a wave to touch a buffer finds it outside the cache.
  void keep_in_cache(const Wave& wave) {
    std::set<std::int32_t> met;
    for (std::size_t index = wave.first; index < wave.end(); ++index) {
      bool reads_new = false;
      Traffic& traffic = stages_[index].traffic;
      for (const Access& access : kernel_.passes[index].accesses) {
        const bool is_new = access.place.kind == Place::Kind::buffer && met.insert(access.place.id).second;
        reads_new |= is_new && !access.written;
        if (access.written && !is_new) traffic.streaming = 0;
      }
      if (!reads_new) traffic.ahead = 0;
    }
  }

  std::uint64_t* parameters(const Arguments& arguments, std::size_t index) const {
    return reinterpret_cast<std::uint64_t*>(arguments.shared + stages_[index].parameters);
  }

  // Where a sweep runs: at which position in C order along the axes before its own, and with the temporaries of
  // which block. Those start at its first row.
  struct Origin {
    std::byte* frame;
    std::int64_t first_row = 0;
    std::int64_t outer = 0;
  };

  // Runs some steps of a sweep's axis 0.
  void run_pass(const Arguments& arguments, std::size_t index, Rows steps, bool parallel, int worker,
                const Origin& origin) const {
    const Pass& pass = kernel_.passes[index];
    const std::size_t first_axis = stages_[index].along.axis;
    auto* bases = reinterpret_cast<Address*>(origin.frame + bases_);
    for (std::size_t stream = 0; stream < pass.accesses.size(); ++stream) {
      const Access& access = pass.accesses[stream];
      const auto [kind, id] = access.place;
      const std::int64_t offset = access.offset + steps.begin * access.strides[first_axis] +
                                  distance_to(pass.extents, access.strides, first_axis, origin.outer);
      bases[stream] = offset * stride_unit(pass, stream);
      if (kind == Place::Kind::buffer) bases[stream] += address_of(arguments.buffers[id]);
      if (kind == Place::Kind::temporary)
        bases[stream] += address_of(origin.frame + temporaries_[id]) - origin.first_row * kernel_.temporaries[id];
    }
    stages_[index].sweep->run({bases, parameters(arguments, index), steps.size(), parallel, worker,
                               arguments.shared + sweep_shared_, stages_[index].traffic});
  }

  void run_whole(const Arguments& arguments) const {
    for (std::size_t index = 0; index < stages_.size(); ++index) {
      const std::int64_t extent = kernel_.passes[index].extents[0];
      const Rows steps{0, arguments.rows > 0 ? extent / kernel_.rows * arguments.rows : extent};
      run_pass(arguments, index, steps, stages_[index].parallel, 0, {arguments.shared + frame_});
    }
  }

  void run_block(const Arguments& arguments, std::int64_t first, std::int64_t end, int worker) const {
    for (std::size_t index = 0; index < stages_.size(); ++index) {
      const auto [axis, rows] = stages_[index].along;
      const std::int64_t per_row = kernel_.passes[index].extents[axis] / rows;
      for (std::int64_t outer = first / rows; outer * rows < end; ++outer) {
        const Rows steps{std::max<std::int64_t>(first - outer * rows, 0) * per_row,
                         std::min(end - outer * rows, rows) * per_row};
        run_pass(arguments, index, steps, false, worker, {worker_scratch(worker) + frame_, first, outer});
      }
    }
  }

  void run_waves(const Arguments& arguments) const {
    auto wave = waves_.begin();
    for (std::size_t index = 0; index < stages_.size(); ++index) {
      if (wave != waves_.end() && wave->first == index) {
        run_wave(arguments, *wave);
        index = (wave++)->end() - 1;
      } else {
        run_pass(arguments, index, {0, kernel_.passes[index].extents[0]}, stages_[index].parallel, 0,
                 {worker_scratch(0) + frame_});
      }
    }
  }

  void run_wave(const Arguments& arguments, const Wave& wave) const {
    const auto run_part = [&](std::size_t pass, Rows rows, bool parallel, int worker) {
      const std::int64_t length = wave.row_length[pass];
      const Rows steps{rows.begin * length,
                       std::min(rows.end * length, kernel_.passes[wave.first + pass].extents[0])};
      run_pass(arguments, wave.first + pass, steps, parallel, worker, {worker_scratch(worker) + frame_});
    };
    parallel_for(std::ssize(wave.bands), [&](int worker, std::int64_t begin, std::int64_t end) {
      for (std::int64_t band = begin; band < end; ++band)
        wave.run_band(band, [&](std::size_t pass, Rows rows) { run_part(pass, rows, false, worker); });
    });
    for (std::size_t pass = 0; pass < wave.seams.size(); ++pass) {
      const std::vector<Rows>& seams = wave.seams[pass];
      const double row_cycles = stages_[wave.first + pass].cycles * static_cast<double>(wave.row_length[pass]) /
                                static_cast<double>(kernel_.passes[wave.first + pass].extents[0]);
      const auto cycles_of = [&](Rows rows) { return row_cycles * static_cast<double>(rows.size()); };
      double total = 0;
      for (const Rows& seam : seams) total += cycles_of(seam);
      if (total >= parallel_threshold && std::ssize(seams) >= worker_count()) {
        parallel_for(std::ssize(seams), [&](int worker, std::int64_t begin, std::int64_t end) {
          for (std::int64_t seam = begin; seam < end; ++seam) run_part(pass, seams[seam], false, worker);
        });
        continue;
      }
      for (const Rows& seam : seams)
        run_part(pass, seam, stages_[wave.first + pass].parallel && cycles_of(seam) >= parallel_threshold, 0);
    }
  }

  std::optional<Kernel> unrolled_;
  const Kernel& kernel_;
  std::int64_t block_;
  std::forward_list<Pass> inner_passes_;
  std::vector<Wave> waves_;
  std::vector<Stage> stages_;
  std::vector<std::int64_t> temporaries_;  // offsets in a frame
  std::int64_t bases_ = 0;
  std::int64_t frame_ = 0;  // an offset in each worker's scratch if each has its own, and else in shared memory
  std::int64_t sweep_shared_ = 0;
};

}  // namespace

std::int64_t smallest_block(const Kernel& kernel) {
  std::int64_t fewest = 1;
  for (const Pass& pass : kernel.passes) {
    const auto [axis, rows] = row_axis_of(pass, kernel.rows);
    fewest = std::max(fewest, axis > 0 ? fewest_rows(from_axis(pass, axis), rows) : fewest_rows(pass, rows));
    if (pass.reduced == 0 || pass.laned) continue;
    // Enough results to repay the start of a fold.
    const std::int64_t side_by_side = reduced_length(pass) < reduction_lanes ? 512 : 128;
    fewest = std::max(fewest, ceil_div(side_by_side, pass.extents[axis] / rows));
  }
  return fewest;
}

std::unique_ptr<RowsLaunch> prepare_rows(const Kernel& kernel, Isa isa, std::int64_t most_rows) {
  return std::make_unique<KernelLaunch>(kernel, isa, 1, most_rows);
}

std::unique_ptr<Launch> prepare(const Kernel& kernel, Isa isa, int threads) {
  return std::make_unique<KernelLaunch>(kernel, isa, threads);
}

}  // namespace fusible::detail::cpu
