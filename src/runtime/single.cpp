#include "runtime/single.h"

#include "backend/cpu/program.h"
#include "backend/cpu/threads.h"
#include "core/float_mode.h"
#include "graph/lower/lower.h"
#include "runtime/devices.h"
#include "runtime/settings.h"

namespace fusible::detail {
namespace {

// A body whose inputs are all parameters.
struct Prepared {
  std::uint64_t key = 0;
  std::shared_ptr<const cpu::Program> program;
  std::vector<Parameter> parameters;
  std::vector<std::uint64_t> bits;
};

Prepared prepare(std::uint64_t key, const Formula& formula, DType dtype, std::span<const Single> inputs) {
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
  prepared.program = cpu::get_program(body, std::vector<cpu::Walk>(body.streams.size()), settings().isa);
  return prepared;
}

// Each key has one place, which it takes from any other.
Prepared& prepared_for(const Formula& formula, DType dtype, std::span<const Single> inputs) {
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

bool is_at_hand(const Node& node) {
  const bool is_known = node.is_data() ? node.buffer.data() != nullptr && node.buffer.memory() == nullptr
                                       : node.formula.kind == NodeKind::constant;
  return is_known && !device_of(node).gpu();
}

Element compute_single(const Formula& formula, DType dtype, std::span<const Single> inputs) {
  const StandardFloatMode mode;
  Prepared& prepared = prepared_for(formula, dtype, inputs);
  for (std::size_t i = 0; i < prepared.bits.size(); ++i)
    prepared.bits[i] = parameter_bits(prepared.parameters[i], inputs[prepared.parameters[i].scalar].value);
  const std::int64_t scratch_bytes = prepared.program->scratch_bytes();
  Element result;
  const cpu::Address address = cpu::address_of(result.bytes.data());
  std::array cursors{cpu::Cursor{address, 0}, cpu::Cursor{address + itemsize(component(dtype)), 0}};
  prepared.program->run({cursors.data(),
                         prepared.bits.data(),
                         1,
                         1,
                         {},
                         scratch_bytes > 0 ? cpu::reserve_workers(settings().threads, 0, scratch_bytes) : nullptr});
  return result;
}

}  // namespace fusible::detail
