#include "backend/cpu/scalar/places.h"

#include <cmath>
#include <numeric>
#include <ranges>

namespace fusible::detail::cpu::scalar {
namespace {

// An instruction reads at an even time, and writes at the next. A stretch leaves out its end.
using Stretch = std::pair<int, int>;

// Values that share a place.
struct Group {
  std::vector<Stretch> stretches;  // in order
  double weight = 0;

  double urgency() const {
    int length = 0;
    for (const auto& [from, to] : stretches) length += to - from;
    return weight / std::sqrt(length);
  }
};

bool overlap(const Group& a, const Group& b) {
  for (auto x = a.stretches.begin(), y = b.stretches.begin(); x != a.stretches.end() && y != b.stretches.end();) {
    if (x->first < y->second && y->first < x->second) return true;
    x->second <= y->first ? ++x : ++y;
  }
  return false;
}

// When a register is taken.
class Diary {
 public:
  bool is_taken(Stretch stretch) const {
    const auto next = starts_by_end_.upper_bound(stretch.first);
    return next != starts_by_end_.end() && next->second < stretch.second;
  }

  bool holds_across(int time) const {
    const auto next = starts_by_end_.upper_bound(time + 1);
    return next != starts_by_end_.end() && next->second <= time;
  }

  bool take(const Group& group) {
    if (std::ranges::any_of(group.stretches, [&](Stretch one) { return is_taken(one); })) return false;
    for (const auto& [from, to] : group.stretches) starts_by_end_.emplace(to, from);
    return true;
  }

 private:
  std::map<int, int> starts_by_end_;
};

class Allocator {
 public:
  Allocator(const Graph& graph, std::span<const std::int32_t> order)
      : graph_(graph), order_(order), groups_(graph.instrs.size()), leaders_(graph.instrs.size()) {
    std::iota(leaders_.begin(), leaders_.end(), 0);
  }

  Places run(std::array<int, 2> registers) {
    find_stretches();
    join_parameters();
    std::vector<std::pair<double, Id>> queue;
    for (Id id = 0; const Group& group : groups_) {
      if (!group.stretches.empty()) queue.emplace_back(-group.urgency(), id);
      ++id;
    }
    std::ranges::sort(queue);
    Places places{std::vector<Place>(groups_.size())};
    std::array diaries{std::vector<Diary>(registers[0]), std::vector<Diary>(registers[1])};
    for (const auto& [urgency, id] : queue) {
      const Instr& instr = graph_.instrs[id];
      std::vector<Diary>& bank = diaries[instr.bank == Bank::word ? 0 : 1];
      const auto free = std::ranges::find_if(bank, [&](Diary& diary) { return diary.take(groups_[id]); });
      if (free != bank.end()) places.of[id].reg = static_cast<int>(free - bank.begin());
      if (free == bank.end() && !instr.is_fixed()) places.of[id].slot = places.slots++;
    }
    for (Id id = 0; Place & place : places.of) place = places.of[leader(id++)];
    for (const auto& [call, time] : calls_) {
      for (const int bank : {0, 1}) {
        for (int reg = 0; reg < registers[bank]; ++reg)
          places.kept[call][bank] |= diaries[bank][reg].holds_across(time) ? 1U << reg : 0;
      }
    }
    return places;
  }

 private:
  // A word that is a constant becomes part of an instruction.
  bool needs_place(Id id) const {
    return id != no_id && graph_.instrs[id].bank != Bank::none &&
           !(graph_.known(id) && graph_.instrs[id].bank == Bank::word);
  }

  Id leader(Id id) const {
    while (leaders_[id] != id) id = leaders_[id];
    return id;
  }

