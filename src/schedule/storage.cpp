#include "schedule/storage.h"

#include <unordered_map>

namespace fusible::detail {
namespace {

// What a fused value may cost, in additions, before computing it again is worse than storing it.
constexpr std::int64_t limit_under_broadcast = 2;
constexpr std::int64_t limit_for_one_element = 200;  // back ends hoist it out of their loops
constexpr std::int64_t limit_in_cache = 6;           // the store would stay in a block of rows
constexpr std::array<std::int64_t, 3> limit_by_arrays_read{64, 24, 4};
// A stencil of a stencil reads its neighbours from the cache, where a large value would go to memory and back.
constexpr std::int64_t limit_for_large_stencil = 24;
constexpr std::int64_t most_stencil_reads = 12;  // with 16 the loads cost as much as they save
constexpr std::int64_t smallest_uncached_bytes = 12 << 20;
constexpr std::int64_t longest_cached_row = 1 << 15;
constexpr std::int64_t deepest_concats = 3;  // each one inside another multiplies the pieces of a pass

std::uint64_t mix(std::uint64_t hash, std::int64_t value) {
  return (std::rotl(hash, 23) ^ static_cast<std::uint64_t>(value)) * 0x9e3779b97f4a7c15;
}

std::uint64_t mix(std::uint64_t hash, const Dims& dims) {
  for (const std::int64_t value : dims) hash = mix(hash, value + 1);
  return mix(hash, 0);
}

bool reduces_short_rows(const Graph::Entry& entry) {
  if (entry.formula.kind != NodeKind::reduce || count(entry.shape) == 1) return false;
  return entry.formula.reduces(entry.domain().size() - 1) &&
         count(entry.domain()) / count(entry.shape) <= longest_cached_row;
}

// Concats along one axis that read each other directly add their pieces, and do not multiply them.
bool adds_large_pieces(const Graph::Entry& concat, const Graph::Entry& input) {
  return input.formula == concat.formula && count(input.shape) >= smallest_large_piece;
}

// How a fused value is used: by which passes, through which index maps.
struct Uses {
  std::int64_t count = 0;     // how many times it would be computed, counting only its own readers
  std::uint64_t context = 0;  // a hash of the earliest pass and its map
  std::int32_t level = 0;
  bool broadcast = false;
  bool carried = false;  // through a map that does not walk its axes
  bool by_short_rows = false;
  bool shifted = true;  // whether every use is a window on it
};

// What computing a fused value takes, back to the values that are in memory.
struct Expense {
  std::int64_t cost = 0;
  std::int64_t arrays_read = 0;  // not counting broadcast ones
  std::int64_t source_size = 0;  // the most elements in any of them
  std::int64_t concats = 0;      // how many lie one inside another
  bool flat = true;              // whether every input is read in order, so that any index map composes
  bool unit_steps = true;        // whether every array is read along its rows
  bool replays = false;          // whether leaving it pending would repeat work, or keep a dead array alive
};

class Chooser {
 public:
  Chooser(const Graph& graph, std::span<const std::int32_t> forced)
      : graph_(graph), storage_(graph.entries.size()) {
    for (const std::int32_t index : forced) storage_[index].stored = true;
  }

  // Storing a value moves its readers to later passes, which can make other values shared, so this repeats.
  std::vector<Storage> run() {
    store_what_must_be();
    do {
      assign_levels();
    } while (store_what_pays(find_uses()));
    return std::move(storage_);
  }

 private:
  bool in_memory(std::int32_t index) const { return storage_[index].stored || graph_.entries[index].is_data(); }

  void store_what_must_be() {
    for (std::int32_t index = graph_.size(); index-- > 0;) {
      const Graph::Entry& entry = graph_.entries[index];
      Storage& storage = storage_[index];
      storage.live |= entry.traits.wanted;
      if (!storage.live || entry.is_data()) continue;
      const bool fusible = entry.formula.is_generated() || (graph_.fusion && entry.formula.is_fusible());
      storage.stored |= entry.traits.wanted || !fusible;
      for (std::size_t i = 0; i < entry.inputs.size(); ++i) {
        const std::int32_t source = entry.inputs[i].entry;
        storage_[source].live = true;
        if (entry.formula.needs_stored(i) && !in_memory(source)) storage_[source].stored = true;
      }
    }
  }

