// Expressions on arrays. Each stays pending until it is stored or named, and is then one kernel.
#include <ranges>

#include "loops/run/map.h"
#include "loops/write/value.h"

namespace fusible::detail::loops {
namespace {

constexpr std::string_view large = "the arrays are large";
constexpr std::string_view mismatch = "the shapes do not broadcast";

std::size_t leaves_of(const Item& x) { return x.pending ? x.pending->leaves : 1; }

Word broadcast(Writer& w, Word a, Word b) {
  if (a.is(b) || b.known() == 1) return a;
  if (a.known() == 1) return b;
  if (w.hopes(Hope::no_broadcast)) {
    w.hope(Hope::no_broadcast, equal(a, b));
    return a;
  }
  w.guard(equal(a, b) | equal(a, 1) | equal(b, 1), mismatch);
  return choose(equal(a, 1), b, a);
}

std::vector<Word> common_shape(Writer& w, Items operands) {
  std::vector<Word> shape;
  for (const Item& x : operands) {
    if (x.type.rank > shape.size()) shape.insert(shape.begin(), x.type.rank - shape.size(), w.word(1));
    for (auto extent = shape.end() - x.type.rank; const Word own : x.shape()) {
      *extent = broadcast(w, *extent, own);
      ++extent;
    }
  }
  return shape;
}

bool is_same(const Item& a, const Item& b) {
  return a.type == b.type && !a.pending && std::ranges::equal(a.words, b.words, {}, &Word::id, &Word::id);
}

bool has_ours(Items operands) {
  return std::ranges::any_of(operands, [](const Item& x) { return x.type.is_ours; });
}

// Lays an expression out for a Map.
class Listing {
 public:
  explicit Listing(const Item& root) {
    gather(root);
    add_nodes(root);
    recipe_.dtype = root.dtype();
  }

  void require_c_order(Writer& w) const {
    for (const Item& x : arrays_) loops::require_c_order(w, x);
  }

  void call(Writer& w, const Item& target, const std::optional<Ufunc>& ufunc, bool is_old) {
    const std::size_t rank = target.type.rank;
    std::vector<Word> arguments(target.shape().begin(), target.shape().end());
    arguments.push_back(target.word());
    std::ranges::copy(target.strides(), std::back_inserter(arguments));
    for (const Item& x : arrays_) {
      arguments.push_back(x.word());
      arguments.insert(arguments.end(), rank - x.type.rank, w.word(0));
      for (std::size_t axis = 0; axis < x.type.rank; ++axis) {
        const Word extent = x.shape()[axis];
        const bool is_whole = extent.known() != 1 && w.hopes(Hope::no_broadcast);
        arguments.push_back(
            is_whole ? x.strides()[axis]
                     : choose(equal(extent, target.shape()[axis + rank - x.type.rank]), x.strides()[axis], 0));
      }
    }
    for (const Item& x : scalars_) arguments.insert(arguments.end(), {x.words.front(), x.words.back()});
    w.call<Map>(arguments, "a copy overlaps itself", std::move(recipe_), ufunc, rank, is_old);
  }

 private:
  static std::size_t find(const std::vector<Item>& list, const Item& x) {
    return std::ranges::find_if(list, [&](const Item& one) { return is_same(one, x); }) - list.begin();
  }

  void gather(const Item& x) {
    if (x.pending) {
      for (const Item& operand : x.pending->operands) gather(operand);
    } else if (std::vector<Item>& list = x.is_array() ? arrays_ : scalars_; find(list, x) == list.size()) {
      list.push_back(x);
      (x.is_array() ? recipe_.arrays : recipe_.scalars).push_back(x.dtype());
    }
  }

  std::size_t add_nodes(const Item& x) {
    if (!x.pending) return x.is_array() ? find(arrays_, x) : arrays_.size() + find(scalars_, x);
    std::vector<std::size_t> inputs;
    for (const Item& operand : x.pending->operands) inputs.push_back(add_nodes(operand));
    recipe_.nodes.push_back({x.pending->formula, x.dtype(), std::move(inputs)});
    return arrays_.size() + scalars_.size() + recipe_.nodes.size() - 1;
  }

