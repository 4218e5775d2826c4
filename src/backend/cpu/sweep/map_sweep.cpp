// A pass with no reduction. Any two axes can form its boxes, so the cheapest pair is chosen.

#include "backend/cpu/sweep/sweep.h"
#include "backend/cpu/threads.h"
#include "core/interrupt.h"

namespace fusible::detail::cpu {
namespace {

// A box that transposes is near square, so that both sides use whole cache lines.
constexpr std::int64_t transposing_columns = 128;
constexpr std::int64_t transposing_rows = 64;
constexpr std::int64_t longest_flattened_row = 64;

struct Choice {
  std::size_t vector_axis;
  std::optional<std::size_t> row_axis;
  Box box;
  double cycles;
};

Choice evaluate(const Pass& pass, const Shape& extents, std::size_t vector_axis,
                std::optional<std::size_t> row_axis, Isa isa, bool flat = false) {
  Box box{row_axis ? extents[*row_axis] : 1, extents[vector_axis], {}};
  for (const Access& access : pass.accesses)
    box.strides.push_back({row_axis ? access.strides[*row_axis] : 0, access.strides[vector_axis]});
  box.reuse = box_reuse(pass, std::max(vector_axis, row_axis.value_or(0)) + 1, extents.size());
  box.flat = flat;

  std::int64_t staged_bytes = 0;
  bool transposes = false;
  for (std::size_t stream = 0; stream < box.strides.size(); ++stream) {
    if (!box.is_staged(pass, stream)) continue;
    staged_bytes += itemsize(pass.body.streams[stream]);
    transposes |=
        box.strides[stream].row != 0 && std::abs(box.strides[stream].row) < std::abs(box.strides[stream].column);
  }
  const std::int64_t capacity = box_capacity(staged_bytes);
  if (transposes && !flat) {
    box.rows = std::min(box.rows, transposing_rows);
    box.columns = std::min(box.columns, std::max(transposing_columns, capacity / box.rows / 32 * 32));
  } else {
    box.columns = std::min(box.columns, capacity);
    box.rows = std::min(box.rows, capacity / box.columns);
  }
  const double cycles = box.cycles(pass, isa);
  return {vector_axis, row_axis, std::move(box), cycles};
}

// Inner axes are tried first, and another pair must be clearly better to win.
Choice choose_axes(const Pass& pass, const Shape& extents, Isa isa) {
  const std::size_t rank = extents.size();
  Choice best = evaluate(pass, extents, rank - 1, rank > 1 ? std::optional(rank - 2) : std::nullopt, isa);
  constexpr std::int64_t worth_choosing = 2048;  // smaller nests keep to one layout, and so to one program
  if (count(extents) < worth_choosing) return best;
  if (rank > 1 && extents.back() < longest_flattened_row) {
    Choice flat = evaluate(pass, extents, rank - 1, rank - 2, isa, true);
    if (flat.cycles < 0.8 * best.cycles) best = std::move(flat);
  }
  for (std::size_t vector_axis = rank; vector_axis-- > 0;) {
    for (std::size_t row_axis = rank; row_axis-- > 0;) {
      if (row_axis == vector_axis) continue;
      Choice choice = evaluate(pass, extents, vector_axis, row_axis, isa);
      if (choice.cycles < 0.8 * best.cycles) best = std::move(choice);
    }
  }
  return best;
}

Dims steps_of(const Choice& choice, std::size_t rank) {
  Dims steps = Dims::filled(rank, 1);
  steps[choice.vector_axis] = choice.box.columns;
  if (choice.row_axis) steps[*choice.row_axis] = choice.box.rows;
  return steps;
}

class MapSweep final : public Sweep {
 public:
  MapSweep(const Pass& pass, const Shape& extents, const Choice& choice, Isa isa, ScratchLayout& scratch)
      : vector_axis_(choice.vector_axis),
        row_axis_(choice.row_axis),
        grid_(pass, extents, steps_of(choice, extents.size())),
        tiler_(pass, choice.box, isa, scratch) {
    cycles = choice.cycles;
  }

  void run(const Invocation& invocation) const override {
    const auto run_boxes = [&](int worker, std::int64_t begin, std::int64_t end) {
      std::byte* scratch = worker_scratch(worker);
      tiler_.begin(scratch);
      for (std::int64_t box = begin; box < end && !Abandonable::is_abandoned(); ++box) {
        const Dims sizes = grid_.locate(box, invocation, tiler_.origins(scratch));
        tiler_.run(row_axis_ ? sizes[*row_axis_] : 1, sizes[vector_axis_], invocation.parameters,
                   invocation.traffic, scratch);
      }
      if (invocation.traffic.streaming != 0) finish_streaming();
    };
    if (invocation.parallel) {
      parallel_for(grid_.count(invocation.leading), run_boxes);
    } else {
      run_boxes(invocation.worker, 0, grid_.count(invocation.leading));
    }
  }

 private:
  std::size_t vector_axis_;
  std::optional<std::size_t> row_axis_;
  BoxGrid grid_;
  Tiler tiler_;
};

}  // namespace

double map_cycles(const Pass& pass, Isa isa) { return choose_axes(pass, pass.extents, isa).cycles; }

std::unique_ptr<Sweep> make_map_sweep(const Pass& pass, const Shape& extents, Isa isa, ScratchLayout& scratch) {
  return std::make_unique<MapSweep>(pass, extents, choose_axes(pass, extents, isa), isa, scratch);
}

}  // namespace fusible::detail::cpu
