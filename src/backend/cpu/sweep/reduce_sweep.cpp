// A pass with reductions. Generated code folds each block of the order that kernel.h lays down in its registers, or
// else writes a chunk of the terms into scratch memory for a Fold. The tree above the blocks is built here. So the
// order does not depend on what was fused, on which axis the body runs along, or on how the work is shared out.

#include <atomic>

#include "backend/cpu/loops/fold.h"
#include "backend/cpu/loops/gather.h"
#include "backend/cpu/sweep/chunking.h"
#include "backend/cpu/threads.h"
#include "core/interrupt.h"

namespace fusible::detail::cpu {
namespace {

constexpr std::int64_t most_parts = 256;  // tasks that a long reduction is split into, over all its results
constexpr std::uint64_t chunks_between_polls = 8;

Dims steps_of(const Pass& pass, const Chunking& chunking) {
  Dims steps = Dims::filled(kept_axes(pass), 1);
  steps[chunking.batch_axis] = chunking.results;
  return steps;
}

class ReduceSweep final : public Sweep {
 public:
  ReduceSweep(const Pass& pass, const Shape& extents, Chunking chunking, Isa isa, ScratchLayout& scratch)
      : pass_(pass),
        chunking_(std::move(chunking)),
        isa_(isa),
        total_(reduced_length(pass)),
        lanes_(pass.laned ? reduction_lanes : 1),
        stops_early_(pass.laned && chunking_.results == 1 && only_seeks_truth(pass)),
        grid_(pass, extents, steps_of(pass, chunking_)),
        tiler_(pass, chunking_.box, isa, scratch),
        corners_(scratch.take(std::ssize(pass.accesses) * std::int64_t{sizeof(Address)})) {
    cycles = chunking_.cycles;
    const std::int64_t chunks = ceil_div(total_, chunking_.length);
    const auto depth = static_cast<std::int64_t>(std::bit_width(static_cast<std::uint64_t>(chunks)));
    ScratchLayout part;
    for (std::size_t stream = 0; stream < pass.accesses.size(); ++stream) {
      const std::optional<Reduction> reduction = pass.accesses[stream].reduction;
      if (!reduction) continue;
      const DType format = pass.body.streams[stream];
      const std::int64_t size = itemsize(format);
      const std::int64_t partial = round_up(chunking_.results * lanes_ * size, 64);
      const Fold fold = find_fold(*reduction, format, isa);
      const DType read = chunking_.sources.empty() ? format : pass.body.streams[chunking_.sources[stream]];
      const std::int64_t stored = chunking_.box.folds         ? chunking_.box.rows * lanes_
                                  : chunking_.sources.empty() ? chunking_.results * chunking_.length
                                                              : 0;
      outputs_.push_back({stream, fold, read == format ? fold : find_narrow_fold(*reduction, read, isa), size,
                          partial, scratch.take(stored * size), scratch.take(depth * partial), part.take(partial)});
    }
    part_bytes_ = part.size();
    // A part is a power of two of blocks, so that it is a whole branch of the tree.
    boxes_ = grid_.count(extents[0]);
    const std::int64_t wanted =
        std::max(ceil_div(total_, std::max<std::int64_t>(most_parts / boxes_, 1)), 4 * chunking_.length);
    part_length_ =
        block_length(pass) *
        static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(ceil_div(wanted, block_length(pass)))));
  }

  std::int64_t shared_bytes() const override { return parts() > 1 ? boxes_ * parts() * part_bytes_ : 0; }

  void run(const Invocation& invocation) const override {
    const std::int64_t boxes = grid_.count(invocation.leading);
    const auto run_whole = [&](int worker, std::int64_t begin, std::int64_t end) {
      Task task{invocation, worker_scratch(worker)};
      tiler_.begin(task.scratch);
      for (std::int64_t box = begin; box < end && !Abandonable::is_abandoned(); ++box) {
        start(task, box);
        reduce(task, 0, total_);
        finish(task);
      }
    };
    if (!invocation.parallel) {
      run_whole(invocation.worker, 0, boxes);
    } else if (parts() == 1 || boxes >= std::int64_t{8} * worker_count()) {
      parallel_for(boxes, run_whole);
    } else {
      run_in_parts(invocation, boxes);
    }
  }

 private:
  struct Output {
    std::size_t stream;
    Fold fold;
    Fold of_terms;
    std::int64_t size;
    std::int64_t partial_bytes;  // the lanes of every result in a chunk
    std::int64_t chunk;          // offsets in scratch
    std::int64_t stack;
    std::int64_t in_part;  // its offset among a part's partials
  };

