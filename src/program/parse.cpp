// The parser. It calls each op under a trace as it reads, so text is checked by the rules that check array code.
// That trace keeps no values, so nothing is computed.
#include <algorithm>
#include <limits>
#include <unordered_map>

#include "core/fail.h"
#include "fusible/memory.h"
#include "graph/op_table.h"
#include "io/files.h"
#include "ops/definition.h"
#include "ops/shape_rules.h"
#include "program/control.h"
#include "program/lexer.h"
#include "program/limits.h"
#include "program/strides.h"
#include "program/syntax.h"

namespace fusible {

using namespace detail;

namespace {

// The operands and keywords that an op takes.
struct Form {
  std::size_t fewest;
  std::size_t most;
  std::vector<std::string_view> required = {};
  std::vector<std::string_view> optional = {};
};

Form form_of(Op op) {
  if (is_elementwise(op)) return {info(op).arity, info(op).arity, {}, {"weak"}};
  if (const Definition* defined = definition(op)) {
    Form form{defined->fewest_operands, defined->most_operands};
    for (const Definition::Option& option : defined->options) {
      if (!option.name.empty()) form.optional.push_back(option.name);
    }
    return form;
  }
  switch (op) {
    case Op::clip: return {1, 3, {}, {"upper"}};
    case Op::astype: return {1, 1, {}, {"dtype"}};
    case Op::stop_gradient: return {1, 1};
    case Op::matmul: return {2, 2};
    case Op::sum:
    case Op::prod: return {1, 1, {}, {"axis", "keepdims", "dtype"}};
    case Op::var:
    case Op::std: return {1, 1, {}, {"axis", "keepdims", "correction"}};
    case Op::index: return {1, 1, {"at"}};
    case Op::update: return {2, 2, {"at"}};
    case Op::reshape: return {1, 1, {"shape"}, {"copy"}};
    case Op::permute_dims: return {1, 1, {"axes"}};
    case Op::broadcast_to: return {1, 1, {"shape"}};
    case Op::full: return {1, 1, {"shape"}, {"dtype"}};
    case Op::full_like: return {2, 2, {}, {"dtype"}};
    case Op::arange: return {3, 3, {}, {"dtype"}};
    case Op::linspace: return {2, 2, {"shape"}, {"dtype", "endpoint"}};
    case Op::eye: return {1, 1, {"shape", "dtype"}};
    case Op::cond: return {1, most_values};
    case Op::scan: return {0, most_values, {"carries"}, {"length", "reverse"}};
    case Op::while_loop:
    case Op::custom_vjp: return {0, most_values};
    default: return {1, 1, {}, {"axis", "keepdims"}};
  }
}

struct Declaration {
  std::string_view name;
  std::size_t position;
  std::optional<Spec> spec;
};

class Parser {
 public:
  explicit Parser(std::string_view text) : in_(text) {}

  Program parse() {
    if (!in_.accept("fusible")) in_.expected(fmt::format("'fusible {}' to begin a program", format_version));
    const std::size_t at = in_.position();
    if (const std::int64_t version = in_.integer("a format version"); version != format_version) {
      in_.fail_at(at, fmt::format("this is format version {}, and this Fusible reads only version {}", version,
                                  format_version));
    }
    check_limits(in_);
    in_.expect("program");
    Staged staged = block();
    if (!in_.peek().empty()) in_.expected("the end of the text");
    return ProgramHandle::make(std::move(staged.code));
  }

 private:
  // Gives an error from the library the place of the text that caused it.
  template <class Action>
  auto located(std::size_t position, Action action) {
    try {
      return action();
    } catch (const ParseError&) {
      throw;
    } catch (const InternalError&) {
      throw;
    } catch (const MemoryError&) {
      throw;
    } catch (const Error& error) {
      in_.fail_at(position, error.what());
    }
  }

  // ---- types and attributes

  std::int64_t extent(bool may_be_unknown) {
    if (may_be_unknown && in_.accept("?")) return unknown_extent;
    if (is_identifier(in_.peek())) return symbol(in_.take());
    const std::size_t at = in_.position();
    const std::int64_t value = in_.integer("a whole number or a name");
    if (value < (may_be_unknown ? 0 : -static_cast<std::int64_t>(max_rank)))
      in_.fail_at(at, fmt::format("{} is too low here", value));
    return value;
  }

