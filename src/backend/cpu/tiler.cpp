#include "backend/cpu/tiler.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "backend/cpu/gather.h"

namespace fusible::detail::cpu {

std::int64_t stride_unit(const Pass& pass, std::size_t stream) {
  return pass.accesses[stream].place.kind == Place::Kind::position ? 1 : itemsize(pass.body.streams[stream]);
}

Box Box::transposed() const {
  Box box{columns, rows, strides, reuse};
  for (Strides& step : box.strides) std::swap(step.row, step.column);
  return box;
}

bool Box::is_staged(const Pass& pass, std::size_t stream) const {
  const std::int64_t step = strides[stream].column;
  return pass.accesses[stream].place.kind == Place::Kind::position || (columns > 1 && step != 0 && step != 1);
}

double Box::cycles(const Pass& pass) const {
  constexpr std::int64_t lanes = 8;
  const auto streams = static_cast<double>(strides.size());
  const bool is_one_row =
      std::ranges::all_of(strides, [&](const Strides& step) { return step.row == step.column * columns; });
  const std::int64_t length = is_one_row ? rows * columns : columns;
  const double per_vector = static_cast<double>(cost(pass.body)) / (length < 4 * lanes ? 2 : 3);
  const double per_row =
      6 + streams + (length % lanes != 0 ? 25 : 0) + per_vector * static_cast<double>(ceil_div(length, lanes));
  double total = (100 + 10 * streams) / static_cast<double>(rows * columns) + per_row / static_cast<double>(length);
  for (std::size_t stream = 0; stream < strides.size(); ++stream) {
    if (!is_staged(pass, stream)) continue;
    const auto [row, column] = strides[stream];
    const bool in_vectors = pass.accesses[stream].place.kind == Place::Kind::position ||
                            (row == 1 && rows >= lanes && itemsize(pass.body.streams[stream]) >= 4);
    const bool shares_lines = std::abs(column) < 16 || (std::abs(row) == 1 && rows >= lanes);
    const double each = in_vectors ? 0.4 : shares_lines ? 1.2 : 5;
    total += each / static_cast<double>((row == 0 ? rows : 1) * (reuse.empty() ? 1 : reuse[stream]));
  }
  return total;
}

Tiler::Tiler(const Pass& pass, const Box& box, Isa isa, ScratchLayout& scratch) : isa_(isa) {
  const auto count = std::ssize(box.strides);
  origins_ = scratch.take(count * std::int64_t{sizeof(Address)});
  cursors_ = scratch.take(count * std::int64_t{sizeof(Cursor)});
  staged_ = scratch.take(count * std::int64_t{sizeof(Staged)});
  std::vector<bool> repeated;
  for (std::size_t index = 0; index < box.strides.size(); ++index) {
    const Access& access = pass.accesses[index];
    const auto [row, column] = box.strides[index];
    const std::int64_t unit = stride_unit(pass, index);
    const std::int64_t size = itemsize(pass.body.streams[index]);
    const bool staged = box.is_staged(pass, index);
    streams_.push_back({row * unit, column * unit, size, staged ? scratch.take(box.rows * box.columns * size) : -1,
                        access.written, access.place.kind == Place::Kind::position});
    repeated.push_back(column == 0 && box.columns > 1);
    scatters_ |= staged && access.written;
  }
  program_ = get_program(pass.body, repeated, isa);
  program_scratch_ = scratch.take(program_->scratch_bytes());
}

void Tiler::begin(std::byte* scratch) const {
  std::fill_n(reinterpret_cast<Staged*>(scratch + staged_), streams_.size(), Staged{});
}

void Tiler::run(std::int64_t rows, std::int64_t columns, const std::uint64_t* parameters, bool streaming,
                std::byte* scratch) const {
  const Address* origin = origins(scratch);
  auto* cursors = reinterpret_cast<Cursor*>(scratch + cursors_);
  auto* staged = reinterpret_cast<Staged*>(scratch + staged_);
  const auto stage_of = [&](const Stream& stream, std::int64_t length) {
    return Grid{address_of(scratch + stream.stage), length * stream.size, stream.size};
  };

  bool is_one_row = columns > 1;
  for (std::size_t index = 0; index < streams_.size(); ++index) {
    const Stream& stream = streams_[index];
    Cursor& cursor = cursors[index];
    if (stream.stage < 0) {
      cursor = {origin[index], stream.row_stride};
      is_one_row &= stream.row_stride == columns * stream.column_stride;
      continue;
    }
    const Staged wanted{origin[index], stream.row_stride == 0 ? 1 : rows, stream.column_stride == 0 ? 1 : columns};
    const Grid stage = stage_of(stream, wanted.columns);
    cursor = {stage.address, stream.row_stride == 0 ? 0 : stage.row_stride};
    is_one_row &= (stream.row_stride == 0) == (stream.column_stride == 0);
    if (stream.written || std::exchange(staged[index], wanted) == wanted) continue;
    const Grid source{wanted.origin, stream.row_stride, stream.column_stride};
    if (stream.position) {
      write_positions(stage, source, wanted.rows, wanted.columns, stream.size);
    } else {
      copy_grid(stage, source, wanted.rows, wanted.columns, stream.size, isa_);
    }
  }

  program_->run({cursors, parameters, is_one_row ? 1 : rows, is_one_row ? rows * columns : columns,
                 streaming && !scatters_ ? 1 : 0, scratch + program_scratch_});

  for (std::size_t index = 0; scatters_ && index < streams_.size(); ++index) {
    const Stream& stream = streams_[index];
    if (stream.stage < 0 || !stream.written) continue;
    copy_grid({origin[index], stream.row_stride, stream.column_stride}, stage_of(stream, columns), rows, columns,
              stream.size, isa_);
  }
}

}  // namespace fusible::detail::cpu
