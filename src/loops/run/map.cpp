#include "loops/run/map.h"

#include "core/lock.h"
#include "graph/lower/lower.h"
#include "runtime/settings.h"

namespace fusible::detail::loops {
namespace {

using cpu::pointer_to;

constexpr std::size_t most_views = Recipe::most_operands + 1;
constexpr std::int64_t staged_elements = 512;
constexpr std::int64_t widest_element = 16;

struct alignas(64) CacheLine {
  std::array<std::byte, 64> bytes;
};

// Memory for one call. Each use has its own, which is never destroyed, since loops run during exit.
template <int Use>
Address room(std::int64_t bytes) {
  static auto* lines = new std::vector<CacheLine>;
  if (std::cmp_greater(bytes, lines->size() * sizeof(CacheLine))) lines->resize(bytes / sizeof(CacheLine) + 1);
  return cpu::address_of(lines->data());
}

}  // namespace

// Rows of columns, inside any further axes. The first view is the target.
struct Map::Nest {
  struct Axis {
    std::int64_t extent;
    std::array<std::int64_t, most_views> strides;
  };

  // The axes go by the target's strides, and those that every view crosses evenly become one.
  Nest(Extents shape, std::span<const View> views) : count(views.size()) {
    for (std::size_t i = 0; i < count; ++i) addresses[i] = views[i].address;
    std::array<std::size_t, most_axes> order;  // NOLINT(*-member-init)
    std::size_t used = 0;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] == 1 && shape.size() > 1) continue;
      std::size_t place = used++;
      const auto step = [&](std::size_t one) { return std::abs(views[0].strides[one]); };
      for (; place > 0 && step(order[place - 1]) >= step(axis); --place) order[place] = order[place - 1];
      order[place] = axis;
    }
    for (const std::size_t axis : std::span(order).first(used)) {
      bool joins = rank > 0;
      for (std::size_t i = 0; joins && i < count; ++i)
        joins = views[i].strides[axis] == axes[rank - 1].strides[i] * axes[rank - 1].extent;
      if (joins) {
        axes[rank - 1].extent *= shape[axis];
        continue;
      }
      axes[rank].extent = shape[axis];
      for (std::size_t i = 0; i < count; ++i) axes[rank].strides[i] = views[i].strides[axis];
      ++rank;
    }
    for (; rank < 2; ++rank) {
      axes[rank].extent = 1;
      for (std::size_t i = 0; i < count; ++i) axes[rank].strides[i] = rank == 0 ? views[i].size : 0;
    }
    for (std::size_t axis = 2; axis < rank; ++axis) {
      if (axes[axis].extent > axes[1].extent) std::swap(axes[axis], axes[1]);
    }
  }

  // Calls `visit` with the addresses at which each set of rows starts.
  template <class Visit>
  void each_plane(Visit visit) const {
    if (rank == 2) return visit(addresses.data());
    std::array<Address, most_views> at = addresses;
    std::array<std::int64_t, most_axes> index{};
    for (std::size_t axis = 2; axis < rank;) {
      visit(at.data());
      for (axis = 2; axis < rank; ++axis) {
        const bool wraps = ++index[axis] == axes[axis].extent;
        for (std::size_t i = 0; i < count; ++i) at[i] += axes[axis].strides[i] * (wraps ? 1 - index[axis] : 1);
        if (!wraps) break;
        index[axis] = 0;
      }
    }
  }

  std::size_t count;
  std::size_t rank = 0;
  std::array<Address, most_views> addresses;
  std::array<Axis, most_axes> axes;  // the innermost first
};

Map::Map(Recipe recipe, std::optional<Ufunc> ufunc, std::size_t rank, bool is_old)
    : recipe_(std::move(recipe)),
      ufunc_(std::move(ufunc)),
      rank_(rank),
      is_old_(is_old),
      is_copy_(!ufunc_ && recipe_.nodes.empty() && recipe_.scalars.empty()),
      dtypes_{recipe_.dtype} {
  for (const DType dtype : recipe_.arrays) dtypes_.push_back(dtype);
  cost_ += ufunc_ ? 64 : std::ssize(dtypes_);
  for (const Recipe::Node& node : recipe_.nodes) cost_ += cost(node.formula);
}

