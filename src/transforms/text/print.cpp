// Programs as text. Equality compares this text with canonical names, and the constants that it names, so it sees
// exactly what files would keep.
#include <fmt/format.h>

#include <cmath>
#include <set>

#include "fusible/detail/tracing.h"
#include "io/safetensors.h"
#include "ops/create/constant.h"
#include "runtime/evaluate.h"
#include "transforms/text/limits.h"
#include "transforms/text/strides.h"
#include "transforms/text/syntax.h"

namespace fusible {

using namespace detail;

namespace {

using ExtentText = std::function<std::string(std::int64_t)>;
using Texts = std::vector<std::string>;

constexpr std::int64_t values_per_line = 8;

// A text lists the elements of its constants, unless those that are not tiny have more than so many in all.
constexpr std::int64_t most_in_a_file = 1 << 16;
constexpr std::int64_t most_in_a_string = 1 << 22;
constexpr std::int64_t largest_tiny_constant = 64;

// None if it is tiny, or is no constant.
std::int64_t elements_of(const Operation& op) {
  const auto* constant = op.as<Constant>();
  const std::int64_t listed =
      constant != nullptr ? count(listed_shape(Handle::layout(constant->value.value()))) : 0;
  return listed > largest_tiny_constant ? listed : 0;
}

std::int64_t elements_of(const Code& code) {
  std::int64_t total = 0;
  for (const Instruction& instruction : code.instructions) {
    total += elements_of(*instruction.op);
    for (const auto& body : instruction.op->bodies()) total += elements_of(*body);
  }
  return total;
}

std::string print_element(const std::byte* bytes, DType dtype) {
  const DType part = component(dtype);
  if (!is_complex(dtype)) return print_number(bytes, dtype);
  return fmt::format("complex({}, {})", print_number(bytes, part), print_number(bytes + itemsize(part), part));
}

// An integer beyond 64 bits is known only roughly, so it is written as some integer that reads back the same.
std::string print_scalar(const Scalar& scalar) {
  if (const auto* big = std::get_if<BigInteger>(&scalar.value())) {
    if (std::isinf(big->nearest)) return fmt::format("{}1{:0400}", big->nearest < 0 ? "-" : "", 0);
    return big->nearest == -0x1p63 ? "-9223372036854775809" : fmt::format("{:.0f}", big->nearest);
  }
  return print_element(encode(scalar, default_dtype(scalar), "print").bytes.data(), default_dtype(scalar));
}

std::string print_dims(const Dims& dims, const ExtentText& extent_text) {
  Texts parts;
  for (const std::int64_t value : dims)
    parts.push_back(is_symbol(value) ? extent_text(value) : std::to_string(value));
  return fmt::format("[{}]", fmt::join(parts, ", "));
}

std::string print_spec(const Spec& spec, const ExtentText& extent_text) {
  Texts parts;
  for (const std::int64_t extent : spec.shape) parts.push_back(extent_text(extent));
  return spec.weak ? to_string(spec) : fmt::format("{}[{}]", name(spec.dtype), fmt::join(parts, ", "));
}

std::string print_index_part(const Index& part) {
  if (const auto* position = std::get_if<std::int64_t>(&part)) return std::to_string(*position);
  const auto* slice = std::get_if<Slice>(&part);
  if (slice == nullptr) return std::holds_alternative<NewAxis>(part) ? "newaxis" : "...";
  const auto bound = [](const std::optional<std::int64_t>& value) { return value ? std::to_string(*value) : ""; };
  return fmt::format("{}:{}{}", bound(slice->start), bound(slice->stop),
                     slice->step == 1 ? "" : fmt::format(":{}", slice->step));
}

std::string print_strides(const Layout& layout) {
  const Dims strides = compact_strides(layout);
  const bool is_dense = count(layout.shape) == 0 || strides == compact_strides(dense(layout.shape));
  return is_dense ? "" : fmt::format(", strides={}", print_dims(strides, describe_extent));
}

// The elements are read where they lie, since a kernel that copied them could change a NaN's bits.
std::string print_constant(const Array& constant) {
  const EngineLock lock;
  const TransformScope none(nullptr);
  const Array original = ordinary("print", constant);
  const Array values = on_host(original);
  const Layout& layout = Handle::layout(original);
  const Shape listed = listed_shape(layout);
  const std::int64_t size = count(listed);
  evaluate(Handle::node(values));
  std::string text = fmt::format("{}, [", to_string(constant.spec()));
  for (std::int64_t i = 0; i < size; ++i) {
    const bool starts_line = size > values_per_line && i % values_per_line == 0;
    text.append(i > 0 ? "," : "").append(starts_line ? "\n      " : i > 0 ? " " : "");
    const std::int64_t offset = distance_to(listed, Handle::layout(values).strides, listed.size(), i);
    text += print_element(Handle::data(values) + offset * itemsize(values.dtype()), values.dtype());
  }
  return text.append("]").append(print_strides(layout));
}

// It is empty for an argument that is not given.
std::string print_value(const Field& field, const ExtentText& extent_text) {
  const auto plain = [&]<class T>(const T& value) -> std::string {
    if constexpr (std::is_same_v<T, Dims>) {
      return print_dims(value, extent_text);
    } else if constexpr (std::is_same_v<T, DType>) {
      return std::string(name(value));
    } else if constexpr (std::is_same_v<T, std::vector<Index>>) {
      Texts parts;
      std::ranges::transform(value, std::back_inserter(parts), print_index_part);
      return fmt::format("[{}]", fmt::join(parts, ", "));
    } else {
      return print_scalar(value);
    }
  };
  const auto given = [&](const auto* value) -> std::string {
    if constexpr (requires { value->has_value(); }) {
      return value->has_value() ? plain(value->value()) : "";
    } else {
      return plain(*value);
    }
  };
  return std::visit(given, field.value);
}

Texts print_fields(const Operation& op, const ExtentText& extent_text) {
  if (const auto* constant = op.as<Constant>()) return {print_constant(constant->value.value())};
  Texts parts;
  const Fields fields = op.fields();
  const Fields defaults = fields.empty() ? fields : ops_by_name().at(op.name())->fields();
  for (std::size_t i = 0; i < fields.size(); ++i) {
    const std::string text = print_value(fields[i], extent_text);
    if (fields[i].is_required || text != print_value(defaults[i], extent_text))
      parts.push_back(fmt::format("{}={}", fields[i].keyword, text));
  }
  return parts;
}

class Printer {
 public:
  Printer(const Code& code, std::int64_t most_listed, bool canonical = false)
      : canonical_(canonical), names_constants_(elements_of(code) > most_listed) {
    if (!canonical_) taken_.insert(code.names.begin(), code.names.end());
    print_block(code, canonical_ ? Texts() : code.names, {}, 0);
    text_.insert(0, fmt::format("fusible {}\nprogram", has_formula_ || names_constants_ ? 2 : 1)).append("\n");
  }