  Dims dims(bool is_type) {
    if (!is_type && in_.peek() != "[") return {extent(false)};
    in_.expect("[");
    Dims result;
    in_.list("]", [&] { result.push_back(extent(is_type)); });
    return result;
  }

  DType dtype() {
    for (int i = 0; i < dtype_count; ++i) {
      if (in_.accept(name(static_cast<DType>(i)))) return static_cast<DType>(i);
    }
    in_.expected("a dtype such as float32");
  }

  Spec spec() {
    if (in_.peek_second() != "[" && in_.accept("bool")) return {{}, DType::boolean, true};
    if (in_.accept("int")) return {{}, DType::int64, true};
    if (in_.accept("float")) return {{}, DType::float64, true};
    if (in_.accept("complex")) return {{}, DType::complex128, true};
    const std::size_t at = in_.position();
    const DType type = dtype();
    Spec result{dims(true), type};
    located(at, [&] { check_spec("type", result); });
    return result;
  }

  Index index_part() {
    if (in_.accept("...")) return ellipsis;
    if (in_.accept("newaxis")) return newaxis;
    const auto bound = [&] {
      return in_.at_number() ? std::optional(in_.integer("a whole number")) : std::nullopt;
    };
    const std::optional<std::int64_t> start = bound();
    if (!in_.accept(":")) {
      if (!start) in_.expected("a whole number, a slice, '...' or 'newaxis'");
      return *start;
    }
    Slice slice{start, bound()};
    if (in_.accept(":")) slice.step = bound().value_or(1);
    return slice;
  }

  void attribute(Op op, std::string_view key, Attributes& a) {
    if (const Definition* defined = definition(op)) {
      const auto* option = std::ranges::find(defined->options, key, &Definition::Option::name);
      a.options[option - defined->options.begin()] =
          option->is_flag ? static_cast<std::int64_t>(in_.boolean()) : in_.integer("a whole number");
      return;
    }
    if (key == dims_keyword(op)) a.dims = dims(false);
    if (key == "dtype") a.dtype = dtype();
    if (key == "copy") a.copy = in_.boolean();
    if (key == "correction")
      a.correction = approximate(decode(in_.element(DType::float64).bytes.data(), DType::float64)).real();
    if (key == "keepdims") a.keepdims = in_.boolean();
    if (key == "endpoint") a.endpoint = in_.boolean();
    if (key == "upper") a.has_min = !in_.boolean();
    if (key == "weak") a.weak = in_.boolean();
    if (key == "carries") a.carries = in_.integer("a whole number");
    if (key == "reverse") a.reverse = in_.boolean();
    if (key != "at") return;
    in_.expect("[");
    in_.list("]", [&] { a.index.push_back(index_part()); });
  }

  Array constant() {
    const std::size_t at = in_.position();
    const Spec type = spec();
    if (!is_fixed(type.shape)) in_.fail_at(at, "a constant's extents must be numbers");
    in_.expect(",");
    in_.expect("[");
    std::vector<std::byte> bytes;
    in_.list("]", [&] {
      std::copy_n(in_.element(type.dtype).bytes.begin(), itemsize(type.dtype), std::back_inserter(bytes));
    });
    Layout layout = dense(type.shape);
    const bool has_strides = in_.accept(",") && in_.accept("strides");
    if (has_strides) layout.strides = strides();
    const std::int64_t given = std::ssize(bytes) / itemsize(type.dtype);
    if (layout.strides.size() != type.shape.size()) in_.fail_at(at, "a constant needs one stride for each axis");
    const std::int64_t needed = count(has_strides ? listed_shape(layout) : type.shape);
    if (given != needed)
      in_.fail_at(at, fmt::format("{} has {} elements, but {} are given", to_string(type), needed, given));
    if (has_strides && (given == 0 || layout.strides != compact_strides(layout)))
      in_.fail_at(at, "a constant's strides must be the smallest that keep its layout; leave them out for C order");
    in_.expect(")");
    if (has_strides) return Handle::with_weak(laid_out(bytes, type.dtype, layout), type.weak);
    return Handle::with_weak(copy_from({bytes.data(), type.dtype, type.shape, layout.strides}), type.weak);
  }

