#include "backend/cpu/sweep/tiler.h"

#include <cstdlib>

#include "backend/cpu/loops/gather.h"
#include "backend/cpu/narrow.h"

namespace fusible::detail::cpu {
namespace {

constexpr std::size_t most_channels = 16;
constexpr std::int64_t shortest_split = 32;
constexpr std::int64_t shortest_spaced_row = 256;  // the last few columns are read one at a time

bool is_position(const Pass& pass, std::size_t stream) {
  return pass.accesses[stream].place.kind == Place::Kind::position;
}

// Whether each element of a stream lies just after that of the stream before it.
bool follows(const Pass& pass, std::size_t stream) {
  if (stream == 0 || stream == pass.accesses.size()) return false;
  const Access& first = pass.accesses[stream - 1];
  const Access& second = pass.accesses[stream];
  return first.offset + 1 == second.offset && first.place == second.place && first.written == second.written &&
         !first.reduction && first.strides == second.strides &&
         pass.body.streams[stream - 1] == pass.body.streams[stream];
}

// If this output and those after it are all the channels of an array, how many they are. Otherwise 1.
std::int64_t channels_written(const Pass& pass, const Box& box, std::size_t first) {
  const std::int64_t channels = box.strides[first].column;
  if (!pass.accesses[first].written || channels < 2 || channels > 4 || box.columns < shortest_split) return 1;
  for (std::int64_t channel = 1; channel < channels; ++channel) {
    if (!follows(pass, first + channel)) return 1;
  }
  return channels;
}

// Whether the indices of a body's gathers seem to count up along a row, so that each is a plain load.
bool gathers_runs(const Pass& pass, const Box& box) {
  bool counts = false;
  for (std::size_t stream = 0; stream < box.strides.size(); ++stream) {
    const std::int64_t step = box.strides[stream].column;
    counts |= is_position(pass, stream) && step == 1;
    const bool is_index =
        !is_position(pass, stream) && !pass.accesses[stream].written && is_integer(pass.body.streams[stream]);
    if (is_index && (step != 0 || box.flat)) return false;
  }
  return counts;
}

// The cycles to copy one element between a grid with these strides and a stage.
double staging_cycles(const Box& box, Box::Strides step, std::int64_t size, bool has_vectors) {
  const auto [row, column] = step;
  const double each_vector = static_cast<double>(std::max<std::int64_t>(size, 4)) / 16;
  const bool is_transposed = row == 1 && box.rows > 1;
  if (has_vectors && box.columns >= 16 && (column == -1 || (column >= 2 && column <= 4))) return each_vector;
  if (has_vectors && is_transposed && column == 0 && box.columns <= 4) return each_vector;
  if (has_vectors && is_transposed && column != 0 && std::min(box.rows, box.columns) >= (size < 4 ? 16 : 6))
    return 1.5 * each_vector;
  if (column == 1) return 0.1 + 8.0 / static_cast<double>(box.columns);
  const bool shares_lines = std::abs(column) < 16 || (std::abs(row) == 1 && box.rows >= 8);
  return shares_lines ? 1.2 : 5;
}

}  // namespace

std::int64_t stride_unit(const Pass& pass, std::size_t stream) {
  return is_position(pass, stream) ? 1 : itemsize(pass.body.streams[stream]);
}

Box Box::transposed() const {
  Box box{columns, rows, strides, reuse};
  for (Strides& step : box.strides) std::swap(step.row, step.column);
  return box;
}

std::uint8_t Box::part(const Pass& pass, std::size_t stream) const {
  const auto [row, column] = strides[stream];
  if (column != 2 || (flat && row != 2 * columns) || is_position(pass, stream) ||
      itemsize(pass.body.streams[stream]) < 4)
    return 0;
  std::size_t first = stream;
  while (follows(pass, first)) first -= 1;
  return (stream - first) % 2 == 1 ? 2 : follows(pass, stream + 1) ? 1 : 0;
}

// Narrow lanes gain more, and need their channels staged.
std::uint8_t Box::spacing(const Pass& pass, std::size_t stream) const {
  const DType format = pass.body.streams[stream];
  const std::int64_t bytes = strides[stream].column * itemsize(format);
  const bool is_spaced = strides[stream].column > 1 && bytes <= 4 && !flat && columns >= shortest_spaced_row &&
                         is_integer(format) && !pass.accesses[stream].written && lane_bytes(pass.body) == 4;
  return is_spaced ? static_cast<std::uint8_t>(bytes) : 0;
}

bool Box::is_staged(const Pass& pass, std::size_t stream) const {
  const auto [row, column] = strides[stream];
  if (is_position(pass, stream) || part(pass, stream) != 0 || spacing(pass, stream) != 0) return false;
  return (columns > 1 && column != 0 && column != 1) || (flat && row != column * columns);
}

double Box::cycles(const Pass& pass, Isa isa) const {
  const std::int64_t lanes = lanes_of(isa) * (isa == Isa::portable ? 1 : 4 / lane_bytes(pass.body));
  const auto streams = static_cast<double>(strides.size());
  bool is_one_row = true;
  double staging = 0;
  for (std::size_t stream = 0; stream < strides.size(); ++stream) {
    const auto [row, column] = strides[stream];
    if (!is_staged(pass, stream)) {
      is_one_row &= row == column * columns;
      continue;
    }
    is_one_row &= flat || row != 0;
    const double each =
        staging_cycles(*this, strides[stream], itemsize(pass.body.streams[stream]), isa != Isa::portable);
    // An input that no row moves is staged once for all the boxes down those rows.
    const std::int64_t uses = row != 0 ? 1 : flat ? 16 : rows;
    staging += each / static_cast<double>(uses * (reuse.empty() ? 1 : reuse[stream]));
  }
  if (!gathers_runs(pass, *this))
    staging += 1.5 * static_cast<double>(std::ranges::count(pass.accesses, true, &Access::table));
  const std::int64_t length = is_one_row ? rows * columns : columns;
  const double per_vector = static_cast<double>(cost(pass.body)) / (length < 4 * lanes ? 2 : 3);
  const double tail = length % lanes == 0 ? 0 : isa == Isa::avx512 ? 6 : 25;
  const double per_row = 6 + streams + tail + per_vector * static_cast<double>(ceil_div(length, lanes));
  return (100 + 10 * streams) / static_cast<double>(rows * columns) + per_row / static_cast<double>(length) +
         staging;
}

Tiler::Tiler(const Pass& pass, const Box& box, Isa isa, ScratchLayout& scratch) : isa_(isa), folds_(box.folds) {
  const auto count = std::ssize(box.strides);
  origins_ = scratch.take(count * std::int64_t{sizeof(Address)});
  cursors_ = scratch.take(count * std::int64_t{sizeof(Cursor)});
  staged_ = scratch.take(count * std::int64_t{sizeof(Staged)});
  const bool has_table = std::ranges::any_of(pass.accesses, &Access::table);
  std::vector<Walk> walks;
  std::size_t joined_until = 0;
  for (std::size_t index = 0; index < box.strides.size(); ++index) {
    const Access& access = pass.accesses[index];
    const auto [row, column] = box.strides[index];
    const std::int64_t unit = stride_unit(pass, index);
    const std::int64_t size = itemsize(pass.body.streams[index]);
    const bool staged = box.is_staged(pass, index);
    const bool expanded = staged && box.flat;
    const std::int64_t joins = index < joined_until ? 0 : staged ? channels_written(pass, box, index) : 1;
    joined_until = std::max(joined_until, index + joins);
    streams_.push_back({row * unit, column * unit, size, staged ? scratch.take(box.rows * box.columns * size) : -1,
                        access.written, joins, expanded});
    const bool repeated = column == 0 && box.columns > 1 && !expanded;
    walks.push_back({repeated, is_position(pass, index), is_position(pass, index) && column == 1 && has_table,
                     !repeated && !staged && !access.written && access.place.kind == Place::Kind::buffer,
                     box.part(pass, index), box.spacing(pass, index), box.folds && access.reduction,
                     access.reduction.value_or(Reduction::sum)});
    scatters_ |= staged && access.written;
    if (staged && !access.written && !expanded && column >= 2 && column <= 4 && (row != 0 || box.rows == 1))
      channels_.push_back(index);
  }
  if (channels_.size() < 2 || channels_.size() > most_channels || box.columns < shortest_split ||
      isa == Isa::portable)
    channels_.clear();
  program_ = get_program(pass.body, walks, isa);
  program_scratch_ = scratch.take(program_->scratch_bytes());
}

void Tiler::begin(std::byte* scratch) const {
  std::fill_n(reinterpret_cast<Staged*>(scratch + staged_), streams_.size(), Staged{});
}

// Channels of one array are split in one sweep. Only now is it known which they are, as plans leave out offsets.
void Tiler::stage_channels(std::int64_t rows, std::int64_t columns, std::byte* scratch) const {
  const Address* origin = origins(scratch);
  auto* staged = reinterpret_cast<Staged*>(scratch + staged_);
  std::array<std::size_t, most_channels> room{};
  const std::span order(room.begin(), std::ranges::copy(channels_, room.begin()).out);
  std::ranges::sort(order, {}, [&](std::size_t index) { return origin[index]; });
  for (const std::size_t first : order) {
    if (staged[first] == Staged{origin[first], rows, columns}) continue;
    const Stream& lead = streams_[first];
    Channels to{};
    for (const std::size_t index : order) {
      const Stream& stream = streams_[index];
      const std::int64_t offset = origin[index] - origin[first];
      const Staged wanted{origin[index], rows, columns};
      if (staged[index] == wanted || offset < 0 || offset >= lead.column_stride || offset % lead.size != 0 ||
          stream.size != lead.size || stream.column_stride != lead.column_stride ||
          stream.row_stride != lead.row_stride || to[offset / lead.size] != 0)
        continue;
      to[offset / lead.size] = address_of(scratch + stream.stage);
      staged[index] = wanted;
    }
    for (std::int64_t row = 0; row < rows; ++row) {
      split_channels(to, origin[first] + row * lead.row_stride, lead.column_stride / lead.size, columns, lead.size,
                     isa_);
      for (Address& address : to) address += address != 0 ? columns * lead.size : 0;
    }
  }
}

void Tiler::run(std::int64_t rows, std::int64_t columns, const std::uint64_t* parameters, Traffic traffic,
                std::byte* scratch) const {
  const Address* origin = origins(scratch);
  auto* cursors = reinterpret_cast<Cursor*>(scratch + cursors_);
  auto* staged = reinterpret_cast<Staged*>(scratch + staged_);
  if (!channels_.empty()) stage_channels(rows, columns, scratch);
  bool is_one_row = columns > 1 && !folds_;
  for (std::size_t index = 0; index < streams_.size(); ++index) {
    const Stream& stream = streams_[index];
    Cursor& cursor = cursors[index];
    if (stream.stage < 0) {
      cursor = {origin[index], stream.row_stride, stream.column_stride};
      is_one_row &= stream.row_stride == columns * stream.column_stride;
      continue;
    }
    const bool is_shared = stream.row_stride == 0 && !stream.expanded;
    const Staged wanted{origin[index], is_shared ? 1 : rows, columns};
    const Grid stage{address_of(scratch + stream.stage), columns * stream.size, stream.size};
    cursor = {stage.address, is_shared ? 0 : stage.row_stride};
    is_one_row &= !is_shared;
    if (stream.written || std::exchange(staged[index], wanted) == wanted) continue;
    copy_grid(stage, {wanted.origin, stream.row_stride, stream.column_stride}, wanted.rows, columns, stream.size,
              isa_);
  }

  program_->run({cursors,
                 parameters,
                 is_one_row ? 1 : rows,
                 is_one_row ? rows * columns : columns,
                 {scatters_ ? 0 : traffic.streaming, traffic.ahead},
                 scratch + program_scratch_});
  if (scatters_) scatter(rows, columns, scratch);
}

// The stages of an array's channels are equally far apart, so they are the rows of a grid.
void Tiler::scatter(std::int64_t rows, std::int64_t columns, std::byte* scratch) const {
  for (std::size_t index = 0; index < streams_.size(); ++index) {
    const Stream& stream = streams_[index];
    if (stream.stage < 0 || !stream.written || stream.joins == 0) continue;
    const Grid to{origins(scratch)[index], stream.row_stride, stream.column_stride};
    const Grid from{address_of(scratch + stream.stage), columns * stream.size, stream.size};
    if (stream.joins == 1) copy_grid(to, from, rows, columns, stream.size, isa_);
    for (std::int64_t row = 0; row < rows && stream.joins > 1; ++row) {
      copy_grid({to.from(row, 0).address, stream.size, stream.column_stride},
                {from.from(row, 0).address, streams_[index + 1].stage - stream.stage, stream.size}, stream.joins,
                columns, stream.size, isa_);
    }
  }
}

}  // namespace fusible::detail::cpu
