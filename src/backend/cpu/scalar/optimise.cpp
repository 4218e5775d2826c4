#include <numeric>
#include <ranges>
#include <unordered_map>

#include "backend/cpu/scalar/code.h"

namespace fusible::detail::cpu::scalar {
namespace {

struct SameWork {
  static auto key(const Instr& x) {
    return std::tie(x.code, x.bank, x.format, x.test, x.is_negated, x.args, x.immediate);
  }
  bool operator()(const Instr& a, const Instr& b) const { return key(a) == key(b); }
  std::size_t operator()(const Instr& x) const {
    std::uint64_t hash = x.immediate * 64 + static_cast<std::uint64_t>(x.code);
    for (const Id arg : x.args) hash = (std::rotl(hash, 19) ^ static_cast<std::uint32_t>(arg)) * 0x9e3779b97f4a7c15;
    return hash;
  }
};

class Optimiser {
 public:
  explicit Optimiser(Graph& graph) : graph_(graph), blocks_(graph.blocks), sources_(blocks_.size()) {}

  std::vector<std::int32_t> run() {
    order_blocks();
    find_dominators();
    drop_parameters_with_one_source();
    drop_parameters_with_one_root();
    drop_parameters_with_one_source();
    for (const std::int32_t block : order_) simplify(block);
    drop_unused();
    fuse_addresses();
    drop_unused();
    return std::move(order_);
  }

 private:
  Id same(Id id) const {
    while (id != no_id && std::cmp_less(id, same_.size()) && same_[id] != no_id) id = same_[id];
    return id;
  }

  // In reverse postorder, with the first way of a branch before the second.
  void order_blocks() {
    std::vector<int> ways_left(blocks_.size(), 2);
    std::vector<bool> is_seen(blocks_.size());
    for (std::vector<std::int32_t> path{0}; !path.empty();) {
      const std::int32_t block = path.back();
      if (ways_left[block] == 0) {
        order_.push_back(block);
        path.pop_back();
      } else if (const std::int32_t next = blocks_[block].next[--ways_left[block]]; next >= 0) {
        sources_[next].push_back(block);
        if (!is_seen[next]) path.push_back(next);
        is_seen[next] = true;
      }
    }
    std::ranges::reverse(order_);
    rank_.resize(blocks_.size());
    for (int i = 0; const std::int32_t block : order_) rank_[block] = i++;
    same_.assign(graph_.instrs.size(), no_id);
  }

  std::int32_t common_dominator(std::int32_t a, std::int32_t b) const {
    while (a != b) rank_[a] > rank_[b] ? a = dominator_[a] : b = dominator_[b];
    return a;
  }

  void find_dominators() {
    dominator_.assign(blocks_.size(), -1);
    dominator_[0] = 0;
    for (bool has_changed = true; std::exchange(has_changed, false);) {
      for (const std::int32_t block : order_ | std::views::drop(1)) {
        std::int32_t common = -1;
        for (const std::int32_t source : sources_[block]) {
          if (dominator_[source] >= 0) common = common < 0 ? source : common_dominator(common, source);
        }
        has_changed |= std::exchange(dominator_[block], common) != common;
      }
    }
  }

  // Calls `visit(parameter, value)` for each value that is passed, until no call says that it changed something.
  template <class Visit>
  void settle_parameters(Visit visit) {
    for (bool has_changed = true; std::exchange(has_changed, false);) {
      for (const std::int32_t block : order_) {
        for (std::size_t i = 0; const Id parameter : blocks_[block].parameters) {
          const auto passed = [&, i](std::int32_t source) { return same(blocks_[source].passed[i]); };
          if (same_[parameter] == no_id)
            has_changed |= visit(parameter, sources_[block] | std::views::transform(passed));
          ++i;
        }
      }
    }
  }

  void drop_parameters_with_one_source() {
    settle_parameters([&](Id parameter, auto values) {
      Id only = no_id;
      for (const Id value : values) {
        if (value == parameter || value == only) continue;
        if (std::exchange(only, value) != no_id) return false;
      }
      return (same_[parameter] = only) != no_id;
    });
  }

  // This also finds a value that only goes round among several versions of a loop.
  void drop_parameters_with_one_root() {
    constexpr Id several = -2;
    std::vector<Id> roots(same_.size(), no_id);
    settle_parameters([&](Id parameter, auto values) {
      const Id before = roots[parameter];
      for (const Id value : values) {
        const Id root = graph_.instrs[value].code == Code::parameter ? roots[value] : value;
        if (root == no_id || root == roots[parameter]) continue;
        roots[parameter] = roots[parameter] == no_id ? root : several;
      }
      return roots[parameter] != before;
    });
    for (std::size_t id = 0; id < roots.size(); ++id) {
      if (roots[id] >= 0 && graph_.instrs[roots[id]].is_fixed()) same_[id] = roots[id];
    }
  }

  // A sum with a small constant overflows so rarely that it may be checked early, and fail for nothing.
  bool can_move(const Instr& instr) const {
    if (instr.code != Code::checked_add && instr.code != Code::checked_sub)
      return instr.is_pure() && instr.code != Code::compare &&
             (instr.code != Code::div || instr.bank != Bank::word);
    return std::in_range<std::int16_t>(graph_.known(instr.args[1]).value_or(INT64_MAX));
  }