  std::vector<Item> arrays_;
  std::vector<Item> scalars_;
  Recipe recipe_{};
};

}  // namespace

Word size_of(Writer& w, std::span<const Word> shape) {
  Word size = w.word(1);
  for (const Word extent : shape) size = w.checked(Code::checked_mul, size, extent, w.exit(Cause::size, large));
  return size;
}

// The shape and the rank lie just before the elements, for `shape_of_made`.
Item allocate(Writer& w, DType dtype, std::span<const Word> shape, bool is_ours) {
  if (shape.empty() || shape.size() > most_axes) refuse("an array of {} axes", shape.size());
  const Word size = size_of(w, shape);
  for (const Word extent : shape) w.guard(below(extent, most_elements + 1), large, Cause::size);
  if (shape.size() > 1) w.guard(size <= most_elements, large, Cause::size);
  const Word start = w.get(word_at(offsetof(Frame, arena)));
  const Word address = start + (shape.size() < 8 ? 64 : 128);
  const Word end = address + ((size * itemsize(dtype) + 63) & -64);
  w.guard(end <= w.get(word_at(offsetof(Frame, arena_end))), "a turn makes many arrays", Cause::size);
  w.put(word_at(offsetof(Frame, arena)), end);
  if (w.mark.writer == nullptr) w.mark = start;
  w.owed += 256;

  const auto rank = static_cast<std::uint8_t>(shape.size());
  Item x{{.sort = Sort::array,
          .dtype = dtype,
          .rank = rank,
          .is_writable = true,
          .is_dense = true,
          .is_ours = is_ours},
         {address, address + 1, w.word(0)}};
  x.words.insert(x.words.end(), shape.begin(), shape.end());
  x.words.resize(words_of(x.type));
  w.store(address - 8, DType::int64, w.word(rank), false);
  Word stride = w.word(itemsize(dtype));
  for (int axis = rank; axis-- > 0; stride = stride * shape[axis]) {
    w.store(address - 8 * (rank + 1 - axis), DType::int64, shape[axis], false);
    x.words[ArrayWords::shape + rank + axis] = stride;
  }
  return x;
}

Item array_from(Writer& w, const Item& listed, std::optional<DType> dtype) {
  const auto is_listed = [](const Item& x) { return x.is(Sort::list) || x.is(Sort::tuple); };
  std::vector<Word> shape;
  std::vector<Item> items{listed};
  while (!items.empty() && is_listed(items[0])) {
    const std::size_t length = items_of(items[0].type).size();
    shape.push_back(w.word(static_cast<std::int64_t>(length)));
    for (const Item& row : std::exchange(items, {})) {
      if (!is_listed(row) || items_of(row.type).size() != length) refuse("lists of several lengths");
      std::ranges::copy(row.items(), std::back_inserter(items));
    }
  }
  DType common = items.empty() ? DType::float64 : DType::boolean;
  for (const Item& x : items) {
    if (!x.is(Sort::number)) refuse("an array of a list with {} in it", describe(x));
    common = promote_types(common, x.dtype());
  }
  Item result = allocate(w, dtype.value_or(common), shape, false);
  for (int i = 0; const Item& x : items)
    store_number(w, result.word() + itemsize(result.dtype()) * i++, fit(w, x, result.dtype()), false);
  return result;
}

Item deferred(Writer& w, const Formula& formula, DType dtype, std::vector<Item> operands) {
  std::size_t leaves = 0;
  for (const Item& x : operands) leaves += leaves_of(x);
  while (leaves > Recipe::most_operands) {
    Item& longest = *std::ranges::max_element(operands, {}, leaves_of);
    leaves -= leaves_of(longest) - 1;
    longest = computed(w, longest);
  }
  std::vector<Word> shape = common_shape(w, operands);
  const Type type{.sort = Sort::pending,
                  .dtype = dtype,
                  .rank = static_cast<std::uint8_t>(shape.size()),
                  .is_ours = has_ours(operands)};
  return {type, std::move(shape), std::make_shared<Pending>(Pending{formula, std::move(operands), leaves})};
}

void require_c_order(Writer& w, const Item& x) {
  if (x.pending) return Listing(x).require_c_order(w);
  Word inner = w.word(0);
  for (std::size_t axis = x.type.rank; axis-- > 0 && x.type.rank > 1;) {
    const Word step = choose(x.shape()[axis] > 1, magnitude(x.strides()[axis]), 0);
    w.guard(equal(step, 0) | (step >= inner), "an operand is not in C order");
    inner = greater(inner, step);
  }
}

Item packed(Writer& w, const Item& x) {
  Item result = allocate(w, x.dtype(), x.shape(), x.type.is_ours);
  Listing(x).call(w, result, {}, false);
  return result;
}

Item computed(Writer& w, const Item& x) {
  if (!x.pending) return x;
  require_c_order(w, x);
  return packed(w, x);
}

Item computed_by(Writer& w, const Ufunc& ufunc, std::vector<Item> operands) {
  for (Item& x : operands) x = computed(w, x);
  const Item call = deferred(w, {}, ufunc.dtypes.back(), std::move(operands));
  require_c_order(w, call);
  Item result = allocate(w, call.dtype(), call.shape(), call.type.is_ours);
  Listing(call).call(w, result, ufunc, false);
  return result;
}

void assign(Writer& w, const Item& target, const Item& value) {
  if (!value.is_numeric()) refuse("a store of {}", describe(value));
  if (value.type.rank > target.type.rank) refuse("a store of an array with more axes");
  if (!target.type.is_writable) refuse("a store into an array that is read-only or overlaps itself");
  if (is_same(target, value)) return;
  const Item source = value.is_array() ? cast(w, value, target.dtype()) : fit(w, value, target.dtype());
  for (auto extent = target.shape().end() - source.type.rank; const Word own : source.shape()) {
    w.guard(equal(broadcast(w, *extent, own), *extent), mismatch);
    ++extent;
  }
  w.guard(size_of(w, target.shape()) <= most_elements, large, Cause::size);
  Listing(source).call(w, target, {}, true);
}

}  // namespace fusible::detail::loops