  Dims strides() {
    in_.expect("=");
    in_.expect("[");
    Dims result;
    in_.list("]", [&] {
      result.push_back(std::max(in_.integer("a whole number"), -std::numeric_limits<std::int64_t>::max()));
    });
    in_.accept(",");
    return result;
  }

  // ---- names

  Declaration declaration(bool needs_spec) {
    const std::string_view word = in_.peek();
    const bool is_numbered = word.size() > 1 && word[0] == '%';
    if (!is_numbered && (!is_identifier(word) || is_reserved(word)))
      in_.expected(needs_spec ? "an argument's name" : "a name or 'return'");
    Declaration result{word, in_.position(), std::nullopt};
    in_.take();
    if (needs_spec) in_.expect(":");
    if (needs_spec || in_.accept(":")) result.spec = spec();
    return result;
  }

  void define(const Declaration& declared, const Array& value) {
    if (declared.spec && *declared.spec != value.spec()) {
      in_.fail_at(declared.position, fmt::format("'{}' is declared as {}, but it is {}", declared.name,
                                                 to_string(*declared.spec), to_string(value.spec())));
    }
    if (!scope_.emplace(declared.name, value).second)
      in_.fail_at(declared.position, fmt::format("'{}' is already defined", declared.name));
    defined_.push_back(declared.name);
  }

  Array value() {
    const auto found = scope_.find(in_.peek());
    if (found == scope_.end()) in_.expected("the name of a value that is defined above");
    in_.take();
    return found->second;
  }

  // ---- statements

  Staged block() {
    depth_ += 1;
    const std::size_t outer_names = defined_.size();
    std::vector<Declaration> arguments;
    std::vector<Spec> specs;
    in_.expect("(");
    in_.list(")", [&] { specs.push_back(arguments.emplace_back(declaration(true)).spec.value()); });
    in_.expect("{");
    bool is_tuple = false;
    const auto statements = [&](const Arrays& inputs) {
      for (std::size_t i = 0; i < inputs.size(); ++i) define(arguments[i], inputs[i]);
      while (!in_.accept("return")) statement();
      Arrays results;
      is_tuple = in_.accept("(");
      if (is_tuple) in_.list(")", [&] { results.push_back(value()); });
      if (!is_tuple) results.push_back(value());
      while (!is_tuple && in_.accept(",")) results.push_back(value());
      return results;
    };
    Staged staged = stage(statements, specs, false);
    in_.expect("}");
    for (; defined_.size() > outer_names; defined_.pop_back()) scope_.erase(defined_.back());
    if (--depth_ == 0) {
      for (const Declaration& argument : arguments) staged.code.names.emplace_back(argument.name);
      staged.code.returns_tuple = is_tuple || staged.code.outputs.size() != 1;
    }
    return staged;
  }

  Op op_name() {
    static const auto ops = [] {
      std::unordered_map<std::string_view, Op> table{{"recip", Op::reciprocal}};
      for (std::size_t i = 0; i < op_count; ++i) table.emplace(name(static_cast<Op>(i)), static_cast<Op>(i));
      table.erase(name(Op::assign));
      table.erase("");
      return table;
    }();
    const auto found = ops.find(in_.peek());
    if (found == ops.end()) in_.expected("the name of an op");
    in_.take();
    return found->second;
  }

  void statement() {
    std::vector<Declaration> targets;
    if (in_.accept("(")) {
      in_.expect(")");
    } else {
      do targets.push_back(declaration(false));
      while (in_.accept(","));
    }
    in_.expect("=");
    const std::size_t at = in_.position();
    const Op op = op_name();
    in_.expect("(");
    const Arrays results = located(at, [&] { return call(op); });
    if (results.size() != targets.size())
      in_.fail_at(at,
                  fmt::format("{} gives {} results, but {} are named", name(op), results.size(), targets.size()));
    for (std::size_t i = 0; i < results.size(); ++i) define(targets[i], results[i]);
  }

