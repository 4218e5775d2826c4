#include "loops/run/helpers.h"
#include "loops/write/value.h"

namespace fusible::detail::loops {
namespace {

constexpr std::string_view outside = "an index is out of bounds";

Word position_of(Writer& w, const Item& key, Word extent) {
  if (key.dtype() == DType::boolean && key.is(Sort::number)) refuse("a boolean as an index");
  Word index = index_of(w, key);
  if (index.known() || is_unsigned(key.dtype())) {
    if (index.known().value_or(0) < 0) index = index + extent;
  } else if (w.hopes(Hope::no_negative_index)) {
    w.hope(Hope::no_negative_index, below(index, extent));
    return index;
  } else {
    index = choose(index < 0, index + extent, index);
  }
  w.guard(below(index, extent), outside);
  return index;
}

struct Cut {
  Word start;
  Word step;
  Word length;
};

Cut cut(Writer& w, const Item& slice, Word extent) {
  const std::vector<Item> parts = slice.items();
  const Word step = parts[2].is(Sort::none) ? w.word(1) : index_of(w, parts[2]);
  const bool is_reversed = step.known().value_or(1) < 0;
  w.guard(is_reversed ? step > INT64_MIN : step > 0, "a slice's step is not positive, and not written as a number");
  const Word lowest = w.word(is_reversed ? -1 : 0);
  const Word highest = is_reversed ? extent - 1 : extent;
  const auto bound = [&](const Item& part, Word otherwise) {
    if (part.is(Sort::none)) return otherwise;
    const Word given = index_of(w, part);
    return given.known() == 0 && !is_reversed
               ? given
               : choose(given < 0, greater(given + extent, lowest), lesser(given, highest));
  };
  const Word start = bound(parts[0], is_reversed ? highest : lowest);
  const Word stop = bound(parts[1], is_reversed ? lowest : highest);
  const Word distance = is_reversed ? start - stop : stop - start;
  const Word stride = magnitude(step);
  if (stride.known() == 1) return {start, step, distance.is(extent) ? extent : greater(distance, 0)};
  const Word length = choose(distance > 0, (distance - 1) / stride + 1, 0);
  return {start, choose(length > 0, step, 1), length};
}

// An array of no axes stands for an element.
Item basic_view(Writer& w, const Item& x, const Item& key) {
  const std::vector<Item> keys = key.is(Sort::tuple) ? key.items() : std::vector{key};
  const auto count = [&](Sort sort) {
    return std::ranges::count(keys, sort, [](const Item& one) { return one.type.sort; });
  };
  const std::int64_t spare = x.type.rank - (std::ssize(keys) - count(Sort::none) - count(Sort::ellipsis));
  if (spare < 0 || count(Sort::ellipsis) > 1) refuse("too many indices");
  Word address = x.word();
  std::vector<Word> shape;
  std::vector<Word> strides;
  std::size_t axis = 0;
  const auto keep = [&](Word extent, Word stride) {
    shape.push_back(extent);
    strides.push_back(stride);
  };
  for (const Item& one : keys) {
    if (one.is(Sort::none)) {
      keep(w.word(1), w.word(0));
    } else if (one.is(Sort::ellipsis)) {
      for (std::int64_t i = 0; i < spare; ++i, ++axis) keep(x.shape()[axis], x.strides()[axis]);
    } else if (one.is(Sort::slice)) {
      const Cut part = cut(w, one, x.shape()[axis]);
      address = address + part.start * x.strides()[axis];
      keep(part.length, x.strides()[axis++] * part.step);
    } else {
      address = address + position_of(w, one, x.shape()[axis]) * x.strides()[axis];
      ++axis;
    }
  }
  for (; axis < x.type.rank; ++axis) keep(x.shape()[axis], x.strides()[axis]);
  if (shape.empty() && count(Sort::ellipsis) > 0) refuse("an array of no axes");
  return view_of(w, x, address, shape, strides);
}

// Gives the selector, and the shape of one item.
std::pair<Item, std::vector<Word>> selection(Writer& w, const Item& x, const Item& key) {
  if (key.type.rank != 1 || is_inexact(key.dtype()) || key.dtype() == DType::uint64)
    refuse("{} with {} axes as a subscript", describe(key), key.type.rank);
  if (key.dtype() == DType::boolean) w.guard(equal(key.shape()[0], x.shape()[0]), "a mask has another length");
  w.guard(key.shape()[0] <= most_selected, "the arrays are large", Cause::size);
  return {computed(w, key), {x.shape().begin() + 1, x.shape().end()}};
}

Word call_select(Writer& w, const Item& x, const Item& selector, Word listed, Word stride, bool writes) {
  std::vector<Word> arguments{selector.word(), selector.strides()[0], selector.shape()[0], listed, stride,
                              x.word()};
  arguments.insert(arguments.end(), x.words.begin() + ArrayWords::shape, x.words.end());
  w.call<Select>(arguments, outside, selector.dtype(), x.dtype(), x.type.rank, writes);
  return w.result();
}

void require_same_shape(Writer& w, const Item& x, const Item& mask) {
  for (std::size_t axis = 0; axis < x.type.rank; ++axis)
    w.guard(equal(mask.shape()[axis], x.shape()[axis]), "a mask has another shape");
}

// For a mask, the array is made long enough for all, and then told its length.
Item gather(Writer& w, const Item& x, const Item& key) {
  if (key.dtype() == DType::boolean && key.type.rank == x.type.rank && x.type.rank > 1) {
    require_same_shape(w, x, key);
    w.guard(size_of(w, x.shape()) <= most_selected, "the arrays are large", Cause::size);
    return gather(w, flattened(w, packed(w, x)), flattened(w, packed(w, key)));
  }
  auto [selector, shape] = selection(w, x, key);
  require_c_order(w, x);
  shape.insert(shape.begin(), selector.shape()[0]);
  Item result = allocate(w, x.dtype(), shape, x.type.is_ours);
  const Word count = call_select(w, x, selector, result.word(), result.strides()[0], false);
  if (key.dtype() == DType::boolean) {
    w.store(result.word() - 8 * (shape.size() + 1), DType::int64, count, false);
    result.words[ArrayWords::shape] = count;
  }
  return result;
}

void scatter(Writer& w, const Item& x, const Item& key, const Item& value) {
  if (!value.is_numeric()) refuse("a store of {}", describe(value));
  if (key.dtype() == DType::boolean && key.type.rank == x.type.rank && value.is(Sort::number)) {
    require_same_shape(w, x, key);
    return assign(w, x, call_where(w, std::array{key, fit(w, value, x.dtype()), x}));
  }
  auto [selector, shape] = selection(w, x, key);
  selector = packed(w, selector);  // which the store might change
  const Item all{{Sort::none}};
  shape.insert(shape.begin(), key.dtype() == DType::boolean ? reduce(w, "sum", selector, all, false)->word()
                                                            : selector.shape()[0]);
  const Item values = allocate(w, x.dtype(), shape, false);
  if (value.is_array() && key.dtype() == DType::boolean && value.type.rank != values.type.rank)
    refuse("a store through a mask that broadcasts");
  // NumPy reads the values of a store through a mask as it goes.
  if (value.is(Sort::array) && key.dtype() == DType::boolean) {
    const Word origin = value.words[ArrayWords::origin];
    w.guard(origin & differ(origin, x.words[ArrayWords::origin]), "a store through a mask may overlap its values");
  }
  assign(w, values, value);
  call_select(w, x, selector, values.word(), values.strides()[0], true);
}

Item item_of_tuple(Writer& w, const Item& x, const Item& key) {
  const std::vector<Item> items = x.items();
  if (key.is(Sort::slice)) {
    const Cut part = cut(w, key, w.word(std::ssize(items)));
    if (!part.start.known() || !part.length.known() || !part.step.known())
      refuse("a slice of a tuple that is not written in numbers");
    std::vector<Item> kept;
    for (std::int64_t i = 0; i < *part.length.known(); ++i)
      kept.push_back(items[*part.start.known() + i * *part.step.known()]);
    return joined(w, x.type.sort, kept);
  }
  const Word index = index_of(w, key);
  const Word position = choose(index < 0, index + items.size(), index);
  w.guard(below(position, items.size()), outside);
  return item_at(w, x, position);
}

}  // namespace

Item view_of(Writer& w, const Item& x, Word address, std::span<const Word> shape, std::span<const Word> strides) {
  if (shape.size() > most_axes) refuse("an array of {} axes", shape.size());
  // No place in the code is passed twice in a batch with the same fuel.
  const Word moment =
      (w.get(word_at(offsetof(Frame, batch))) * full_tank * 2 + w.get(word_at(offsetof(Frame, fuel)))) << 16;
  Item view{x.type, {address, x.words[ArrayWords::origin], moment + ++w.views}};
  view.type.rank = static_cast<std::uint8_t>(shape.size());
  view.type.is_dense = !shape.empty() && strides.back().known() == itemsize(x.dtype());
  view.words.insert(view.words.end(), shape.begin(), shape.end());
  view.words.insert(view.words.end(), strides.begin(), strides.end());
  return view;
}

Item flattened(Writer& w, const Item& x) {
  return view_of(w, x, x.word(), std::array{size_of(w, x.shape())}, std::array{w.word(itemsize(x.dtype()))});
}

Item load_number(Writer& w, Word address, DType dtype) {
  Item x = number(dtype, {w.load(address, component(dtype))});
  if (is_complex(dtype)) x.words.push_back(w.load(address + itemsize(dtype) / 2, component(dtype)));
  return x;
}

void store_number(Writer& w, Word address, const Item& x, bool is_logged) {
  const DType format = component(x.dtype());
  for (int part = 0; const Word word : x.words)
    w.store(address + itemsize(format) * part++, format, word, is_logged);
}

Item row_of(Writer& w, const Item& x, Word position) {
  const Word address = x.word() + position * x.strides()[0];
  return x.type.rank == 1 ? load_number(w, address, x.dtype())
                          : view_of(w, x, address, x.shape().subspan(1), x.strides().subspan(1));
}

Item get_item(Writer& w, const Item& x, const Item& key) {
  if (x.is(Sort::tuple) || x.is(Sort::list)) return item_of_tuple(w, x, key);
  if (!x.is_array()) refuse("a subscript of {}", describe(x));
  if (key.is_array()) return gather(w, computed(w, x), key);
  Item view = basic_view(w, computed(w, x), key);
  return view.type.rank == 0 ? load_number(w, view.word(), x.dtype()) : view;
}

void set_item(Writer& w, const Item& x, const Item& key, const Item& value) {
  if (!x.is(Sort::array)) refuse("a store into {}", describe(x));
  if (!x.type.is_writable) refuse("a store into an array that is read-only or overlaps itself");
  if (key.is_array()) return scatter(w, x, key, value);
  const Item view = basic_view(w, x, key);
  const bool is_listed = value.is(Sort::tuple) || value.is(Sort::list);
  if (view.type.rank > 0) return assign(w, view, is_listed ? array_from(w, value, x.dtype()) : value);
  if (!value.is(Sort::number)) refuse("a store of {} into an element", describe(value));
  store_number(w, view.word(), fit(w, value, x.dtype()), true);
}

}  // namespace fusible::detail::loops
