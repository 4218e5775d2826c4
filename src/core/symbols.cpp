#include "core/symbols.h"

#include <charconv>
#include <map>

#include "core/fail.h"
#include "core/lock.h"

namespace fusible {

using namespace detail;

namespace {

constexpr std::size_t longest_formula = 1024;  // bytes
constexpr auto formula_ops = std::to_array<std::string_view>({"+", "-", "*", "/", "min"});

struct Symbols {
  std::vector<std::string> names;
  std::map<std::string, std::int64_t, std::less<>> extents;
  std::map<std::int64_t, ExtentFormula> formulas;
};

Symbols& symbols() {
  static auto* table = new Symbols;  // never destroyed: it is used during exit
  return *table;
}

std::int64_t interned(std::string_view name) {
  const auto [entry, is_new] =
      symbols().extents.try_emplace(std::string(name), first_symbol - std::ssize(symbols().names));
  if (is_new) symbols().names.emplace_back(name);
  return entry->second;
}

class FormulaReader {
 public:
  explicit FormulaReader(std::string_view text) : text_(text), rest_(text) {}

  std::int64_t read() {
    if (text_.size() > longest_formula) fail_too_long();
    const std::int64_t result = extent();
    if (!next().empty()) refuse();
    return result;
  }

  [[noreturn]] static void fail_too_long() {
    fail<ValueError>("the formula of an extent is longer than the limit of {} bytes", longest_formula);
  }

 private:
  [[noreturn]] void refuse() const {
    fail<ValueError>("the extent '{}' is not a formula such as '(n + 1)' or '((n * m) / 2)'", text_);
  }

  std::string_view next() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(' '), rest_.size()));
    const auto length = static_cast<std::size_t>(std::ranges::find_if_not(rest_, is_name_byte) - rest_.begin());
    const std::string_view word = rest_.substr(0, std::max<std::size_t>(length, 1));
    rest_.remove_prefix(word.size());
    return word;
  }

  std::int64_t extent() {
    const std::string_view word = next();
    if (is_identifier(word)) return interned(word);
    if (word != "(") {
      std::int64_t number = 0;
      const auto [end, error] = std::from_chars(word.begin(), word.end(), number);
      if (error != std::errc() || end != word.end()) refuse();
      return number;
    }
    const std::int64_t left = extent();
    const auto* op = std::ranges::find(formula_ops, next());
    if (op == formula_ops.end()) refuse();
    const std::int64_t right = extent();
    if (next() != ")") refuse();
    return ExtentFormula{left, *op, right}.extent();
  }

  std::string_view text_;
  std::string_view rest_;
};

}  // namespace

std::int64_t ExtentFormula::extent() const {
  if (left == unknown_extent || right == unknown_extent) return unknown_extent;
  if (left >= 0 && right >= 0) {
    const __int128_t a = left;
    const __int128_t value = op == "+"     ? a + right
                             : op == "-"   ? a - right
                             : op == "*"   ? a * right
                             : op == "min" ? std::min(left, right)
                             : right > 0   ? left / right
                                           : -1;
    if (value < 0 || value > std::numeric_limits<std::int64_t>::max())
      fail<ValueError>("an extent would be ({} {} {}), which no array can have", left, op, right);
    return static_cast<std::int64_t>(value);
  }
  const std::string name = fmt::format("({} {} {})", describe_extent(left), op, describe_extent(right));
  if (name.size() > longest_formula) FormulaReader::fail_too_long();
  const EngineLock lock;
  return symbols().formulas.try_emplace(interned(name), *this).first->first;
}

std::optional<ExtentFormula> detail::formula_of(std::int64_t extent) {
  if (!is_symbol(extent)) return std::nullopt;
  const EngineLock lock;
  const auto found = symbols().formulas.find(extent);
  return found != symbols().formulas.end() ? std::optional(found->second) : std::nullopt;
}

bool detail::is_name_byte(char c) {
  return c == '_' || (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c & 0x80) != 0;
}

bool detail::is_identifier(std::string_view text) {
  return !text.empty() && (text[0] < '0' || text[0] > '9') && std::ranges::all_of(text, is_name_byte);
}

std::string detail::describe_extent(std::int64_t extent) {
  return is_symbol(extent) ? symbol_name(extent) : extent == unknown_extent ? "?" : std::to_string(extent);
}

std::int64_t symbol(std::string_view name) {
  const EngineLock lock;
  if (name.starts_with('(')) return FormulaReader(name).read();
  if (!is_identifier(name)) fail<ValueError>("the extent '{}' is not a name such as 'n' or 'batch_size'", name);
  return interned(name);
}

std::string symbol_name(std::int64_t extent) {
  const EngineLock lock;
  return is_symbol(extent) && first_symbol - extent < std::ssize(symbols().names)
             ? symbols().names[first_symbol - extent]
             : "";
}

std::string to_string(const Spec& spec) {
  if (spec.weak && spec.dtype == DType::boolean) return "bool";
  if (spec.weak) return is_complex(spec.dtype) ? "complex" : is_float(spec.dtype) ? "float" : "int";
  std::string text = std::string(name(spec.dtype)).append("[");
  for (std::size_t axis = 0; axis < spec.shape.size(); ++axis) {
    text.append(axis > 0 ? ", " : "").append(describe_extent(spec.shape[axis]));
  }
  return text.append("]");
}

}  // namespace fusible