  std::int32_t home_of(Id id) const { return id != no_id && std::cmp_less(id, homes_.size()) ? homes_[id] : 0; }

  // The last of the shallowest blocks in which the arguments are there.
  std::int32_t best_block(const Instr& instr, std::int32_t block) const {
    int first = 0;
    for (const Id arg : instr.args) first = std::max(first, rank_[home_of(arg)]);
    std::int32_t best = block;
    while (rank_[block] > first) {
      block = dominator_[block];
      if (blocks_[block].depth < blocks_[best].depth) best = block;
    }
    return best;
  }

  Id earlier_copy(const Instr& instr, std::int32_t block) const {
    for (auto [entry, end] = done_.equal_range(instr); entry != end; ++entry) {
      if (common_dominator(homes_[entry->second], block) == homes_[entry->second]) return entry->second;
    }
    return no_id;
  }

  void simplify(std::int32_t number) {
    Block& block = blocks_[number];
    homes_.resize(same_.size());
    for (const Id parameter : block.parameters) homes_[parameter] = number;
    Instr last_store{Code::store};
    for (const Id id : std::exchange(block.instrs, {})) {
      Instr instr = graph_.instrs[id];
      for (Id& arg : instr.args) arg = same(arg);
      same_[id] = graph_.fold(instr);
      if (same_[id] != no_id) continue;
      const bool is_last_stored = instr.args[0] == last_store.args[0] && instr.format == last_store.format;
      if (is_last_stored && instr.code == Code::save) continue;
      if (is_last_stored && instr.code == Code::load) same_[id] = last_store.args[1];
      const bool can_repeat = instr.is_pure() || instr.is_checked() || instr.code == Code::guard;
      if (can_repeat) same_[id] = earlier_copy(instr, number);
      if (same_[id] != no_id) continue;
      if (can_repeat) done_.emplace(instr, id);
      if (instr.code == Code::store || instr.code == Code::call) last_store = instr;
      graph_.instrs[id] = instr;
      homes_[id] = can_move(instr) ? best_block(instr, number) : number;
      std::vector<Id>& list = blocks_[homes_[id]].instrs;
      list.insert(list.end() - (homes_[id] == number ? 0 : 1), id);
    }
    for (Id& value : block.passed) value = same(value);
  }

  void count_uses() {
    uses_.assign(graph_.instrs.size(), 0);
    std::vector<std::pair<std::int32_t, std::size_t>> places(uses_.size());
    std::vector<Id> found;
    const auto use = [&](Id id) {
      if (id != no_id && uses_[id]++ == 0) found.push_back(id);
    };
    for (const std::int32_t block : order_) {
      for (std::size_t i = 0; const Id parameter : blocks_[block].parameters) places[parameter] = {block, i++};
      for (const Id id : blocks_[block].instrs) {
        const Instr& instr = graph_.instrs[id];
        if (!instr.is_pure() && instr.code != Code::load && instr.code != Code::get) use(id);
      }
    }
    while (!found.empty()) {
      const Id id = found.back();
      found.pop_back();
      std::ranges::for_each(graph_.instrs[id].args, use);
      if (graph_.instrs[id].code != Code::parameter) continue;
      for (const std::int32_t source : sources_[places[id].first]) use(blocks_[source].passed[places[id].second]);
    }
  }

  void drop_unused() {
    count_uses();
    const auto is_unused = [&](Id id) { return uses_[id] == 0; };
    for (const std::int32_t number : order_) {
      Block& block = blocks_[number];
      std::erase_if(block.instrs, is_unused);
      for (std::size_t i = 0; const Id value : std::exchange(block.passed, {})) {
        if (!is_unused(blocks_[block.next[0]].parameters[i++])) block.passed.push_back(value);
      }
    }
    for (const std::int32_t number : order_) std::erase_if(blocks_[number].parameters, is_unused);
  }

  void fuse_addresses() {
    for (const std::int32_t block : order_) {
      for (const Id id : blocks_[block].instrs) {
        Instr& load = graph_.instrs[id];
        if (load.code != Code::load) continue;
        const Id address = load.args[0];
        const Instr& sum = graph_.instrs[address];
        if (sum.code != Code::add || uses_[address] > 1 || home_of(address) != block) continue;
        load.args = sum.args;
        const Instr& scaled = graph_.instrs[sum.args[1]];
        if (scaled.code != Code::shl || home_of(sum.args[1]) != block) continue;
        if (const std::int64_t shift = graph_.known(scaled.args[1]).value_or(-1); shift >= 0 && shift <= 3) {
          load.args[1] = scaled.args[0];
          load.immediate = shift;
        }
      }
    }
  }

  Graph& graph_;
  std::vector<Block>& blocks_;
  std::vector<std::vector<std::int32_t>> sources_;
  std::vector<std::int32_t> order_;
  std::vector<int> rank_;  // each block's place in that order
  std::vector<std::int32_t> dominator_;
  std::vector<Id> same_;  // what replaces each value
  std::vector<std::int32_t> homes_;
  std::vector<int> uses_;
  std::unordered_multimap<Instr, Id, SameWork, SameWork> done_;
};

}  // namespace

std::vector<std::int32_t> optimise(Graph& graph) { return Optimiser(graph).run(); }

}  // namespace fusible::detail::cpu::scalar