  // Each value is followed back from its uses to where it is made. Those that are fixed are made before all else.
  void find_stretches() {
    const std::size_t count = graph_.blocks.size();
    std::vector<Stretch> times(count);
    std::vector<std::vector<std::int32_t>> sources(count);
    std::vector<std::pair<std::int32_t, int>> births(groups_.size());
    std::vector<std::tuple<Id, int, std::int32_t>> uses;
    int time = 0;
    for (const std::int32_t number : order_) {
      const Block& block = graph_.blocks[number];
      const double weight = std::pow(8, block.depth);
      const auto use = [&](Id id) {
        if (!needs_place(id)) return;
        uses.emplace_back(id, time + 1, number);
        groups_[id].weight += graph_.instrs[id].is_fixed() ? weight / 2 : weight;
      };
      const auto make = [&](Id id, int when) {
        if (!needs_place(id)) return;
        births[id] = {number, when};
        uses.emplace_back(id, when + 1, number);
        groups_[id].weight += graph_.instrs[id].code == Code::parameter ? 4 * weight : weight;
      };
      times[number].first = time;
      for (const Id parameter : block.parameters) make(parameter, time);
      for (const Id id : block.instrs) {
        time += 2;
        std::ranges::for_each(graph_.instrs[id].args, use);
        make(id, time + 1);
        if (graph_.instrs[id].code == Code::call) calls_.emplace_back(id, time);
      }
      std::ranges::for_each(block.passed, use);
      times[number].second = time += 2;
      for (const std::int32_t next : block.next) {
        if (next >= 0) sources[next].push_back(number);
      }
    }
    std::ranges::sort(uses);
    std::vector<Id> last_to_enter(count, no_id);
    std::vector<std::pair<int, std::int32_t>> ends;
    for (const auto& [id, until, where] : uses) {
      for (ends.emplace_back(until, where); !ends.empty();) {
        const auto [end, block] = ends.back();
        ends.pop_back();
        const bool is_made_here = births[id].first == block;
        groups_[id].stretches.emplace_back(is_made_here ? births[id].second : times[block].first, end);
        if (is_made_here || std::exchange(last_to_enter[block], id) == id) continue;
        for (const std::int32_t source : sources[block]) ends.emplace_back(times[source].second, source);
      }
    }
    std::ranges::for_each(groups_, tidy);
  }

  static void tidy(Group& group) {
    std::vector<Stretch>& all = group.stretches;
    std::ranges::sort(all);
    std::size_t count = 0;
    for (const Stretch& one : all) {
      if (count > 0 && one.first <= all[count - 1].second) {
        all[count - 1].second = std::max(all[count - 1].second, one.second);
      } else {
        all[count++] = one;
      }
    }
    all.resize(count);
  }

  // A parameter shares its place with what is passed to it wherever it can, and first in the innermost loops.
  void join_parameters() {
    std::vector<std::int32_t> blocks(order_.begin(), order_.end());
    std::ranges::stable_sort(blocks, {}, [&](std::int32_t block) { return -graph_.blocks[block].depth; });
    for (const std::int32_t number : blocks) {
      const Block& block = graph_.blocks[number];
      for (std::size_t i = 0; i < block.passed.size(); ++i) {
        const Id a = leader(graph_.blocks[block.next[0]].parameters[i]);
        const Id b = leader(block.passed[i]);
        if (a == b || graph_.instrs[b].is_fixed() || overlap(groups_[a], groups_[b])) continue;
        const Group other = std::exchange(groups_[b], {});
        groups_[a].stretches.insert(groups_[a].stretches.end(), other.stretches.begin(), other.stretches.end());
        groups_[a].weight += other.weight;
        tidy(groups_[a]);
        leaders_[b] = a;
      }
    }
  }

  const Graph& graph_;
  std::span<const std::int32_t> order_;
  std::vector<Group> groups_;  // at the index of their leader
  std::vector<Id> leaders_;
  std::vector<std::pair<Id, int>> calls_;
};

}  // namespace

Places allocate(const Graph& graph, std::span<const std::int32_t> order, std::array<int, 2> registers) {
  return Allocator(graph, order).run(registers);
}

}  // namespace fusible::detail::cpu::scalar
