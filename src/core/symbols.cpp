#include "core/symbols.h"

#include <map>

#include "core/fail.h"
#include "core/lock.h"

namespace fusible {

using namespace detail;

namespace {

struct Symbols {
  std::vector<std::string> names;
  std::map<std::string, std::int64_t, std::less<>> extents;
};

Symbols& symbols() {
  static auto* table = new Symbols;  // never destroyed: it is used during exit
  return *table;
}

}  // namespace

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
  if (!is_identifier(name)) fail<ValueError>("the extent '{}' is not a name such as 'n' or 'batch_size'", name);
  const EngineLock lock;
  const auto [entry, is_new] =
      symbols().extents.try_emplace(std::string(name), first_symbol - std::ssize(symbols().names));
  if (is_new) symbols().names.emplace_back(name);
  return entry->second;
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