const Map::Kernel& Map::kernel_for(std::uint64_t repeated) {
  for (const Kernel& kernel : kernels_) {
    if (kernel.repeated == repeated) return kernel;
  }
  Builder builder;
  std::vector<cpu::Walk> walks;
  std::vector<Number> values;
  const auto stream = [&](DType of, int part, bool is_repeated) {
    walks.push_back({.repeated = is_repeated, .part = static_cast<std::uint8_t>(is_complex(of) && !is_repeated ? part + 1 : 0)});
    return builder.add_stream(component(of));
  };
  const auto add = [&](DType dtype, auto read) {
    Number& number = values.emplace_back(read(0));
    if (is_complex(dtype)) number.im = read(1);
    number.dtype = dtype;
  };
  for (const DType dtype : recipe_.arrays) {
    const bool is_repeated = (repeated >> values.size() & 1) != 0;
    add(dtype, [&](int part) { return builder.load(stream(dtype, part, is_repeated)); });
  }
  for (std::int32_t word = 0; const DType dtype : recipe_.scalars) {
    add(dtype, [&](int part) { return builder.parameter({word + part, component(dtype), Parameter::Part::real}); });
    word += 2;
  }
  for (const Recipe::Node& node : recipe_.nodes) {
    std::vector<Number> inputs(node.inputs.size());
    std::ranges::transform(node.inputs, inputs.begin(), [&](std::size_t input) { return values[input]; });
    values.push_back(lower(node.formula, node.dtype, inputs));
    values.back().dtype = node.dtype;
  }
  builder.store(stream(recipe_.dtype, 0, false), values.back().re);
  if (is_complex(recipe_.dtype)) builder.store(stream(recipe_.dtype, 1, false), values.back().im);
  std::vector<Parameter> parameters = builder.parameters();
  bits_.resize(std::max(bits_.size(), parameters.size()));
  const EngineLock lock;
  return kernels_.emplace_back(Kernel{repeated, cpu::get_program(builder.finish(), walks, settings().isa), std::move(parameters)});
}

// A kernel takes contiguous rows, so other views go through a stage, a piece at a time.
void Map::compute(Nest& nest, const std::int64_t* scalars) {
  const Nest::Axis& columns = nest.axes[0];
  const Nest::Axis& rows = nest.axes[1];
  std::uint64_t repeated = 0;
  std::uint64_t staged = 0;
  for (std::size_t i = 0; i < nest.count; ++i) {
    if (columns.strides[i] != itemsize(dtypes_[i]))
      (columns.strides[i] == 0 && i > 0 ? repeated : staged) |= std::uint64_t{1} << i;
  }
  const Kernel& kernel = kernel_for(repeated >> 1);
  for (std::size_t i = 0; const Parameter& parameter : kernel.parameters) {
    const std::array<std::int64_t, 2> bits{scalars[parameter.scalar], 0};
    bits_[i++] = parameter_bits(parameter, std::bit_cast<Element>(bits));
  }
  const Address stages = staged != 0 ? room<0>(nest.count * staged_elements * widest_element) : 0;
  const Address scratch = room<1>(kernel.program->scratch_bytes());
  const std::int64_t width = staged != 0 ? std::min(columns.extent, staged_elements) : columns.extent;
  const std::int64_t height = staged != 0 && rows.extent > 1 ? staged_elements / width : rows.extent;
  const auto run_tile = [&](const Address* starts, std::int64_t row, std::int64_t column) {
    const std::int64_t tall = std::min(height, rows.extent - row);
    const std::int64_t wide = std::min(width, columns.extent - column);
    const auto start = [&](std::size_t i) { return starts[i] + row * rows.strides[i] + column * columns.strides[i]; };
    std::array<cpu::Cursor, 2 * most_views>& cursors = *pointer_to<std::array<cpu::Cursor, 2 * most_views>>(
        room<2>(sizeof(cpu::Cursor) * 2 * most_views));
    cpu::Cursor* next = cursors.data();
    for (std::size_t n = 1; n <= nest.count; ++n) {
      const std::size_t i = n < nest.count ? n : 0;
      const std::int64_t size = itemsize(dtypes_[i]);
      cpu::Cursor cursor{start(i), rows.strides[i]};
      if ((staged >> i & 1) != 0) {
        cursor = {stages + static_cast<std::int64_t>(i) * staged_elements * widest_element, wide * size};
        for (std::int64_t r = 0; i > 0 && r < tall; ++r)
          copy_row(cursor.address + r * wide * size, size, start(i) + r * rows.strides[i], columns.strides[i], wide, size);
      }
      *next++ = cursor;
      if (is_complex(dtypes_[i])) *next++ = {cursor.address + size / 2, cursor.row_stride};
    }
    kernel.program->run({cursors.data(), bits_.data(), tall, wide, {}, pointer_to(scratch)});
    const std::int64_t size = itemsize(dtypes_[0]);
    for (std::int64_t r = 0; (staged & 1) != 0 && r < tall; ++r)
      copy_row(start(0) + r * rows.strides[0], columns.strides[0], stages + r * wide * size, size, wide, size);
  };
  nest.each_plane([&](const Address* starts) {
    for (std::int64_t row = 0; row < rows.extent; row += height) {
      for (std::int64_t column = 0; column < columns.extent; column += width) run_tile(starts, row, column);
    }
  });
}

