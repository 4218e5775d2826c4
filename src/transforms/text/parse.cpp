// The parser. It calls each op under a trace as it reads, so text is checked by the rules that check array code.
// That trace keeps no values, so nothing is computed.

#include "io/safetensors.h"
#include "ops/create/constant.h"
#include "ops/elementwise/map.h"
#include "transforms/control/control.h"
#include "transforms/text/limits.h"
#include "transforms/text/strides.h"
#include "transforms/text/syntax.h"

namespace fusible {

using namespace detail;

namespace {

struct Declaration {
  std::string_view name;
  std::size_t position;
  std::optional<Spec> spec;
};

class Parser {
 public:
  // The weights are asked for when the text first names a constant.
  Parser(std::string_view text, std::function<Weights()> find_weights)
      : in_(text), find_weights_(std::move(find_weights)) {}

  Program parse() {
    if (!in_.accept("fusible")) in_.expected("'fusible 1' to begin a program");
    const std::size_t at = in_.position();
    if (const std::int64_t version = in_.integer("a format version"); version < 1 || version > newest_format) {
      in_.fail_at(at, fmt::format("this is format version {}, and this Fusible reads only versions 1 to {}",
                                  version, newest_format));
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
    } catch (const FileError&) {
      throw;
    } catch (const Error& error) {
      in_.fail_at(position, error.what());
    }
  }

  // ---- types and arguments

  std::string formula() {
    std::string text;
    for (int open = 0; (open > 0 || text.empty()) && !in_.peek().empty() && text.size() <= longest_word;) {
      const std::string_view word = in_.take();
      open += word == "(" ? 1 : word == ")" ? -1 : 0;
      text.append(text.empty() || text.ends_with('(') || word == ")" ? "" : " ").append(word);
    }
    return text;
  }