  // The ops of a program are pure, so they are dispatched with no record of aliasing.
  Arrays call(Op op) {
    if (op == Op::constant) return {dispatch({op, {}, {.constant = std::make_shared<const Array>(constant())}})};
    const Form form = form_of(op);
    std::vector<Held> operands;
    std::vector<std::string_view> keys;
    Attributes attributes{.endpoint = op == Op::linspace, .has_min = op == Op::clip};
    in_.list(")", [&] {
      if (in_.peek_second() != "=") {
        const bool only_scalars = op >= Op::arange && op <= Op::eye;
        operands.push_back(
            only_scalars || (in_.at_number() && takes_scalar(op, operands.size())) ? Held(in_.scalar()) : value());
        return;
      }
      const std::string_view key = in_.peek();
      if (std::ranges::count(form.required, key) + std::ranges::count(form.optional, key) == 0 ||
          std::ranges::count(keys, key) > 0) {
        in_.expected(fmt::format("an operand or an unused keyword of {}", name(op)));
      }
      keys.push_back(in_.take());
      in_.take();
      attribute(op, key, attributes);
    });
    check_form(op, form, operands, keys, attributes);
    if (has_definition(op))
      return dispatch_all({op, std::vector<Operand>(operands.begin(), operands.end()), attributes});
    if (!is_control(op))
      return {dispatch({op, std::vector<Operand>(operands.begin(), operands.end()), attributes})};
    Arrays arrays;
    for (const Held& operand : operands) arrays.push_back(operand.array.value());
    std::vector<Staged> bodies;
    while (in_.peek() == "(" && !(in_.peek_second() == ")" && at_empty_statement())) bodies.push_back(block());
    return apply_control(op, std::move(attributes), std::move(arrays), std::move(bodies));
  }

  // Whether "()" starts a statement with no results, and not a body with no arguments.
  bool at_empty_statement() const {
    Lexer ahead = in_;
    ahead.take();
    return ahead.peek_second() == "=";
  }

  static void check_form(Op op, const Form& form, const std::vector<Held>& operands,
                         const std::vector<std::string_view>& keys, const Attributes& a) {
    if (operands.size() < form.fewest || operands.size() > form.most) {
      fail<ValueError>("{} takes {}{} operands, but has {}", name(op), form.fewest,
                       form.most > form.fewest ? " or more" : "", operands.size());
    }
    for (const std::string_view key : form.required) {
      if (std::ranges::count(keys, key) == 0) fail<ValueError>("{} needs {}=", name(op), key);
    }
    const bool has_one = op == Op::linspace || op == Op::scan || op == Op::argmin || op == Op::argmax;
    if (a.dims && (has_one || op == Op::eye) && a.dims->size() != (has_one ? 1 : 2)) {
      fail<ValueError>("{} needs {} for {}", name(op), has_one ? "one number" : "two numbers", dims_keyword(op));
    }
    if (op == Op::clip && !a.has_min && operands.size() != 2)
      fail<ValueError>("clip takes upper=true only with one bound");
    const auto is_weak = [](const Held& operand) { return !operand.array || operand.array->is_weak(); };
    if (a.weak && (!std::ranges::all_of(operands, is_weak) || info(op).rule == Rule::selection)) {
      fail<ValueError>("weak=true is for arithmetic on operands that are all numbers or weak");
    }
  }

  Lexer in_;
  std::unordered_map<std::string_view, Array> scope_;
  std::vector<std::string_view> defined_;
  int depth_ = 0;
};

}  // namespace

Program Program::parse(std::string_view text) {
  check_text_length(text.size());
  const TransformScope none(nullptr);
  return Parser(text).parse();
}

Program Program::load(const std::filesystem::path& file) {
  try {
    InputFile input(file);
    check_text_length(input.size().value_or(0));
    const std::string text = input.read_up_to(most_text_bytes);
    check_text_length(text.size() + input.read_up_to(1).size());  // a pipe's length shows only now
    return parse(text);
  } catch (const ParseError& error) {
    throw ParseError(fmt::format("{}: {}", file.string(), error.what()), error.line, error.column);
  }
}

}  // namespace fusible