  // A value can be used at its own level only element for element. Any other use must wait for the next.
  void assign_levels() {
    std::vector<std::int32_t> for_any_use(storage_.size());
    std::vector<std::int32_t> for_same_element(storage_.size());
    for (std::int32_t index = 0; index < graph_.size(); ++index) {
      const Graph::Entry& entry = graph_.entries[index];
      std::int32_t level = 0;
      for (const Graph::Input& input : entry.inputs) {
        level = std::max(level, (input.identity ? for_same_element : for_any_use)[input.entry]);
        for_any_use[index] = std::max(for_any_use[index], for_any_use[input.entry]);
      }
      storage_[index].level = level;
      if (storage_[index].stored) for_any_use[index] = level + 1;
      for_same_element[index] =
          storage_[index].stored && entry.formula.kind >= NodeKind::concat ? level + 1 : level;
    }
  }

  std::vector<Uses> find_uses() const {
    std::vector<Uses> uses(storage_.size());
    for (std::int32_t index = graph_.size(); index-- > 0;) {
      if (!storage_[index].live) continue;
      const Graph::Entry& entry = graph_.entries[index];
      const bool is_root = storage_[index].stored;
      const std::int32_t level = is_root ? storage_[index].level : uses[index].level;
      const std::int32_t pass = entry.formula.is_update() ? ~index : level;  // an update shares its pass with none
      const std::uint64_t own = is_root ? mix(mix(1, pass), entry.domain()) : uses[index].context;
      for (const auto& [source, layout, identity] : entry.inputs) {
        if (!graph_.entries[source].formula.is_fusible()) continue;
        Uses& use = uses[source];
        const std::uint64_t context = identity ? own : mix(mix(own, layout.strides), layout.offset);
        if (use.count == 0 || context != use.context) use.count += 1;
        if (use.count == 1 || level < use.level) std::tie(use.context, use.level) = std::pair(context, level);
        use.broadcast |= is_broadcast(layout);
        use.carried |= !identity && !walks_axes(layout, graph_.entries[source].shape);
        use.shifted &= !identity && layout.strides == dense(graph_.entries[source].shape).strides;
        use.by_short_rows |= reduces_short_rows(entry);
      }
    }
    return uses;
  }

  Expense expense_of(const Graph::Entry& entry, const std::vector<Expense>& known) const {
    constexpr std::int64_t ceiling = 1 << 20;  // shared inputs are counted twice, which can grow exponentially
    const bool is_concat = entry.formula.kind == NodeKind::concat;
    Expense total{.cost = cost(entry.formula), .flat = !is_concat, .replays = entry.traits.fused_before};
    for (const auto& [source, layout, identity] : entry.inputs) {
      const Graph::Entry& input = graph_.entries[source];
      Expense part = known[source];
      if (!input.formula.is_fusible() || in_memory(source)) {
        part = {.arrays_read = in_memory(source) ? 1 : 0,
                .source_size = count(input.shape),
                .replays = input.traits.reusable && input.bytes() == entry.bytes()};
      }
      total.source_size = std::max(total.source_size, part.source_size);
      total.concats =
          std::max(total.concats, part.concats + (is_concat && !adds_large_pieces(entry, input) ? 1 : 0));
      if (is_concat) total.concats = std::max<std::int64_t>(total.concats, 1);
      total.replays |= part.replays;
      total.unit_steps &=
          part.unit_steps && (layout.strides.empty() || layout.strides.back() == 0 || layout.strides.back() == 1);
      if (is_concat) {  // each element comes from one input alone
        total.cost = std::max(total.cost, part.cost + cost(entry.formula));
        total.arrays_read = std::max(total.arrays_read, part.arrays_read);
        continue;
      }
      total.cost = std::min(total.cost + part.cost, ceiling);
      if (!is_broadcast(layout)) total.arrays_read = std::min(total.arrays_read + part.arrays_read, ceiling);
      const bool is_uniform = std::ranges::all_of(layout.strides, [](std::int64_t stride) { return stride == 0; });
      total.flat &= is_uniform || (part.flat && is_contiguous(layout));
    }
    return total;
  }