  // The tree is built as a binary counter: the stack has one partial for each set bit of `leaves`.
  struct Task {
    const Invocation& invocation;
    std::byte* scratch;
    std::int64_t results = 0;
    std::uint64_t leaves = 0;
    std::int64_t height = 0;
  };

  std::int64_t parts() const { return ceil_div(total_, part_length_); }
  Address* corners(const Task& task) const { return reinterpret_cast<Address*>(task.scratch + corners_); }

  static Address partial(const Task& task, const Output& output, std::int64_t height) {
    return address_of(task.scratch) + output.stack + height * output.partial_bytes;
  }

  void start(Task& task, std::int64_t box) const {
    task.results = grid_.locate(box, task.invocation, corners(task))[chunking_.batch_axis];
    task.leaves = 0;
    task.height = 0;
  }

  void merge_top(Task& task) const {
    task.height -= 1;
    for (const Output& output : outputs_) {
      const Address below = partial(task, output, task.height - 1);
      output.fold.columns(below, below, output.partial_bytes, 2, task.results * lanes_, 0);
    }
  }

  // Counts the partial that was just written above the stack.
  void push(Task& task) const {
    task.height += 1;
    for (int carries = std::countr_zero(++task.leaves); carries > 0; --carries) merge_top(task);
  }

  // Leaves the partial of elements [begin, end) at the bottom of the stack.
  void reduce(Task& task, std::int64_t begin, std::int64_t end) const {
    for (std::int64_t first = begin; first < end; first += chunking_.length) {
      const std::int64_t length = std::min(chunking_.length, end - first);
      if (chunking_.box.folds) {
        fold_in_registers(task, first, length);
      } else {
        if (chunking_.sources.empty()) fill_chunk(task, first, length);
        for (const Output& output : outputs_) fold_chunk(task, output, first, length);
      }
      const bool is_decided = stops_early_ && has_found(task, task.height);
      push(task);
      if (is_decided) break;
      if (task.leaves % chunks_between_polls == 0 && Abandonable::is_abandoned()) break;
    }
    while (task.height > 1) merge_top(task);
  }

  bool has_found(const Task& task, std::int64_t height) const {
    const std::span lanes(pointer_to<std::int32_t>(partial(task, outputs_[0], height)), reduction_lanes);
    return std::ranges::count(lanes, 0) < reduction_lanes;
  }

  // Folds the chunk that starts at element `first`, with no terms stored.
  void fold_in_registers(const Task& task, std::int64_t first, std::int64_t length) const {
    const std::int64_t block = block_length(pass_);
    const bool has_one_block = length <= block;
    const auto run_rows = [&](std::int64_t done, std::int64_t rows, std::int64_t columns) {
      Address* origins = tiler_.origins(task.scratch);
      for (std::size_t stream = 0; stream < pass_.accesses.size(); ++stream)
        origins[stream] = corners(task)[stream] + (first + done) * grid_.stride(pass_.extents.size() - 1, stream);
      for (const Output& output : outputs_) {
        origins[output.stream] =
            has_one_block ? partial(task, output, task.height) : in_chunk(task, output, done / reduction_steps);
      }
      tiler_.run(rows, columns, task.invocation.parameters, {0, task.invocation.traffic.ahead}, task.scratch);
    };
    if (has_one_block) return run_rows(0, task.results, length);
    run_rows(0, length / block, block);
    if (length % block != 0) run_rows(length - length % block, 1, length % block);
    for (const Output& output : outputs_)
      output.fold.blocks(partial(task, output, task.height), in_chunk(task, output, 0), ceil_div(length, block));
  }

  Address in_chunk(const Task& task, const Output& output, std::int64_t element) const {
    return address_of(task.scratch) + output.chunk + element * (pass_.laned ? 1 : chunking_.results) * output.size;
  }

  // Folds the chunk that starts at element `first`.
  void fold_chunk(const Task& task, const Output& output, std::int64_t first, std::int64_t length) const {
    Address from = in_chunk(task, output, 0);
    std::int64_t stride = (pass_.laned ? chunking_.length : chunking_.results) * output.size;
    std::int64_t ahead = 0;
    if (!chunking_.sources.empty()) {
      const std::size_t source = chunking_.sources[output.stream];
      const std::size_t last = pass_.extents.size() - 1;
      from = corners(task)[source] + first * grid_.stride(last, source);
      stride = grid_.stride(pass_.laned ? chunking_.batch_axis : last, source);
      if (const std::int64_t columns = task.invocation.traffic.ahead; columns != 0)
        ahead = pass_.laned ? columns * output.size : chunking_.length * stride;
    }
    const Address to = partial(task, output, task.height);
    if (pass_.laned) {
      output.of_terms.into_lanes(to, from, stride, task.results, length, ahead);
    } else {
      output.of_terms.columns(to, from, stride, length, task.results, ahead);
    }
  }