  std::int64_t extent(bool may_be_unknown) {
    if (may_be_unknown && in_.accept("?")) return unknown_extent;
    if (is_identifier(in_.peek())) return symbol(in_.take());
    const std::size_t at = in_.position();
    if (in_.peek() == "(") return located(at, [&] { return symbol(formula()); });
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

  void read(bool& value) { value = in_.boolean(); }
  void read(std::int64_t& value) { value = in_.integer("a whole number"); }
  void read(double& value) { value = std::bit_cast<std::array<double, 2>>(in_.element(DType::float64))[0]; }
  void read(DType& value) { value = dtype(); }
  void read(Dims& value) { value = dims(false); }

  void read(std::vector<Index>& index) {
    in_.expect("[");
    in_.list("]", [&] { index.push_back(index_part()); });
  }

  template <class T>
  void read(std::optional<T>& value) {
    read(value.emplace());
  }

  Array constant() {
    const std::size_t at = in_.position();
    const Spec type = spec();
    if (!is_fixed(type.shape)) in_.fail_at(at, "a constant's extents must be numbers");
    in_.expect(",");
    const std::optional<Array> stored = is_identifier(in_.peek()) ? std::optional(weight()) : std::nullopt;
    std::vector<std::byte> bytes;
    if (!stored) {
      in_.expect("[");
      in_.list("]", [&] {
        std::copy_n(in_.element(type.dtype).bytes.begin(), itemsize(type.dtype), std::back_inserter(bytes));
      });
    }
    Layout layout = dense(type.shape);
    const bool has_strides = in_.accept(",") && in_.accept("strides");
    if (has_strides) layout.strides = strides();
    const std::int64_t given = std::ssize(bytes) / itemsize(type.dtype);
    if (layout.strides.size() != type.shape.size()) in_.fail_at(at, "a constant needs one stride for each axis");
    const std::int64_t needed = count(has_strides ? listed_shape(layout) : type.shape);
    if (!stored && given != needed)
      in_.fail_at(at, fmt::format("{} has {} elements, but {} are given", to_string(type), needed, given));
    if (has_strides && (needed == 0 || layout.strides != compact_strides(layout)))
      in_.fail_at(at, "a constant's strides must be the smallest that keep its layout; leave them out for C order");
    in_.expect(")");
    if (stored) {
      const Span span = has_strides ? span_of(layout) : Span{};
      const Spec wanted{has_strides ? Shape{span.last - span.first + 1} : type.shape, type.dtype, type.weak};
      if (stored->spec() != wanted)
        in_.fail_at(
            at, fmt::format("the weights have {} in place of {}", to_string(stored->spec()), to_string(wanted)));
      layout.offset = Handle::layout(*stored).offset - span.first;
      return Handle::view(*stored, layout, !is_broadcast(layout));
    }
    if (has_strides) return Handle::with_weak(laid_out(bytes, type.dtype, layout), type.weak);
    return Handle::with_weak(copy_from({bytes.data(), type.dtype, type.shape, layout.strides}), type.weak);
  }

  Array weight() {
    if (!weights_) weights_ = find_weights_();
    const auto found = weights_->find(std::string(in_.peek()));
    if (found == weights_->end()) {
      in_.expected(weights_->empty() ? "'[', since no weights were given; pass them to parse, or use save and load"
                                     : "a key of the weights, which must be those that were saved with this text");
    }
    in_.take();
    const Array x = settled("parse", found->second);
    const EngineLock lock;
    return Handle::node(x).is_shared() ? x.copy() : Handle::make(NodeRef(&Handle::node(x)), Handle::layout(x));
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

  std::shared_ptr<Operation> named_op() {
    const auto found = ops_by_name().find(in_.peek());
    if (found == ops_by_name().end()) in_.expected("the name of an op");
    in_.take();
    return found->second->clone();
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
    const std::shared_ptr<Operation> op = named_op();
    in_.expect("(");
    const Arrays results = located(at, [&] { return call(*op); });
    if (results.size() != targets.size())
      in_.fail_at(at,
                  fmt::format("{} gives {} results, but {} are named", op->name(), results.size(), targets.size()));
    for (std::size_t i = 0; i < results.size(); ++i) define(targets[i], results[i]);
  }

  // The ops of a program are pure, so they are dispatched with no record of aliasing.
  Arrays call(Operation& op) {
    if (op.as<Constant>() != nullptr) return dispatch_all({Described(Constant{constant()}), {}});
    const Nature& nature = op.nature;
    std::vector<Held> held;
    Fields unused = op.fields();
    in_.list(")", [&] {
      if (in_.peek_second() != "=") {
        const bool is_scalar = !nature.takes_arrays || (in_.at_number() && held.size() >= nature.first_scalar);
        held.push_back(is_scalar ? Held(in_.scalar()) : Held(value()));
        return;
      }
      const auto field = std::ranges::find(unused, in_.peek(), &Field::keyword);
      if (field == unused.end()) in_.expected(fmt::format("an operand or an unused keyword of {}", op.name()));
      in_.take();
      in_.take();
      std::visit([this](auto* argument) { read(*argument); }, field->value);
      unused.erase(field);
    });
    const std::vector<Operand> operands = operands_of(held);
    const Call whole{op, operands};
    if (op.as<Map>() == nullptr && (held.size() < nature.fewest || held.size() > nature.most)) {
      fail<ValueError>("{} takes {}{} operands, but has {}", op.name(), nature.fewest,
                       nature.most > nature.fewest ? " or more" : "", held.size());
    }
    if (const auto missing = std::ranges::find_if(unused, &Field::is_required); missing != unused.end())
      fail<ValueError>("{} needs {}=", op.name(), missing->keyword);
    op.check_text(whole);
    if (!op.is_control()) return dispatch_all(whole);
    std::vector<Staged> bodies;
    while (in_.peek() == "(" && !(in_.peek_second() == ")" && at_empty_statement())) bodies.push_back(block());
    return apply_control(op, whole.arrays(), std::move(bodies));
  }

  // Whether "()" starts a statement with no results, and not a body with no arguments.
  bool at_empty_statement() const {
    Lexer ahead = in_;
    ahead.take();
    return ahead.peek_second() == "=";
  }

  Lexer in_;
  std::function<Weights()> find_weights_;
  std::optional<Weights> weights_;
  std::unordered_map<std::string_view, Array> scope_;
  std::vector<std::string_view> defined_;
  int depth_ = 0;
};

}  // namespace

const std::unordered_map<std::string_view, AnyOp>& detail::ops_by_name() {
  static const auto* const ops = [] {  // never destroyed: it is used during exit
    auto* table = new std::unordered_map<std::string_view, AnyOp>{{"recip", any_op(Map{Op::reciprocal})}};
    const auto add = [&](const AnyOp& op) {
      if (op->nature.has_text) table->emplace(op->name(), op);
    };
    for (std::size_t row = 0; row < elementwise_ops.size(); ++row) add(any_op(Map{static_cast<Op>(row)}));
    for (const Listing* listing = Listing::first; listing != nullptr; listing = listing->next)
      std::ranges::for_each(listing->make(), add);
    return table;
  }();
  return *ops;
}

Program Program::parse(std::string_view text) { return parse(text, {}); }

Program Program::parse(std::string_view text, const Weights& weights) {
  check_text_length(text.size());
  const TransformScope none(nullptr);
  return Parser(text, [&] { return weights; }).parse();
}

Program Program::load(const std::filesystem::path& file) {
  try {
    InputFile input(file);
    check_text_length(input.size().value_or(0));
    const std::string text = input.read_up_to(most_text_bytes);
    check_text_length(text.size() + input.read_up_to(1).size());  // a pipe's length shows only now
    const TransformScope none(nullptr);
    return Parser(text, [&] { return load_safetensors(weights_beside(file)); }).parse();
  } catch (const ParseError& error) {
    throw ParseError(fmt::format("{}: {}", file.string(), error.what()), error.line, error.column);
  }
}

}  // namespace fusible
