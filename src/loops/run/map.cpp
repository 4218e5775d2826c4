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
constexpr std::int64_t most_traffic = 1 << 20;  // in bytes of cache lines. More is worth a plan, and threads.

// Room for one call. Its pages are touched only as they are needed.
alignas(64) constinit std::array<std::array<std::byte, staged_elements * widest_element + 64>, most_views> stages{};
alignas(64) constinit std::array<std::byte, most_elements * widest_element> whole_result{};

// Views that overlap, as those of a stencil do, count once. A target that is logged counts twice.
std::int64_t traffic_of(Extents shape, std::span<const View> views, bool is_logged) {
  constexpr std::int64_t line_pair = 128;
  std::int64_t total = 0;
  for (std::size_t i = 0; i < views.size(); ++i) {
    const std::pair range = range_of(shape, views[i]);
    const auto overlaps = [&](const View& other) {
      return range_of(shape, other).first < range.second && range.first < range_of(shape, other).second;
    };
    if (std::ranges::any_of(views.first(i), overlaps)) continue;
    std::int64_t step = line_pair;
    for (std::size_t axis = 0; axis < shape.size(); ++axis)
      step = shape[axis] > 1 ? std::min(step, std::abs(views[i].strides[axis])) : step;
    total += count_of(shape) * step * (i == 0 && is_logged ? 2 : 1);
  }
  return total;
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
  for (const DType dtype : dtypes_) sizes_.push_back(itemsize(dtype));
  cursors_.resize(2 * dtypes_.size());
  cost_ += ufunc_ ? 64 : std::ssize(dtypes_);
  for (const Recipe::Node& node : recipe_.nodes) cost_ += cost(node.formula);
}

const Map::Kernel& Map::make_kernel(std::uint64_t repeated) {
  Builder builder;
  std::vector<cpu::Walk> walks;
  std::vector<Number> values;
  const auto stream = [&](DType of, int part, bool is_repeated) {
    walks.push_back({.repeated = is_repeated,
                     .part = static_cast<std::uint8_t>(is_complex(of) && !is_repeated ? part + 1 : 0)});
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
  Kernel kernel{repeated, cpu::get_program(builder.finish(), walks, settings().isa), std::move(parameters)};
  scratch_.resize(std::max<std::size_t>(scratch_.size(), kernel.program->scratch_bytes() / sizeof(CacheLine) + 1));
  return kernels_.emplace_back(std::move(kernel));
}

const Map::Kernel& Map::prepare(const std::int64_t* strides, const std::int64_t* scalars) {
  std::uint64_t repeated = 0;
  for (std::size_t i = 1; i < sizes_.size(); ++i) repeated |= strides[i] == 0 ? std::uint64_t{1} << (i - 1) : 0;
  const auto found = std::ranges::find(kernels_, repeated, &Kernel::repeated);
  const Kernel& kernel = found != kernels_.end() ? *found : make_kernel(repeated);
  for (std::size_t i = 0; const Parameter& parameter : kernel.parameters) {
    const std::int64_t bits = scalars[parameter.scalar];
    const bool is_plain = parameter.part == Parameter::Part::real && itemsize(parameter.dtype) == 8;
    bits_[i++] =
        is_plain ? bits : derived_bits(parameter, std::bit_cast<Element>(std::array<std::int64_t, 2>{bits, 0}));
  }
  return kernel;
}

// A kernel takes contiguous rows, so any other view goes through a stage.
[[gnu::always_inline]] inline void Map::run_tile(const Kernel& kernel, const Address* starts,
                                                 const std::int64_t* strides, const std::int64_t* row_strides,
                                                 std::int64_t rows, std::int64_t columns) {
  cpu::Cursor* next = cursors_.data();
  const auto add = [&](std::size_t i) {
    const std::int64_t size = sizes_[i];
    cpu::Cursor cursor{starts[i], row_strides[i]};
    if (is_staged(i, strides[i])) {
      cursor = {cpu::address_of(&stages[i]), columns * size};
      for (std::int64_t row = 0; i > 0 && row < rows; ++row)
        copy_row(cursor.address + row * columns * size, size, starts[i] + row * row_strides[i], strides[i], columns,
                 size);
    }
    for (std::int64_t part = 0; part < (is_complex(dtypes_[i]) ? 2 : 1); ++part, ++next) {
      next->address = cursor.address + part * size / 2;
      next->row_stride = cursor.row_stride;
    }
  };
  for (std::size_t i = 1; i < sizes_.size(); ++i) add(i);
  add(0);
  kernel.program->run(
      {cursors_.data(), bits_.data(), rows, columns, {}, reinterpret_cast<std::byte*>(scratch_.data())});
  for (std::int64_t row = 0; is_staged(0, strides[0]) && row < rows; ++row)
    copy_row(starts[0] + row * row_strides[0], strides[0],
             cpu::address_of(stages.data()) + row * columns * sizes_[0], sizes_[0], columns, sizes_[0]);
}

void Map::compute(const Nest& nest, const std::int64_t* scalars) {
  const Nest::Axis& columns = nest.axes[0];
  const Nest::Axis& rows = nest.axes[1];
  const Kernel& kernel = prepare(columns.strides.data(), scalars);
  bool has_stage = false;
  for (std::size_t i = 0; i < nest.count; ++i) has_stage |= is_staged(i, columns.strides[i]);
  const std::int64_t width = has_stage ? std::min(columns.extent, staged_elements) : columns.extent;
  const std::int64_t height = has_stage ? staged_elements / width : rows.extent;
  nest.each_plane([&](const Address* plane) {
    std::array<Address, most_views> starts;  // NOLINT(*-member-init)
    for (std::int64_t row = 0; row < rows.extent; row += height) {
      for (std::int64_t column = 0; column < columns.extent; column += width) {
        for (std::size_t i = 0; i < nest.count; ++i)
          starts[i] = plane[i] + row * rows.strides[i] + column * columns.strides[i];
        run_tile(kernel, starts.data(), columns.strides.data(), rows.strides.data(),
                 std::min(height, rows.extent - row), std::min(width, columns.extent - column));
      }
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
        for (const int part : {0, 1})
          pairs[i][part] = std::bit_cast<float>(static_cast<std::uint32_t>(words[part]));
        addresses[i] = reinterpret_cast<char*>(pairs[i].data());
      }
      ufunc_->run(addresses.data(), &nest.axes[0].extent, strides.data(), ufunc_->data);
    }
  });
}