  const std::string& text() const { return text_; }
  const Weights& weights() const { return weights_; }

  const std::string& loadable_text() const {
    if (text_.size() <= most_text_bytes && values_ <= most_values && deepest_ < deepest_nesting) return text_;
    fail<ValueError>(
        "save: the program is past the limits of {} bytes, {} values or {} nested bodies, so it could not be "
        "loaded",
        most_text_bytes, most_values, deepest_nesting);
  }

 private:
  // The name has a hash of the elements, so that a text cannot be loaded with the weights of another.
  std::string name_constant(const Array& constant) {
    const TransformScope none(nullptr);
    const Array original = ordinary("print", constant);
    const Array elements = packed(original);
    const std::string key =
        fmt::format("w{}_{:016x}", weights_.size(), std::hash<std::string_view>()(bytes_of(elements)));
    weights_.emplace(key, elements);
    return fmt::format("constant({}, {}{})", to_string(constant.spec()), key,
                       print_strides(Handle::layout(original)));
  }

  std::string extent_text(std::int64_t extent) {
    if (const std::optional<ExtentFormula> formula = formula_of(extent)) {
      has_formula_ = true;
      const std::string left = extent_text(formula->left);
      return fmt::format("({} {} {})", left, formula->op, extent_text(formula->right));
    }
    if (!canonical_ || !is_symbol(extent)) return describe_extent(extent);
    return fmt::format("s{}", symbols_.try_emplace(extent, symbols_.size()).first->second);
  }

  std::string declare(const Spec& spec, std::string& name) {
    values_ += 1;
    if (name.empty()) {
      do name = fmt::format("%{}", ++numbered_);
      while (taken_.contains(name));
    }
    return fmt::format("{}: {}", name, print_spec(spec, extents_));
  }

  // A body refers to what it captured by the names that those have outside it.
  void print_block(const Code& code, const Texts& arguments, std::span<const std::string> captured, int depth) {
    deepest_ = std::max(deepest_, depth);
    Texts names(code.specs.size());
    Texts declared;
    for (std::size_t i = 0; i < code.inputs.size(); ++i) {
      std::string& name = names[code.inputs[i]];
      if (i < arguments.size()) name = arguments[i];
      if (i < code.arguments) declared.push_back(declare(code.specs[code.inputs[i]], name));
      if (i >= code.arguments) name = captured[i - code.arguments];
    }
    const std::string indent(2 * static_cast<std::size_t>(depth), ' ');
    text_ += fmt::format("({}) {{\n", fmt::join(declared, ", "));
    for (const Instruction& instruction : code.instructions) {
      text_.append(indent).append("  ");
      print_instruction(code, instruction, names, depth);
    }
    Texts outputs;
    for (const Id output : code.outputs) outputs.push_back(names[output]);
    const bool is_tuple = depth == 0 ? code.returns_tuple : outputs.size() != 1;
    text_ += fmt::format("{0}  return {1}{2}{3}\n{0}}}", indent, is_tuple ? "(" : "", fmt::join(outputs, ", "),
                         is_tuple ? ")" : "");
  }

