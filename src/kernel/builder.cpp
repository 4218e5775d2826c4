#include "kernel/builder.h"

#include <algorithm>

namespace fusible::detail {
namespace {

template <class T>
std::uint64_t position_or_append(std::vector<T>& list, const T& item) {
  const auto position = static_cast<std::size_t>(std::ranges::find(list, item) - list.begin());
  if (position == list.size()) list.push_back(item);
  return position;
}

std::uint64_t sign_bit(Type type) { return std::uint64_t{1} << (bit_width(type) - 1); }

Value bits_of(Value x) { return bitcast(x, unsigned_type(x.type())); }

}  // namespace

Type Value::type() const { return builder->instr(*this).type; }

Value Builder::emit(const Instr& instr) {
  const auto [entry, is_new] = known_.try_emplace(instr, static_cast<ValueId>(body_.instrs.size()));
  if (is_new) body_.instrs.push_back(instr);
  return {this, entry->second};
}

Value Builder::emit(Prim prim, Type type, std::initializer_list<Value> args, std::uint64_t immediate) {
  Instr instr{.prim = prim, .type = type, .immediate = immediate};
  std::ranges::transform(args, instr.args.begin(), &Value::id);
  return emit(instr);
}

Value Builder::parameter(const Parameter& parameter) {
  const Type own = register_type(parameter.dtype);
  const Type type = parameter.part >= Parameter::Part::multiplier ? unsigned_type(own) : own;
  const std::uint64_t number = position_or_append(parameters_, parameter);
  Value value = emit(Prim::parameter, type, {}, number);
  if (parameter.part == Parameter::Part::real && is_integer(parameter.dtype))
    value = extended(value, parameter.dtype);
  parameter_values_.resize(parameters_.size(), value.id);
  return value;
}

const Parameter* Builder::as_parameter(Value value) const {
  const auto found = std::ranges::find(parameter_values_, value.id);
  return found != parameter_values_.end() ? &parameters_[found - parameter_values_.begin()] : nullptr;
}

std::int32_t Builder::add_stream(DType format) {
  const auto stream = static_cast<std::int32_t>(body_.streams.size());
  if (format == DType::bfloat16) upper_halves_.push_back(stream);
  body_.streams.push_back(format == DType::bfloat16 ? DType::uint16 : format);
  return stream;
}

Value Builder::widened(std::int32_t stream, Value loaded) const {
  return std::ranges::binary_search(upper_halves_, stream) ? bitcast(loaded << 16, Type::f32) : loaded;
}

Value Builder::load(std::int32_t stream) {
  return widened(stream, emit(Prim::load, register_type(body_.streams[stream]), {}, stream));
}

Value Builder::gather(std::int32_t stream, Value index) {
  return widened(stream, emit(Prim::gather, register_type(body_.streams[stream]), {index}, stream));
}

void Builder::store(std::int32_t stream, Value value) {
  if (std::ranges::binary_search(upper_halves_, stream)) value = bitcast(value, Type::u32) >> 16;
  body_.stores.push_back({stream, value.id});
}

Value Builder::call(std::string_view function, Type result, std::initializer_list<Value> args) {
  calls_ += 1;
  return emit(Prim::call, result, args, position_or_append(body_.functions, function));
}

Body Builder::finish() {
  std::vector<bool> needed(body_.instrs.size());
  for (const Store& store : body_.stores) needed[store.value] = true;
  for (std::size_t i = needed.size(); i-- > 0;) {
    for (const ValueId arg : body_.instrs[i].args) {
      if (needed[i] && arg != no_value) needed[arg] = true;
    }
  }
  std::vector<ValueId> renamed(needed.size(), no_value);
  std::vector<Instr> kept;
  for (std::size_t i = 0; i < needed.size(); ++i) {
    if (!needed[i]) continue;
    renamed[i] = static_cast<ValueId>(kept.size());
    kept.push_back(body_.instrs[i]);
    for (ValueId& arg : kept.back().args) {
      if (arg != no_value) arg = renamed[arg];
    }
  }
  for (Store& store : body_.stores) store.value = renamed[store.value];
  body_.instrs = std::move(kept);
  return std::move(body_);
}

Value operator-(Value x) { return is_float(x.type()) ? bitcast(bits_of(x) ^ sign_bit(x.type()), x.type()) : 0 - x; }

Value operator~(Value x) { return x.type() == Type::boolean ? x ^ true : x ^ -1; }

Value bitcast(Value x, Type type) {
  const Instr& source = x.builder->instr(x);
  if (source.prim == Prim::bitcast) x.id = source.args[0];
  return x.type() == type ? x : x.builder->emit(Prim::bitcast, type, {x});
}

Value extended(Value x, DType format) {
  const std::int64_t unused = 32 - 8 * itemsize(format);
  if (unused <= 0) return x;
  return is_signed(format) ? (x << unused) >> unused : x & (0xffffffff >> unused);
}

Value convert(Value x, Type type) {
  if (x.type() == type) return x;
  if (type == Type::boolean) return x != 0;
  if (x.type() == Type::boolean) return select(x, x.builder->constant(type, 1), 0);
  if (is_integer(type) && is_integer(x.type()) && is_wide(type) == is_wide(x.type())) return bitcast(x, type);
  return x.builder->emit(Prim::convert, type, {x});
}

Value fabs(Value x) { return bitcast(bits_of(x) & ~sign_bit(x.type()), x.type()); }

Value copysign(Value x, Value sign) {
  return bitcast(bits_of(fabs(x)) | (bits_of(sign) & sign_bit(x.type())), x.type());
}

}  // namespace fusible::detail