// The one node says in which order the loop takes the arrays and scalars.
void Map::call_numpy(const Nest& nest, const std::int64_t* scalars) const {
  const std::vector<std::size_t>& inputs = recipe_.nodes[0].inputs;
  const std::size_t arrays = recipe_.arrays.size();
  std::array<char*, 4> addresses{};
  std::array<std::intptr_t, 4> strides{};
  std::array<std::array<float, 2>, 3> pairs{};
  nest.each_plane([&](const Address* starts) {
    for (std::int64_t row = 0; row < nest.axes[1].extent; ++row) {
      for (std::size_t i = 0; i <= inputs.size(); ++i) {
        const std::size_t view = i < inputs.size() ? inputs[i] + 1 : 0;
        if (view <= arrays) {
          addresses[i] = pointer_to<char>(starts[view] + row * nest.axes[1].strides[view]);
          strides[i] = nest.axes[0].strides[view];
          continue;
        }
        const std::int64_t* words = scalars + 2 * (inputs[i] - arrays);
        addresses[i] = pointer_to<char>(cpu::address_of(words));
        if (ufunc_->dtypes[i] != DType::complex64) continue;
        for (const int part : {0, 1}) pairs[i][part] = std::bit_cast<float>(static_cast<std::uint32_t>(words[part]));
        addresses[i] = reinterpret_cast<char*>(pairs[i].data());
      }
      ufunc_->run(addresses.data(), &nest.axes[0].extent, strides.data(), ufunc_->data);
    }
  });
}

bool Map::run(Frame& frame) {
  const std::int64_t* argument = frame.arguments.data();
  const Extents shape(argument, rank_);
  const std::int64_t count = count_of(shape);
  if (count == 0) return true;
  if (!frame.spend(100 + count * cost_ / 8)) return false;
  std::array<View, most_views> views;  // NOLINT(*-member-init)
  argument += rank_;
  bool collides = false;
  for (std::size_t i = 0; i < dtypes_.size(); ++i, argument += 1 + rank_) {
    views[i] = {*argument, argument + 1, itemsize(dtypes_[i])};
    collides = collides || (is_old_ && i > 0 && may_collide(shape, views[0], views[i]));
  }
  const View target{frame.arguments[rank_], &frame.arguments[rank_ + 1], itemsize(recipe_.dtype)};
  if (is_copy_ && !collides && target.address == frame.arguments[2 * rank_ + 1]) return true;
  // NumPy copies one vector to another with no buffer, and may read what it has just written.
  if (is_copy_ && collides && rank_ == 1 && target.strides[0] != views[1].strides[0] &&
      (target.strides[0] < 0) == (views[1].strides[0] < 0))
    return false;
  if (is_old_ && !saver_.save(frame, shape, target)) return false;
  std::array<std::int64_t, most_axes> strides;  // NOLINT(*-member-init)
  if (collides) {
    strides = dense_strides(shape, target.size);
    views[0] = {room<3>(count * target.size), strides.data(), target.size};
  }
  if (is_copy_) {
    copy_view(shape, views[0], views[1]);
  } else {
    Nest nest(shape, std::span(views).first(dtypes_.size()));
    ufunc_ ? call_numpy(nest, argument) : compute(nest, argument);
  }
  if (collides) copy_view(shape, target, views[0]);
  return true;
}

}  // namespace fusible::detail::loops