// The commonest call: a kernel on short vectors, which are the target or lie apart from it.
bool Map::try_short(Frame& frame, bool& has_succeeded) {
  const std::int64_t* arguments = frame.arguments.data();
  const std::int64_t count = arguments[0];
  if (count > staged_elements || count == 0) return false;
  std::array<Address, most_views> starts;        // NOLINT(*-member-init)
  std::array<std::int64_t, most_views> strides;  // NOLINT(*-member-init)
  const auto view = [&](std::size_t i) { return View{arguments[1 + 2 * i], arguments + 2 + 2 * i, sizes_[i]}; };
  for (std::size_t i = 0; i < sizes_.size(); ++i) {
    starts[i] = view(i).address;
    strides[i] = *view(i).strides;
    if (is_old_ && i > 0 && may_collide(Extents(arguments, 1), view(0), view(i))) return false;
  }
  has_succeeded =
      frame.spend(100 + count * cost_ / 8) && (!is_old_ || saver_.save(frame, Extents(arguments, 1), view(0)));
  if (has_succeeded)
    run_tile(prepare(strides.data(), arguments + 1 + 2 * sizes_.size()), starts.data(), strides.data(),
             strides.data(), 1, count);
  return true;
}

bool Map::run(Frame& frame) {
  bool has_succeeded = false;
  return rank_ == 1 && !is_copy_ && !ufunc_ && try_short(frame, has_succeeded) ? has_succeeded : run_any(frame);
}

bool Map::run_any(Frame& frame) {
  const std::int64_t* argument = frame.arguments.data();
  const Extents shape(argument, rank_);
  const std::int64_t count = count_of(shape);
  if (count == 0) return true;
  if (!frame.spend(100 + count * cost_ / 8)) return false;
  std::array<View, most_views> views;  // NOLINT(*-member-init)
  argument += rank_;
  bool collides = false;
  for (std::size_t i = 0; i < sizes_.size(); ++i, argument += 1 + rank_) {
    views[i] = {*argument, argument + 1, sizes_[i]};
    collides = collides || (is_old_ && i > 0 && may_collide(shape, views[0], views[i]));
  }
  if (count > 1024 && traffic_of(shape, std::span(views).first(sizes_.size()), is_old_) > most_traffic)
    return frame.too_large();
  const View target{frame.arguments[rank_], &frame.arguments[rank_ + 1], itemsize(recipe_.dtype)};
  if (is_copy_ && !collides && target.address == frame.arguments[2 * rank_ + 1]) return true;
  // NumPy copies one vector to another with no buffer, and may read what it has just written.
  const bool is_cast =
      sizes_.size() == 2 && recipe_.nodes.size() == 1 && recipe_.nodes[0].formula.kind == NodeKind::cast;
  if (is_cast && collides && rank_ == 1) return false;
  if (is_copy_ && collides && rank_ == 1 && target.strides[0] != views[1].strides[0] &&
      (target.strides[0] < 0) == (views[1].strides[0] < 0))
    return false;
  if (is_old_ && !saver_.save(frame, shape, target)) return false;
  std::array<std::int64_t, most_axes> strides;  // NOLINT(*-member-init)
  if (collides) {
    strides = dense_strides(shape, target.size);
    views[0] = {cpu::address_of(whole_result.data()), strides.data(), target.size};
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
