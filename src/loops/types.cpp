#include <algorithm>
#include <deque>
#include <map>

#include "fusible/detail/loops.h"

namespace fusible::detail::loops {
namespace {

// These are never destroyed, since loops run during exit.
struct Tables {
  std::deque<std::vector<Type>> lists;
  std::map<std::vector<std::int64_t>, std::uint16_t> list_numbers;
  std::deque<std::string> names;
  std::map<std::string_view, std::uint16_t> name_numbers;
};

Tables& tables() {
  static auto* all = new Tables;
  return *all;
}

}  // namespace

Type type_with_items(Sort sort, std::span<const Type> items) {
  Tables& all = tables();
  std::vector<std::int64_t> tags(items.size());
  std::ranges::transform(items, tags.begin(), &Type::tag);
  auto entry = all.list_numbers.find(tags);
  if (entry == all.list_numbers.end()) {
    if (all.lists.size() > UINT16_MAX) return {Sort::other};
    entry = all.list_numbers.emplace(std::move(tags), all.lists.size()).first;
    all.lists.emplace_back(items.begin(), items.end());
  }
  return {.sort = sort, .number = entry->second};
}

std::span<const Type> items_of(Type type) {
  switch (type.sort) {
    case Sort::tuple:
    case Sort::slice:
    case Sort::list:
    case Sort::zip:
    case Sort::iterator:
    case Sort::method: return tables().lists[type.number];
    default: return {};
  }
}

std::size_t words_of(Type type) {
  if (type.sort == Sort::number) return is_complex(type.dtype) ? 2 : 1;
  if (type.sort == Sort::array) return ArrayWords::shape + 2 * std::size_t{type.rank};
  std::size_t count = type.sort == Sort::range ? 3 : type.sort == Sort::iterator ? 2 : type.rank;
  for (const Type item : items_of(type)) count += words_of(item);
  return count;
}

Type builtin_named(std::string_view name) {
  Tables& all = tables();
  auto entry = all.name_numbers.find(name);
  if (entry == all.name_numbers.end()) {
    const std::size_t number = all.names.size();
    entry = all.name_numbers.emplace(all.names.emplace_back(name), number).first;
  }
  return {.sort = Sort::builtin, .number = entry->second};
}

Type text_type(std::string_view text) {
  constexpr std::size_t most_names = 1 << 14;
  if (tables().names.size() >= most_names && !tables().name_numbers.contains(text)) return {Sort::other};
  return {.sort = Sort::text, .number = builtin_named(text).number};
}

std::string_view name_of(Type builtin_or_text) { return tables().names[builtin_or_text.number]; }

}  // namespace fusible::detail::loops
