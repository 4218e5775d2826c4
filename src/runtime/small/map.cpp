// Elementwise ops, each by a kernel of its own that takes one row.
#include "core/float_mode.h"
#include "graph/lower/lower.h"
#include "runtime/settings.h"
#include "runtime/small/work.h"

namespace fusible::detail {
namespace {

constexpr std::size_t most_inputs = 3;

// One value, which the kernel takes as a parameter, or else a row of them.
struct Source {
  // It is filled in place, since reading a struct that was just written in pieces stalls.
  void hold(const Input& input) {
    const Node* node = input.array != nullptr ? &Handle::node(*input.array) : nullptr;
    dtype = node != nullptr ? node->dtype : input.dtype;
    value = node != nullptr ? element_at(*node, Handle::layout(*input.array).offset) : input.value;
  }

  void walk(const Array& x, const Shape& shape, Bench room) {
    const Node& node = Handle::node(x);
    const Layout& layout = Handle::layout(x);
    dtype = node.dtype;
    row = address_in(node, layout);
    if (count(layout.shape) == count(shape) && is_contiguous(layout)) return;
    copy_strided(bench(room), dense(shape), row, broadcast(layout, shape), itemsize(dtype));
    row = bench(room);
  }

  DType dtype;
  Element value;
  cpu::Address row = 0;
};

using Sources = std::span<const Source>;

struct alignas(64) CacheLine {
  std::array<std::byte, 64> bytes;
};

struct RowKernel {
  std::uint64_t key = 0;
  std::shared_ptr<const cpu::Program> program;
  std::vector<Parameter> parameters;
  std::vector<std::uint64_t> bits;
  std::vector<CacheLine> scratch = {};
  bool uses_floats = false;
};

[[gnu::noinline]] RowKernel make_kernel(std::uint64_t key, const Formula& formula, DType dtype, Sources sources) {
  const auto start = std::chrono::steady_clock::now();
  const StandardFloatMode mode;
  Builder builder;
  std::vector<cpu::Walk> walks;
  const auto stream = [&](DType of, int part) {
    walks.push_back({.part = static_cast<std::uint8_t>(is_complex(of) ? part + 1 : 0)});
    return builder.add_stream(component(of));
  };
  std::vector<Number> numbers;
  for (const Source& source : sources) {
    const auto read = [&, position = static_cast<std::int32_t>(numbers.size())](int part) {
      if (source.row != 0) return builder.load(stream(source.dtype, part));
      return builder.parameter(
          {position, source.dtype, part == 0 ? Parameter::Part::real : Parameter::Part::imaginary});
    };
    Number& number = numbers.emplace_back(read(0));
    if (is_complex(source.dtype)) number.im = read(1);
    number.dtype = source.dtype;
  }
  const Number result = lower(formula, dtype, numbers);
  builder.store(stream(dtype, 0), result.re);
  if (is_complex(dtype)) builder.store(stream(dtype, 1), result.im);

  RowKernel kernel{key, nullptr, builder.parameters(), std::vector<std::uint64_t>(builder.parameters().size())};
  const Body body = builder.finish();
  kernel.program = cpu::get_program(body, walks, settings().isa);
  kernel.scratch.resize(ceil_div(kernel.program->scratch_bytes(), sizeof(CacheLine)));
  kernel.uses_floats = std::ranges::any_of(body.instrs, [](const Instr& instr) {
    return is_float(instr.type) || instr.prim == Prim::call || instr.prim == Prim::div;
  });
  counters().compile_seconds += std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return kernel;
}

// Each key has a pair of places, of which it takes the older.
RowKernel& kernel_for(const Formula& formula, DType dtype, Sources sources, cpu::Isa isa) {
  constexpr int dtype_bits = 5;
  constexpr int place_bits = 9;
  static_assert(dtype_count <= 1 << dtype_bits);
  static auto* cache = new std::array<std::array<RowKernel, 2>, 1 << place_bits>;  // never destroyed: used at exit
  std::uint64_t key = (std::bit_cast<std::uint64_t>(formula) << 4 | static_cast<std::uint64_t>(isa)) << dtype_bits |
                      static_cast<std::uint64_t>(dtype);
  for (const Source& source : sources)
    key = (key << dtype_bits | static_cast<std::uint64_t>(source.dtype)) << 1 | (source.row != 0 ? 1 : 0);
  key = key << 2 | sources.size();
  auto& [newer, older] = (*cache)[key * 0x9e3779b97f4a7c15 >> (64 - place_bits)];
  if (newer.key == key) return newer;
  if (older.key == key) return older;
  older = std::exchange(newer, make_kernel(key, formula, dtype, sources));
  return newer;
}

// With no `length`, it computes one element, as a whole vector: reading what a masked store has written stalls.
void run_kernel(cpu::Address to, const Formula& formula, DType dtype, Sources sources, std::int64_t length = 0) {
  const cpu::Isa isa = settings().isa;
  RowKernel& kernel = kernel_for(formula, dtype, sources, isa);
  std::optional<StandardFloatMode> mode;
  if (kernel.uses_floats) mode.emplace();
  std::uint64_t* bits = kernel.bits.data();
  for (const Parameter& parameter : kernel.parameters)
    *bits++ = parameter_bits(parameter, sources[parameter.scalar].value);
  static constinit std::array<cpu::Cursor, 2 * (most_inputs + 1)> cursors{};
  cpu::Cursor* next = cursors.data();
  const auto add = [&](cpu::Address row, DType of) {
    *next++ = {row, 0};
    if (is_complex(of)) *next++ = {row + itemsize(of) / 2, 0};
  };
  for (const Source& source : sources) {
    if (source.row != 0) add(source.row, source.dtype);
  }
  add(to, dtype);
  if (length == 0) length = kernel.scratch.empty() ? cpu::lanes_of(isa) : 1;
  kernel.program->run(
      {cursors.data(), kernel.bits.data(), 1, length, {}, reinterpret_cast<std::byte*>(kernel.scratch.data())});
}

bool has_one_value(const Input& input) {
  return input.array == nullptr || !Handle::node(*input.array).is_data() || count(input.array->shape()) == 1;
}

}  // namespace

void map_into(cpu::Address to, const Formula& formula, DType dtype, const Shape& shape,
              std::span<const Input> inputs) {
  std::array<Source, most_inputs> sources;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    has_one_value(inputs[i]) ? sources[i].hold(inputs[i])
                             : sources[i].walk(*inputs[i].array, shape, static_cast<Bench>(i));
  }
  run_kernel(to, formula, dtype, {sources.data(), inputs.size()}, count(shape));
}

