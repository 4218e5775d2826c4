#include "loops/write/value.h"

namespace fusible::detail::loops {

std::vector<Item> Item::items() const {
  std::vector<Item> all;
  for (auto next = words.begin(); const Type one : items_of(type)) {
    const auto first = std::exchange(next, next + static_cast<std::ptrdiff_t>(words_of(one)));
    all.push_back({one, {first, next}});
  }
  return all;
}

Item number(DType dtype, std::vector<Word> words) { return {{Sort::number, dtype}, std::move(words)}; }

Item python_number(DType dtype, std::vector<Word> words) {
  return {{.sort = Sort::number, .dtype = dtype, .is_python = true}, std::move(words)};
}

Item joined(Writer& w, Sort sort, Items items) {
  std::vector<Type> types;
  std::vector<Word> words;
  for (const Item& item : items) {
    const Item whole = computed(w, item);
    types.push_back(whole.type);
    words.insert(words.end(), whole.words.begin(), whole.words.end());
  }
  const Type type = type_with_items(sort, types);
  if (type.sort != sort || words.size() + items.size() > 256) refuse("a tuple that is too long");
  return {type, std::move(words)};
}

std::vector<Bank> banks_of(Type type) {
  std::vector<Bank> banks;
  for (const Type item : items_of(type)) std::ranges::copy(banks_of(item), std::back_inserter(banks));
  banks.resize(words_of(type), type.sort == Sort::number ? bank_of(type.dtype) : Bank::word);
  return banks;
}

bool can_leave(Type type) {
  switch (type.sort) {
    case Sort::none:
    case Sort::number:
    case Sort::array:
    case Sort::range: return true;
    case Sort::tuple:
    case Sort::slice: return words_of(type) <= most_words && std::ranges::all_of(items_of(type), can_leave);
    default: return false;
  }
}

std::string describe(const Item& x) {
  if (x.is_array()) return fmt::format("an array of {}", name(x.dtype()));
  if (x.is_python_number()) {
    return x.dtype() == DType::boolean ? "a bool"
           : is_integer(x.dtype())     ? "an int"
           : is_float(x.dtype())       ? "a float"
                                       : "a complex";
  }
  switch (x.type.sort) {
    case Sort::number: return fmt::format("a NumPy {}", name(x.dtype()));
    case Sort::none: return "None";
    case Sort::range: return "a range";
    case Sort::tuple: return "a tuple";
    case Sort::slice: return "a slice";
    case Sort::list: return "a list";
    case Sort::zip: return "an iterator";
    case Sort::dtype: return "a dtype";
    case Sort::text: return "a string";
    case Sort::builtin: return std::string(name_of(x.type));
    case Sort::method:
    case Sort::routine: return "a function";
    default: return "an object";
  }
}

Word truth_of(Writer& w, const Item& x) {
  if (x.is(Sort::none) || x.is(Sort::tuple) || x.is(Sort::list)) return w.word(items_of(x.type).empty() ? 0 : 1);
  if (!x.is(Sort::number)) refuse("the truth of {}", describe(x));
  if (x.dtype() == DType::boolean) return x.word();
  return is_complex(x.dtype()) ? differ(x.words[0], 0) | differ(x.words[1], 0) : differ(x.word(), 0);
}

Word index_of(Writer& w, const Item& x) {
  if (!x.is(Sort::number) || !(is_integer(x.dtype()) || (x.dtype() == DType::boolean && x.type.is_python)))
    refuse("{} where an integer is needed", describe(x));
  if (x.dtype() == DType::uint64) w.guard(x.word() >= 0, "an integer has more than 63 bits");
  return x.word();
}

std::int64_t literal_of(Writer& w, const Item& x, std::string_view what) {
  const std::optional<std::int64_t> value = index_of(w, x).known();
  if (!value) refuse("{} that is not written as a number", what);
  return *value;
}

}  // namespace fusible::detail::loops
