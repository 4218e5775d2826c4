#include "runtime/single.h"

#include "backend/cpu/program.h"
#include "core/float_mode.h"
#include "graph/lower/lower.h"
#include "runtime/settings.h"

namespace fusible::detail {
namespace {

struct alignas(64) Line {
  std::array<std::byte, 64> bytes;
};

// A body whose inputs are all parameters.
struct Prepared {
  std::uint64_t key = 0;
  std::shared_ptr<const cpu::Program> program;
  std::vector<Parameter> parameters;
  std::vector<std::uint64_t> bits;
  std::vector<Line> scratch = {};
  std::int64_t columns = 1;  // a whole vector, since reading what a masked store has just written stalls
  bool uses_floats = false;
};

[[gnu::noinline]] Prepared prepare(std::uint64_t key, const Formula& formula, DType dtype,
                                   std::span<const Single> inputs) {
  const StandardFloatMode mode;
  Builder builder;
  std::vector<Number> numbers;
  for (const Single& input : inputs) {
    const auto position = static_cast<std::int32_t>(numbers.size());
    Number& number = numbers.emplace_back(builder.parameter({position, input.dtype, Parameter::Part::real}));
    if (is_complex(input.dtype)) number.im = builder.parameter({position, input.dtype, Parameter::Part::imaginary});
    number.dtype = input.dtype;
  }
  const Number result = lower(formula, dtype, numbers);
  builder.store(builder.add_stream(component(dtype)), result.re);
  if (is_complex(dtype)) builder.store(builder.add_stream(component(dtype)), result.im);

  Prepared prepared{key, nullptr, builder.parameters(), std::vector<std::uint64_t>(builder.parameters().size())};
  const Body body = builder.finish();
  const cpu::Isa isa = settings().isa;
  prepared.program = cpu::get_program(body, std::vector<cpu::Walk>(body.streams.size()), isa);
  prepared.scratch.resize(ceil_div(prepared.program->scratch_bytes(), sizeof(Line)));
  prepared.columns = prepared.scratch.empty() ? cpu::lanes_of(isa) : 1;
  prepared.uses_floats = std::ranges::any_of(body.instrs, [](const Instr& instr) {
    return is_float(instr.type) || instr.prim == Prim::call || instr.prim == Prim::div;
  });
  return prepared;
}

// Each key has one place, which it takes from any other.
Prepared& prepared_for(const Formula& formula, DType dtype, std::span<const Single> inputs) {
  static_assert(dtype_count < 16, "a key has four bits for each dtype");
  constexpr int place_bits = 9;
  static auto* cache = new std::array<Prepared, 1 << place_bits>;  // never destroyed: it is used during exit
  std::uint64_t key = std::bit_cast<std::uint64_t>(formula) << 8 | static_cast<std::uint64_t>(settings().isa) << 4 |
                      static_cast<std::uint64_t>(dtype);
  for (const Single& input : inputs) key = key << 4 | (static_cast<std::uint64_t>(input.dtype) + 1);
  key = key << 2 | inputs.size();
  Prepared& place = (*cache)[key * 0x9e3779b97f4a7c15 >> (64 - place_bits)];
  if (place.key != key) place = prepare(key, formula, dtype, inputs);
  return place;
}

}  // namespace

Element compute_single(const Formula& formula, DType dtype, std::span<const Single> inputs) {
  Prepared& prepared = prepared_for(formula, dtype, inputs);
  std::optional<StandardFloatMode> mode;
  if (prepared.uses_floats) mode.emplace();
  std::uint64_t* bits = prepared.bits.data();
  for (const Parameter& parameter : prepared.parameters)
    *bits++ = parameter_bits(parameter, inputs[parameter.scalar].value);
  alignas(64) std::array<std::array<std::byte, 8 * cpu::lanes_of(cpu::Isa::avx512)>, 2> parts;
  std::array cursors{cpu::Cursor{cpu::address_of(parts[0].data()), 0},
                     cpu::Cursor{cpu::address_of(parts[1].data()), 0}};
  prepared.program->run({cursors.data(),
                         prepared.bits.data(),
                         1,
                         prepared.columns,
                         {},
                         reinterpret_cast<std::byte*>(prepared.scratch.data())});
  if (is_complex(dtype)) copy_element(&parts[0][itemsize(dtype) / 2], parts[1].data(), component(dtype));
  return load_element(parts[0].data(), dtype);
}

}  // namespace fusible::detail