Element compute_single(const Formula& formula, DType dtype, std::span<const Input> inputs) {
  std::array<Source, most_inputs> sources;
  for (std::size_t i = 0; i < inputs.size(); ++i) sources[i].hold(inputs[i]);
  if (formula.kind == NodeKind::cast && sources[0].dtype == dtype) return sources[0].value;
  run_kernel(bench(Bench::values), formula, dtype, {sources.data(), inputs.size()});
  return load_element(cpu::pointer_to(bench(Bench::values)), dtype);
}

bool map_single(const Formula& formula, DType dtype, std::span<const Input> inputs, Node& result) {
  Home home;
  for (const Input& input : inputs) {
    if (input.array == nullptr) continue;
    if (!is_at_hand(Handle::node(*input.array))) return false;
    home.meet(Handle::node(*input.array));
  }
  if (!home.is_host()) return false;
  result.value = compute_single(formula, dtype, inputs);
  result.dtype = dtype;
  result.home = home.device();
  return true;
}

// One value becomes a constant, which takes no buffer and reaches later kernels as a parameter.
NodeRef map_small(const Formula& formula, DType dtype, const Shape& shape, std::span<const Input> inputs) {
  const std::int64_t size = count(shape);
  if (!shape.empty() && (!is_small(size) || (size > most_mapped_elements && formula.kind != NodeKind::cast)))
    return {};
  Home home;
  for (const Input& input : inputs) {
    if (input.array == nullptr) continue;
    if (!can_read(*input.array)) return {};
    home.meet(Handle::node(*input.array));
  }
  if (!home.is_host()) return {};
  if (std::ranges::all_of(inputs, has_one_value)) {
    NodeRef constant = Node::constant(compute_single(formula, dtype, inputs), dtype, shape);
    constant->home = home.device();
    return constant;
  }
  NodeRef result = allocated(dtype, shape);
  result->home = home.device();
  launch_small(formula, size * itemsize(dtype), [&] {
    if (formula.kind == NodeKind::cast) return cast_into(*result, dense(shape), inputs[0]);
    map_into(cpu::address_of(result->buffer.data()), formula, dtype, shape, inputs);
  });
  return result;
}

}  // namespace fusible::detail
