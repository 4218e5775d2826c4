// Reads einsum's subscripts, and chooses the order of its products.

#include "fusible/matmul.h"
#include "ops/linalg/contraction.h"
#include "ops/linalg/matrices.h"
#include "runtime/cell.h"

namespace fusible {

using namespace detail;

namespace {

constexpr std::size_t most_operands = 64;
constexpr double assumed_extent = 1000;  // of a symbol, for choosing an order

// A letter is its own label. The axes of an ellipsis count down from `last_unnamed`, so they line up at the right.
constexpr std::int64_t last_unnamed = max_rank - 1;

using Extents = std::array<std::int64_t, label_count>;

// One list of subscripts, as it is written.
struct Subscripts {
  Dims letters = {};
  std::optional<std::size_t> ellipsis = {};  // how many letters come before it

  Dims labels(std::size_t unnamed) const {
    Dims all;
    for (std::size_t i = 0; i <= letters.size(); ++i) {
      for (auto left = static_cast<std::int64_t>(unnamed); i == ellipsis && left > 0; --left)
        all.push_back(last_unnamed + 1 - left);
      if (i < letters.size()) all.push_back(letters[i]);
    }
    return all;
  }
};

struct Equation {
  std::vector<Subscripts> inputs;
  std::optional<Subscripts> output;
};

Equation parse(std::string_view text) {
  Equation equation{{Subscripts()}, {}};
  for (std::string_view rest = text; !rest.empty(); rest.remove_prefix(1)) {
    Subscripts& list = equation.output ? *equation.output : equation.inputs.back();
    const char c = rest.front();
    if ((c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z')) {
      list.letters.push_back(c);
    } else if (rest.starts_with("...") && !list.ellipsis) {
      list.ellipsis = list.letters.size();
      rest.remove_prefix(2);
    } else if (c == ',' && !equation.output) {
      equation.inputs.emplace_back();
    } else if (rest.starts_with("->") && !equation.output) {
      equation.output.emplace();
      rest.remove_prefix(1);
    } else if (c != ' ') {
      fail<ValueError>("einsum: cannot read the subscripts '{}' from '{}' on", text, rest);
    }
  }
  return equation;
}

// With no arrow, the result has the ellipsis and then each letter that is written once, in ASCII order.
Dims output_labels(const Equation& equation, std::size_t unnamed) {
  std::array<int, label_count> uses{};
  for (const Subscripts& input : equation.inputs) {
    for (const std::int64_t letter : input.letters) uses[letter] += 1;
  }
  Subscripts output = equation.output.value_or(Subscripts{.ellipsis = 0});
  for (std::int64_t letter = 0; !equation.output && letter < std::ssize(uses); ++letter) {
    if (uses[letter] == 1) output.letters.push_back(letter);
  }
  for (const std::int64_t letter : output.letters) {
    if (std::exchange(uses[letter], 0) == 0)
      fail<ValueError>("einsum: the result's subscript '{}' is repeated, or is on no operand",
                       static_cast<char>(letter));
  }
  if (unnamed > 0 && !output.ellipsis)
    fail<ValueError>("einsum: the operands have axes under '...', so the result needs one");
  if (const std::size_t rank = output.letters.size() + unnamed; rank > max_rank)
    fail<ValueError>("einsum: the result would have {} axes, and the limit is {}", rank, max_rank);
  return output.labels(unnamed);
}

// A repeated label takes a diagonal.
Term with_distinct_labels(const Term& term) {
  const Shape& shape = term.array.shape();
  for (std::int64_t second = 1; second < std::ssize(shape); ++second) {
    const std::int64_t label = term.labels[second];
    const std::int64_t first = std::ranges::find(term.labels, label) - term.labels.begin();
    if (first == second) continue;
    if (!pair_up(shape[first], shape[second])) {
      fail<ValueError>("einsum: subscript '{}' is repeated on axes of shape {} that differ",
                       static_cast<char>(label), describe(shape));
    }
    Dims labels;
    for (std::int64_t axis = 0; axis < std::ssize(shape); ++axis) {
      if (axis != first && axis != second) labels.push_back(term.labels[axis]);
    }
    labels.push_back(label);
    return with_distinct_labels({diagonal(term.array, 0, first, second), labels});
  }
  return term;
}

Extents common_extents(const std::vector<Term>& terms) {
  Extents extents;
  extents.fill(1);
  for (const auto& [array, labels] : terms) {
    for (std::size_t axis = 0; axis < labels.size(); ++axis) {
      std::int64_t& known = extents[labels[axis]];
      const std::int64_t extent = array.shape()[axis];
      if (known != 1 && extent != 1 && !may_equal(known, extent)) {
        fail<ValueError>("einsum: extents {} and {} of '{}' could not be broadcast together", known, extent,
                         labels[axis] <= last_unnamed ? "..." : std::string(1, static_cast<char>(labels[axis])));
      }
      if (extent != 1 && (known == 1 || extent >= 0)) known = extent;
    }
  }
  return extents;
}

// An axis that is broadcast is as good as absent.
Term without_broadcast_axes(const Term& term, const Extents& extents) {
  std::vector<Index> index;
  Dims labels;
  for (std::size_t axis = 0; axis < term.labels.size(); ++axis) {
    const bool is_broadcast = term.array.shape()[axis] == 1 && extents[term.labels[axis]] != 1;
    index.push_back(is_broadcast ? Index(0) : Index(Slice{}));
    if (!is_broadcast) labels.push_back(term.labels[axis]);
  }
  index.emplace_back(ellipsis);
  return labels.size() == term.labels.size() ? term : Term{term.array[index], labels};
}

double size_of(const Labels& labels, const Extents& extents) {
  double size = 1;
  for (std::size_t label = 0; label < label_count; ++label) {
    if (labels[label]) size *= extents[label] < 0 ? assumed_extent : static_cast<double>(extents[label]);
  }
  return size;
}

// Replaces two terms by their product: of those that share a label, the two that free the most memory.
void contract_best_pair(std::vector<Term>& terms, const Dims& output, const Extents& extents) {
  auto sets = each_of(terms, [&](const Term& term) { return set_of(term.labels); });
  const auto needed_after = [&](std::size_t a, std::size_t b) {
    Labels needed = set_of(output);
    for (std::size_t other = 0; other < sets.size(); ++other)
      needed |= other == a || other == b ? Labels() : sets[other];
    return needed;
  };
  const auto cost = [&](std::size_t a, std::size_t b) {
    const Labels both = sets[a] | sets[b];
    const double growth =
        size_of(both & needed_after(a, b), extents) - size_of(sets[a], extents) - size_of(sets[b], extents);
    return std::tuple((sets[a] & sets[b]).none(), growth, size_of(both, extents));
  };
  std::size_t first = 0;
  std::size_t second = 1;
  for (std::size_t b = 2; b < terms.size(); ++b) {
    for (std::size_t a = 0; a < b; ++a) {
      if (cost(a, b) < cost(first, second)) std::tie(first, second) = std::pair(a, b);
    }
  }
  // The term whose own axes come first in the result goes on the left, which may save a transpose.
  const auto* leading =
      std::ranges::find_if(output, [&](std::int64_t label) { return sets[first][label] != sets[second][label]; });
  if (leading != output.end() && sets[second][*leading]) std::swap(terms[first], terms[second]);
  terms[first] = contracted(terms[first], terms[second], needed_after(first, second));
  terms.erase(terms.begin() + static_cast<std::ptrdiff_t>(second));
}

}  // namespace

Array einsum(std::string_view subscripts, const std::vector<Array>& operands) {
  const Equation equation = parse(subscripts);
  if (operands.size() != equation.inputs.size())
    fail<ValueError>("einsum: '{}' needs {} operands, but has {}", subscripts, equation.inputs.size(),
                     operands.size());
  if (operands.size() > most_operands)
    fail<ValueError>("einsum: there are {} operands, and the limit is {}", operands.size(), most_operands);
  std::vector<Term> terms;
  std::size_t unnamed = 0;
  DType dtype = operands[0].dtype();
  for (const Array& x : operands) {
    const Subscripts& input = equation.inputs[terms.size()];
    if (input.ellipsis ? x.ndim() < input.letters.size() : x.ndim() != input.letters.size())
      fail<ValueError>("einsum: operand {} of '{}' cannot have shape {}", terms.size(), subscripts,
                       describe(x.shape()));
    terms.push_back(with_distinct_labels({x, input.labels(x.ndim() - input.letters.size())}));
    unnamed = std::max(unnamed, x.ndim() - input.letters.size());
    dtype = promote_types(dtype, x.dtype());
  }
  const Dims output = output_labels(equation, unnamed);
  if (terms.size() == 1 && terms[0].labels.size() == output.size()) return arranged(terms[0], output)[ellipsis];

  const Extents extents = common_extents(terms);
  for (Term& term : terms)
    term = without_broadcast_axes({in_dtype(term.array, summing_dtype(dtype)), term.labels}, extents);
  while (terms.size() > 1) contract_best_pair(terms, output, extents);
  const Term total = summed(terms[0], set_of(output));
  return total.labels == output ? in_dtype(total.array, dtype) : astype(arranged(total, output), dtype);
}

}  // namespace fusible
