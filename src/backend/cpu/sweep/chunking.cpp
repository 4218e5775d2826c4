#include "backend/cpu/sweep/chunking.h"

namespace fusible::detail::cpu {
namespace {

constexpr std::int64_t widest_chunk = 1024;  // results that are folded side by side, without lanes
constexpr std::int64_t largest_transposing_chunk = 1 << 17;
constexpr std::int64_t longest_batched_row = 2048;
constexpr std::int64_t most_folded_terms = 1 << 14;  // in one call of generated code
constexpr std::int64_t most_folded_results = 64;
constexpr std::int64_t narrow_chunk = 1 << 16;  // that is read where it lies

void choose_sizes(const Pass& pass, std::int64_t batch, Chunking& chunking) {
  std::int64_t bytes = 0;
  bool interleaved = false;
  bool transposes = false;  // between two reduced axes, which takes several lines in each chunk
  for (std::size_t stream = 0; stream < pass.accesses.size(); ++stream) {
    const Access& access = pass.accesses[stream];
    const std::int64_t across = std::abs(access.strides[chunking.batch_axis]);
    const std::int64_t down = std::abs(access.strides[chunking.outer_axis]);
    transposes |= chunking.outer_axis != chunking.batch_axis && down != 0 && down < std::abs(access.strides.back());
    if (access.reduction) bytes += itemsize(pass.body.streams[stream]);
    interleaved |= !access.reduction && across != 0 && across < std::abs(access.strides.back());
  }
  std::int64_t capacity = box_capacity(bytes);
  if (transposes) capacity = std::clamp(32 * pass.extents.back(), capacity, largest_transposing_chunk);
  const std::int64_t total = reduced_length(pass);
  const std::int64_t block = block_length(pass);
  std::int64_t results = std::max(capacity / total / 32 * 32, widest_chunk / (interleaved ? 1 : 8));
  if (pass.laned) results = std::max<std::int64_t>(capacity / total, interleaved ? 16 : 1);
  chunking.results = chunking.outer_axis == chunking.batch_axis ? std::min(batch, results) : 1;
  // Chunks are whole branches of the tree: a power of two of blocks, unless one holds everything.
  const auto blocks = static_cast<std::uint64_t>(std::max<std::int64_t>(capacity / chunking.results / block, 1));
  const std::int64_t branch = block * static_cast<std::int64_t>(std::bit_floor(blocks));
  chunking.length = total * chunking.results <= capacity ? total : std::min(total, branch);
}

Chunking evaluate(const Pass& pass, const Shape& extents, std::size_t batch_axis, Isa isa) {
  const std::size_t last = extents.size() - 1;
  Chunking chunking{};
  chunking.batch_axis = batch_axis;
  chunking.outer_axis = pass.laned && pass.reduced > 1 ? last - 1 : batch_axis;
  choose_sizes(pass, extents[batch_axis], chunking);

  const bool batched = chunking.outer_axis == batch_axis;
  const std::int64_t columns = std::min(extents[last], chunking.length);
  Box box{batched ? chunking.results : std::min(extents[last - 1], chunking.length / columns), columns, {}};
  const Box::Strides in_chunk =
      pass.laned ? Box::Strides{batched ? chunking.length : extents[last], 1} : Box::Strides{1, chunking.results};
  for (const Access& access : pass.accesses) {
    box.strides.push_back(
        access.reduction ? in_chunk : Box::Strides{access.strides[chunking.outer_axis], access.strides[last]});
  }
  if (chunking.length == reduced_length(pass)) box.reuse = box_reuse(pass, batch_axis + 1, kept_axes(pass));

  Box other = box.transposed();
  const double bias = pass.laned ? 0.8 : 1.25;  // toward the axis along which the chunk is contiguous
  chunking.along_outer = other.cycles(pass, isa) < bias * box.cycles(pass, isa);
  chunking.box = chunking.along_outer ? std::move(other) : std::move(box);
  chunking.cycles =
      chunking.box.cycles(pass, isa) + 0.1 + 100.0 / static_cast<double>(chunking.results * chunking.length);
  return chunking;
}

Chunking cheapest(const Pass& pass, const Shape& extents, Isa isa) {
  Chunking best = evaluate(pass, extents, kept_axes(pass) - 1, isa);
  for (std::size_t axis = kept_axes(pass) - 1; axis-- > 0;) {
    Chunking other = evaluate(pass, extents, axis, isa);
    if (other.cycles < 0.8 * best.cycles) best = std::move(other);
  }
  return best;
}

// The boolean that a value is as a number, or null.
const Instr* truth_in(const Body& body, const Instr& value) {
  const auto is = [&](std::size_t arm, std::uint64_t bits) {
    const Instr& instr = body.instrs[value.args[arm]];
    return instr.prim == Prim::constant && instr.immediate == bits;
  };
  return value.prim == Prim::select && value.type == Type::i32 && is(1, 1) && is(2, 0) ? &body.instrs[value.args[0]]
                                                                                       : nullptr;
}

// The stream that a reduction takes its terms from unchanged, if there is a Fold that reads it.
std::optional<std::size_t> source_of(const Pass& pass, const Store& store) {
  const Body& body = pass.body;
  const DType format = body.streams[store.stream];
  const Instr* value = &body.instrs[store.value];
  if (value->prim == Prim::load && body.streams[value->immediate] == format) return value->immediate;
  if (format != DType::int32) return std::nullopt;  // which only extremes have
  if (const Instr* truth = truth_in(body, *value)) value = truth;
  if (value->prim == Prim::bitcast) value = &body.instrs[value->args[0]];
  const bool is_narrow =
      value->prim == Prim::load && !is_float(value->type) && itemsize(body.streams[value->immediate]) < 4;
  return is_narrow ? std::optional(value->immediate) : std::nullopt;
}

std::vector<std::size_t> direct_sources(const Pass& pass, const Chunking& chunking) {
  std::vector<std::size_t> sources(pass.accesses.size());
  for (const Store& store : pass.body.stores) {
    const std::optional<std::size_t> stream = source_of(pass, store);
    if (pass.reduced > 1 || !stream || !pass.accesses[store.stream].reduction) return {};
    const Access& source = pass.accesses[*stream];
    const bool is_contiguous = (pass.laned ? source.strides.back() : source.strides[chunking.batch_axis]) == 1;
    if (!is_contiguous || source.place.kind == Place::Kind::position) return {};
    sources[store.stream] = *stream;
  }
  return sources;
}

bool can_fold_in_registers(const Pass& pass, const Chunking& chunking) {
  return pass.laned && pass.reduced == 1 && !chunking.along_outer &&
         std::ranges::all_of(pass.body.stores, [&](const Store& store) {
           const std::optional<Reduction>& reduction = pass.accesses[store.stream].reduction;
           return !reduction || can_fold(*reduction, pass.body.streams[store.stream]);
         });
}

void fold_in_registers(const Pass& pass, std::int64_t batch, Chunking& chunking, Isa isa) {
  const std::int64_t total = reduced_length(pass);
  const std::int64_t block = block_length(pass);
  std::int64_t staged_bytes = 0;
  for (std::size_t stream = 0; stream < pass.accesses.size(); ++stream)
    staged_bytes += chunking.box.is_staged(pass, stream) ? itemsize(pass.body.streams[stream]) : 0;
  const std::int64_t capacity = staged_bytes > 0 ? box_capacity(staged_bytes) : most_folded_terms;
  const bool is_batched = total <= block || (batch > 1 && (total <= longest_batched_row || chunking.results > 4));
  const std::int64_t columns = std::min(total, block);
  chunking.results = is_batched ? std::min({batch, most_folded_results, capacity / columns}) : 1;
  if (is_batched && staged_bytes > 0)
    chunking.results = std::max(chunking.results, std::min<std::int64_t>(batch, 16));
  chunking.length = is_batched ? columns : std::min(total, capacity);
  Box box{is_batched ? chunking.results : ceil_div(chunking.length, block), columns, {}};
  for (const Access& access : pass.accesses) {
    const std::int64_t step = access.strides.back();
    box.strides.push_back(
        access.reduction ? Box::Strides{reduction_lanes, 1}
                         : Box::Strides{is_batched ? access.strides[chunking.batch_axis] : block * step, step});
  }
  box.folds = true;
  chunking.box = std::move(box);
  chunking.cycles = std::min(chunking.cycles, chunking.box.cycles(pass, isa));
}

}  // namespace

Chunking choose_chunking(const Pass& pass, const Shape& extents, Isa isa) {
  Chunking chunking = cheapest(pass, extents, isa);
  chunking.sources = direct_sources(pass, chunking);
  if (chunking.sources.empty()) {
    if (can_fold_in_registers(pass, chunking)) fold_in_registers(pass, extents[chunking.batch_axis], chunking, isa);
    return chunking;
  }
  const std::int64_t size = itemsize(pass.body.streams[chunking.sources[pass.body.stores[0].stream]]);
  if (size < 4) {
    if (pass.laned) chunking.length = std::min(reduced_length(pass), narrow_chunk);
    if (!pass.laned) chunking.results = std::min(extents[chunking.batch_axis], widest_chunk);
    chunking.cycles = static_cast<double>(size) / 32;
  }
  return chunking;
}

double reduce_cycles(const Pass& pass, Isa isa) { return choose_chunking(pass, pass.extents, isa).cycles; }

bool only_seeks_truth(const Pass& pass) {
  const Store& store = pass.body.stores[0];
  return pass.body.stores.size() == 1 && pass.accesses[store.stream].reduction == Reduction::max &&
         truth_in(pass.body, pass.body.instrs[store.value]) != nullptr;
}

}  // namespace fusible::detail::cpu