  void fill_chunk(const Task& task, std::int64_t first, std::int64_t length) const {
    const Shape& extents = pass_.extents;
    const std::size_t last = extents.size() - 1;
    const std::size_t streams = pass_.accesses.size();
    Address* origins = tiler_.origins(task.scratch);
    for (std::int64_t done = 0; done < length;) {
      std::copy_n(corners(task), streams, origins);
      std::int64_t rest = first + done;
      for (std::size_t axis = last; rest != 0; rest /= extents[axis--]) {
        const std::int64_t coordinate = rest % extents[axis];
        for (std::size_t stream = 0; stream < streams; ++stream)
          origins[stream] += coordinate * grid_.stride(axis, stream);
      }
      for (const Output& output : outputs_) origins[output.stream] = in_chunk(task, output, done);

      const std::int64_t inner = std::min(length - done, extents[last] - (first + done) % extents[last]);
      std::int64_t lines = 1;
      if (chunking_.outer_axis != chunking_.batch_axis && inner == extents[last]) {
        lines = std::min((length - done) / inner, extents[last - 1] - (first + done) / inner % extents[last - 1]);
      }
      const std::int64_t outer = lines * task.results;
      tiler_.run(chunking_.along_outer ? inner : outer, chunking_.along_outer ? outer : inner,
                 task.invocation.parameters, {0, task.invocation.traffic.ahead}, task.scratch);
      done += lines * inner;
    }
  }

  void finish(const Task& task) const {
    for (const Output& output : outputs_) {
      const Address results = partial(task, output, 0);
      if (pass_.laned) output.fold.across_lanes(results, results, task.results);
      copy_grid({corners(task)[output.stream], 0, grid_.stride(chunking_.batch_axis, output.stream)},
                {results, 0, output.size}, 1, task.results, output.size, isa_);
    }
  }

  void run_in_parts(const Invocation& invocation, std::int64_t boxes) const {
    const auto saved = [&](std::int64_t part, const Output& output) {
      return invocation.shared + part * part_bytes_ + output.in_part;
    };
    std::atomic<std::int64_t> decided = -1;  // a box in which some part has found a true element
    parallel_for(boxes * parts(), [&](int worker, std::int64_t begin, std::int64_t end) {
      Task task{invocation, worker_scratch(worker)};
      tiler_.begin(task.scratch);
      for (std::int64_t part = begin; part < end && !Abandonable::is_abandoned(); ++part) {
        const std::int64_t first = part % parts() * part_length_;
        if (stops_early_ && decided.load(std::memory_order_relaxed) == part / parts()) {
          std::memset(saved(part, outputs_[0]), 0, outputs_[0].partial_bytes);
          continue;
        }
        start(task, part / parts());
        reduce(task, first, std::min(first + part_length_, total_));
        if (stops_early_ && has_found(task, 0)) decided.store(part / parts(), std::memory_order_relaxed);
        for (const Output& output : outputs_)
          std::memcpy(saved(part, output), pointer_to(partial(task, output, 0)), output.partial_bytes);
      }
    });
    Task task{invocation, worker_scratch(0)};
    for (std::int64_t box = 0; box < boxes; ++box) {
      start(task, box);
      for (std::int64_t part = box * parts(); part < (box + 1) * parts(); ++part) {
        for (const Output& output : outputs_)
          std::memcpy(pointer_to(partial(task, output, task.height)), saved(part, output), output.partial_bytes);
        push(task);
      }
      while (task.height > 1) merge_top(task);
      finish(task);
    }
  }

  const Pass& pass_;
  Chunking chunking_;
  Isa isa_;
  std::int64_t total_;
  std::int64_t lanes_;
  bool stops_early_;
  BoxGrid grid_;
  Tiler tiler_;
  std::int64_t corners_;  // the offset in scratch of each stream's address at the start of the current box
  std::vector<Output> outputs_;
  std::int64_t boxes_ = 0;
  std::int64_t part_length_ = 0;
  std::int64_t part_bytes_ = 0;
};

}  // namespace

std::unique_ptr<Sweep> make_reduce_sweep(const Pass& pass, const Shape& extents, Isa isa, ScratchLayout& scratch) {
  return std::make_unique<ReduceSweep>(pass, extents, choose_chunking(pass, extents, isa), isa, scratch);
}

}  // namespace fusible::detail::cpu