  void print_instruction(const Code& code, const Instruction& instruction, Texts& names, int depth) {
    Texts results;
    for (Id id = instruction.first; id < instruction.first + instruction.results; ++id)
      results.push_back(declare(code.specs[id], names[id]));
    text_ += fmt::format("{} = {}", results.empty() ? "()" : fmt::to_string(fmt::join(results, ", ")),
                         names_constants_ && elements_of(*instruction.op) > 0
                             ? name_constant(instruction.op->as<Constant>()->value.value())
                             : print_call(instruction, [&](Id id) { return names[id]; }, extents_));
    std::size_t next = own_operands(instruction.op->bodies(), instruction.operands.size());
    for (const auto& body : instruction.op->bodies()) {
      Texts captured;
      while (captured.size() < body->captures())
        captured.push_back(names[std::get<Id>(instruction.operands[next++])]);
      text_ += ' ';
      print_block(*body, {}, captured, depth + 1);
    }
    text_ += '\n';
  }

  bool canonical_;
  bool names_constants_;
  bool has_formula_ = false;
  Weights weights_;
  std::string text_;
  std::set<std::string> taken_;  // by arguments, which keep their names
  std::size_t numbered_ = 0;
  std::size_t values_ = 0;
  int deepest_ = 0;
  std::map<std::int64_t, std::size_t> symbols_;
  ExtentText extents_ = [this](std::int64_t extent) { return extent_text(extent); };
};

}  // namespace

bool detail::is_reserved(std::string_view word) {
  constexpr auto words = std::to_array<std::string_view>({"true", "false", "inf", "nan", "complex", "return"});
  return std::ranges::count(words, word) > 0;
}

std::string detail::print_number(const std::byte* bytes, DType dtype) {
  const Scalar value = decode(bytes, dtype);
  const auto* real = std::get_if<double>(&value.value());
  if (real == nullptr) return describe(value);
  if (std::isnan(*real)) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, bytes, itemsize(dtype));
    const bool is_usual = std::memcmp(bytes, encode(NAN, dtype, "print").bytes.data(), itemsize(dtype)) == 0;
    return is_usual ? "nan" : fmt::format("nan({:#x})", bits);
  }
  std::string text = dtype == DType::float64 ? fmt::to_string(*real) : fmt::to_string(static_cast<float>(*real));
  return text.find_first_of(".ei") == std::string::npos ? text.append(".0") : text;
}

std::string detail::print_call(const Instruction& instruction, const std::function<std::string(Id)>& name_of,
                               const ExtentText& extent_text) {
  Texts parts;
  for (const auto& operand :
       std::span(instruction.operands).first(own_operands(instruction.op->bodies(), instruction.operands.size()))) {
    parts.push_back(std::holds_alternative<Id>(operand) ? name_of(std::get<Id>(operand))
                                                        : print_scalar(std::get<Scalar>(operand)));
  }
  std::ranges::move(print_fields(*instruction.op, extent_text), std::back_inserter(parts));
  return fmt::format("{}({})", instruction.op->name(), fmt::join(parts, ", "));
}

std::string Program::to_string() const { return Printer(*code_, most_in_a_string).text(); }

Weights Program::weights() const { return Printer(*code_, most_in_a_string).weights(); }

bool Program::operator==(const Program& other) const {
  const Printer one(*code_, 0, true);
  const Printer two(*other.code_, 0, true);
  const auto elements = [](const auto& entry) { return bytes_of(entry.second); };
  return one.text() == two.text() && std::ranges::equal(one.weights(), two.weights(), {}, elements, elements);
}

std::size_t Program::hash() const { return std::hash<std::string>()(Printer(*code_, 0, true).text()); }

std::string detail::loadable_text(const Program& program) {
  return Printer(ProgramHandle::code(program), most_in_a_string).loadable_text();
}

// Nothing lies beside a pipe or a device.
void Program::save(const std::filesystem::path& file) const {
  std::error_code unknown;
  const bool is_alone = std::filesystem::is_other(file, unknown);
  const Printer printer(*code_, is_alone ? std::numeric_limits<std::int64_t>::max() : most_in_a_file);
  std::deque<Draft> drafts;
  drafts.emplace_back(file, Pieces{printer.loadable_text()});
  if (!printer.weights().empty()) add_draft(drafts, weights_beside(file), printer.weights());
  commit_together(drafts);
}

}  // namespace fusible
