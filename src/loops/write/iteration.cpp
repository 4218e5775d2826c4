// All that a `for` can walk has a length, and an item at each position.
#include "loops/write/value.h"

namespace fusible::detail::loops {
namespace {

constexpr std::string_view too_long = "a range needs more than 64 bits";

Word range_length(Writer& w, Word start, Word stop, Word step) {
  const Word distance = w.checked(Code::checked_sub, choose(step < 0, start, stop), choose(step < 0, stop, start),
                                  w.exit(Cause::value, too_long));
  const Word stride = magnitude(step);
  return stride.known() == 1 ? greater(distance, 0) : choose(distance > 0, (distance - 1) / stride + 1, 0);
}

}  // namespace

Item make_range(Writer& w, Items bounds) {
  if (bounds.empty() || bounds.size() > 3) refuse("range with {} arguments", bounds.size());
  Item range{{Sort::range}, {w.word(0), w.word(0), w.word(1)}};
  for (std::size_t i = bounds.size() == 1 ? 1 : 0; const Item& bound : bounds)
    range.words[i++] = index_of(w, bound);
  w.guard(differ(range.words[2], 0), "a range has a step of zero");
  return range;
}

Item reversed(Writer& w, const Item& x) {
  Item result = x;
  if (x.is(Sort::range)) {
    const auto checked = [&](Code code, Word a, Word b) {
      return w.checked(code, a, b, w.exit(Cause::value, too_long));
    };
    const Word step = x.words[2];
    const Word last = checked(Code::checked_add, x.words[0], checked(Code::checked_mul, length_of(w, x) - 1, step));
    result.words = {last, checked(Code::checked_sub, x.words[0], step),
                    checked(Code::checked_sub, w.word(0), step)};
  } else if (x.is_array()) {
    const Item none{{Sort::none}};
    result = get_item(w, x, joined(w, Sort::slice, std::array{none, none, python_int(w.word(-1))}));
  } else {
    refuse("reversed of {}", describe(x));
  }
  return iterate(w, result);
}

Word length_of(Writer& w, const Item& x) {
  if (x.is_array()) return x.shape()[0];
  if (x.is(Sort::range)) return range_length(w, x.words[0], x.words[1], x.words[2]);
  if (x.is(Sort::tuple) || x.is(Sort::list)) return w.word(std::ssize(items_of(x.type)));
  if (!x.is(Sort::zip) || x.words.empty()) refuse("a loop over {}", describe(x));
  Word length;
  for (const Item& part : x.items()) {
    const Word own = length_of(w, part);
    if (x.type.is_strict && length.writer != nullptr) w.guard(equal(own, length), "the lengths in a zip differ");
    length = length.writer == nullptr ? own : lesser(length, own);
  }
  return length;
}

Item item_at(Writer& w, const Item& walked, Word position) {
  if (walked.is(Sort::array)) return row_of(w, walked, position);
  if (walked.is(Sort::range)) return python_int(walked.words[0] + position * walked.words[2]);
  std::vector<Item> items = walked.items();
  if (walked.is(Sort::zip)) {
    for (Item& part : items) part = item_at(w, part, position);
    return joined(w, Sort::tuple, items);
  }
  const std::int64_t first = position.known().value_or(0);
  if (first < 0 || first >= std::ssize(items)) refuse("an index that is out of bounds");
  Item result = items[first];
  for (std::size_t i = 1; i < items.size() && !position.known(); ++i) {
    if (items[i].type != result.type) refuse("a loop or an index over a tuple of several types");
    for (std::size_t k = 0; Word & word : result.words)
      word = choose(equal(position, i), items[i].words[k++], word);
  }
  return result;
}

// A range with a step of one needs no other counter.
Item iterate(Writer& w, const Item& x) {
  if (x.is(Sort::iterator)) return x;
  const bool counts = x.is(Sort::range) && x.words[2].known() == 1;
  Item iterator = joined(w, Sort::iterator, {&x, counts ? 0U : 1U});
  iterator.type.is_dense = counts;
  iterator.words.push_back(counts ? x.words[0] : w.word(0));
  iterator.words.push_back(counts ? x.words[1] : length_of(w, x));
  return iterator;
}

Word has_next(const Item& iterator) { return iterator.words.end()[-2] < iterator.words.back(); }

Item take_next(Writer& w, Item& iterator) {
  const Word position = iterator.words.end()[-2];
  Item item = iterator.type.is_dense ? python_int(position) : item_at(w, iterator.items()[0], position);
  iterator.words.end()[-2] = position + 1;
  return item;
}

Item unpack(Writer& w, const Item& x, std::size_t count) {
  if ((x.is(Sort::tuple) || x.is(Sort::list)) && items_of(x.type).size() == count) return x;
  if (!x.is_array()) refuse("unpacking {} into {} names", describe(x), count);
  const Item array = computed(w, x);
  w.guard(equal(array.shape()[0], count), "an array has another length than its targets");
  std::vector<Item> items;
  for (std::int64_t i = 0; std::cmp_less(i, count); ++i) items.push_back(row_of(w, array, w.word(i)));
  return joined(w, Sort::tuple, items);
}

}  // namespace fusible::detail::loops
