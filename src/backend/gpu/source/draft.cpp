#include "backend/gpu/source/draft.h"

#include <fmt/format.h>

namespace fusible::detail::gpu {
namespace {

constexpr std::int64_t word_bytes = 8;
constexpr std::int64_t other_parameters = 2;  // the arguments if they are indirect, and the shared memory
constexpr std::int64_t most_memories = 100;   // within the 240 surfaces of an Intel GPU
// The first pointers have a parameter each, so that the text does not depend on which of them have one buffer.
constexpr std::int64_t unshared_memories = 32;

}  // namespace

std::string_view memory_type(DType format) {
  constexpr auto names = std::to_array<std::string_view>(
      {"u8", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "u16", "f32", "f64"});
  return names.at(static_cast<std::size_t>(format));
}

std::string_view type_name(Type type) {
  constexpr auto names = std::to_array<std::string_view>({"bool", "i32", "u32", "i64", "u64", "f32", "f64"});
  return names[static_cast<std::size_t>(type)];
}

std::string filled(std::string_view text, std::initializer_list<std::pair<char, std::string_view>> values) {
  std::string result;
  for (std::size_t at = text.find('$'); at != std::string_view::npos; at = text.find('$')) {
    result += text.substr(0, at);
    for (const auto& [letter, value] : values) result += letter == text[at + 1] ? value : "";
    text.remove_prefix(at + 2);
  }
  return result.append(text);
}

void Draft::add_line(std::string_view text) {
  if (text.starts_with('}')) depth_ -= 1;
  source_.text.append(2 * depth_, ' ').append(text).push_back('\n');
  if (text.ends_with('{')) depth_ += 1;
}

void Draft::define(std::string_view text) {
  if (std::ranges::count(definitions_, text) == 0) definitions_.emplace_back(text);
}

std::string Draft::argument(std::string_view type, const Argument& argument) {
  const std::size_t position = next();
  members_ += fmt::format("  {} x{}", type, position);
  members_ += type.ends_with("32") ? fmt::format(", after{};\n", position) : ";\n";
  source_.arguments.push_back(argument);
  return fmt::format("a.x{}", position);
}

std::string Draft::pointer(std::string_view type, const Argument& argument, bool is_written) {
  if (target.dialect->has_addresses) return this->argument(fmt::format("{}*", type), argument);
  const std::int32_t place = argument.kind == Argument::Kind::buffer ? argument.id : -1;
  const bool may_share = std::ssize(places_) >= unshared_memories;
  const std::int64_t number = may_share ? std::ranges::find(places_, place) - places_.begin() : std::ssize(places_);
  if (number == std::ssize(places_)) places_.push_back(place);
  const std::int64_t room = std::min(most_memories, target.parameter_bytes / word_bytes - other_parameters);
  const auto memory = static_cast<std::size_t>(std::min(number, room - 1));
  source_.memories = std::max(source_.memories, memory + 1);
  source_.is_crowded |= number >= room;
  source_.offsets.push_back({next(), memory, is_written});
  return fmt::format("(GLOBAL {}*)(m{} + {})", type, memory, this->argument("i64", argument));
}

void Draft::number(std::string_view name, std::int64_t value) {
  line("const i64 {} = {};", name, argument("i64", {.value = value}));
}

void Draft::input(std::string_view type, std::string_view name, const Argument& place) {
  line("const GLOBAL {}* const {} = {};", type, name, pointer(type, place, false));
}

void Draft::output(std::string_view type, std::string_view name, const Argument& place) {
  line("GLOBAL {}* const {} = {};", type, name, pointer(type, place, true));
}

Source Draft::finish(std::int64_t blocks, std::int64_t shared_bytes) {
  const Dialect& dialect = *target.dialect;
  std::vector<std::string> parameters{"const Arguments a"};
  if (!dialect.shared_memory.empty()) parameters.emplace_back(dialect.shared_memory);
  for (std::size_t memory = 0; memory < source_.memories; ++memory)
    parameters.push_back(fmt::format("GLOBAL u8* m{}", memory));
  source_.is_indirect =
      word_bytes * (std::ssize(source_.arguments) + std::ssize(parameters) - 1) > target.parameter_bytes;
  if (source_.is_indirect) parameters[0] = "const GLOBAL Arguments* __restrict given";
  source_.text = fmt::format(
      "#define block_threads {}\n{}{}\n#define least(x, y) ((x) < (y) ? (x) : (y))\n{}\n"
      "typedef struct ALIGNED(8) {{\n{}}} Arguments;\n{}\n{} {}({}) {{\n{}}}\n",
      block_threads, target.has_float64 ? "#define HAS_FLOAT64" : "", dialect.prelude, fmt::join(definitions_, ""),
      members_, source_.is_indirect ? "#define a (*given)\n" : "", dialect.kernel, kernel_name,
      fmt::join(parameters, ", "), source_.text);
  source_.blocks = blocks;
  source_.shared_bytes = shared_bytes;
  return std::move(source_);
}

}  // namespace fusible::detail::gpu