  static bool should_store(const Graph::Entry& entry, const Uses& use, const Expense& expense) {
    if (use.carried && !expense.flat) return true;
    const bool is_concat = entry.formula.kind == NodeKind::concat;
    if (expense.concats > deepest_concats || (expense.concats > 0 && use.count > 1 && !is_concat)) return true;
    // Loop state must be stored, or each iteration would replay a longer chain. A cheap broadcast never is.
    const bool is_cheap_expansion = expense.concats == 0 && count(entry.shape) > 2 * expense.source_size &&
                                    expense.cost <= limit_by_arrays_read[1];
    if (entry.traits.escapes && expense.replays && !is_cheap_expansion) return true;
    if (count(entry.shape) == 1) return (use.broadcast || use.count > 1) && expense.cost > limit_for_one_element;
    if (use.broadcast && expense.cost > limit_under_broadcast) return true;
    std::int64_t limit = limit_by_arrays_read[std::min<std::int64_t>(expense.arrays_read, 2)];
    if (use.shifted && expense.unit_steps && entry.bytes() >= smallest_uncached_bytes &&
        expense.arrays_read * use.count <= most_stencil_reads)
      limit = std::max(limit, limit_for_large_stencil);
    return expense.cost * (use.count - 1) > (use.by_short_rows ? std::min(limit, limit_in_cache) : limit);
  }

  bool store_what_pays(const std::vector<Uses>& uses) {
    bool changed = false;
    std::vector<Expense> expenses(storage_.size());
    for (std::int32_t index = 0; index < graph_.size(); ++index) {
      const Graph::Entry& entry = graph_.entries[index];
      if (!storage_[index].live || storage_[index].stored || !entry.formula.is_fusible()) continue;
      expenses[index] = expense_of(entry, expenses);
      storage_[index].stored = should_store(entry, uses[index], expenses[index]);
      changed |= storage_[index].stored;
    }
    return changed;
  }

  const Graph& graph_;
  std::vector<Storage> storage_;
};

// A node that stays pending keeps its inputs, so they must outlast the plan.
void find_survivors(const Graph& original, std::vector<Storage>& storage) {
  std::vector<bool> needed(storage.size());
  for (std::int32_t index = original.size(); index-- > 0;) {
    const Graph::Entry& entry = original.entries[index];
    const bool survives = needed[index] || entry.traits.escapes || entry.traits.wanted;
    storage[index].persists = storage[index].stored && survives;
    storage[index].expendable = (storage[index].stored || entry.traits.reusable) && !survives;
    if (!survives || storage[index].stored) continue;
    for (const Graph::Input& input : entry.inputs) needed[input.entry] = true;
  }
}

}  // namespace

// Constants are never merged: whether two scalars are equal is not in the key.
void merge_duplicates(Graph& graph) {
  std::unordered_multimap<std::uint64_t, std::int32_t> seen;
  std::vector<std::int32_t> first(graph.entries.size());
  for (std::int32_t index = 0; index < graph.size(); ++index) {
    Graph::Entry& entry = graph.entries[index];
    first[index] = index;
    if (entry.inputs.empty()) continue;
    std::uint64_t hash = mix(1, std::bit_cast<std::int64_t>(entry.formula));
    for (Graph::Input& input : entry.inputs) {
      input.entry = first[input.entry];
      hash = mix(mix(hash, input.entry), input.layout.offset);
    }
    for (auto [match, end] = seen.equal_range(hash); match != end; ++match) {
      const Graph::Entry& other = graph.entries[match->second];
      if (other.formula == entry.formula && other.dtype == entry.dtype && other.shape == entry.shape &&
          other.inputs == entry.inputs) {
        first[index] = match->second;
      }
    }
    if (first[index] == index) seen.emplace(hash, index);
  }
}

std::vector<Storage> choose_storage(const Graph& graph, const Graph& original,
                                    std::span<const std::int32_t> forced) {
  std::vector<Storage> storage = Chooser(graph, forced).run();
  find_survivors(original, storage);
  return storage;
}

}  // namespace fusible::detail
