#include "backend/gpu/source/pieces.h"

#include <map>
#include <set>

#include "backend/gpu/source/effort.h"

namespace fusible::detail::gpu {
namespace {

// Temporaries may take this much memory, or else this many times that of the pass's largest array.
constexpr std::int64_t affordable_bytes = 1 << 30;
constexpr std::int64_t affordable_arrays = 4;

// Each piece gets these for itself.
bool is_at_hand(const Instr& instr) {
  return instr.prim == Prim::constant || instr.prim == Prim::parameter || instr.prim == Prim::load;
}

DType format_of(Type type) {
  using enum DType;
  return std::array{boolean, int32, uint32, int64, uint64, float32, float64}.at(static_cast<std::size_t>(type));
}

std::int64_t largest_array(const Pass& pass) {
  std::int64_t bytes = 0;
  for (std::size_t stream = 0; stream < pass.accesses.size(); ++stream) {
    if (pass.accesses[stream].place.kind == Place::Kind::position) continue;
    const Span span = span_of({pass.extents, pass.accesses[stream].strides});
    bytes = std::max(bytes, (span.last - span.first + 1) * itemsize(pass.body.streams[stream]));
  }
  return bytes;
}

class Splitter {
 public:
  Splitter(const Pass& pass, std::vector<std::int64_t>& temporaries)
      : whole_(pass), instrs_(pass.body.instrs), temporaries_(temporaries), last_use_(instrs_.size()) {
    for (std::size_t id = 0; id < instrs_.size(); ++id) {
      for (const ValueId arg : instrs_[id].args) {
        if (arg != no_value) last_use_[arg] = id;
      }
      if (instrs_[id].prim == Prim::second) seconds_[instrs_[id].args[0]] = id;
    }
    for (const Store& store : pass.body.stores) last_use_[store.value] = instrs_.size();
  }

  std::vector<Pass> run() {
    std::vector<Pass> pieces;
    for (std::size_t begin = 0; begin < instrs_.size();) {
      const std::size_t end = end_from(begin);
      pieces.push_back(piece(std::exchange(begin, end), end));
    }
    return pieces;
  }

 private:
  std::size_t end_from(std::size_t begin) const {
    std::vector<Cut> cuts;
    std::set<ValueId> read;
    std::multiset<std::size_t> kept;  // the last use of each value that is still needed
    std::size_t earliest = 0;         // a call and its second result stay together
    std::int64_t computing = 0;
    std::uint64_t signature = 0;
    for (std::size_t id = begin; id + 1 < instrs_.size(); ++id) {
      const Instr& instr = instrs_[id];
      if (is_at_hand(instr)) continue;
      for (const ValueId arg : instr.args) {
        if (arg == no_value) continue;
        if (is_at_hand(instrs_[arg]) ? instrs_[arg].prim == Prim::load : std::cmp_less(arg, begin))
          read.insert(arg);
      }
      kept.erase(id);
      kept.insert(last_use_[id]);
      if (const auto second = seconds_.find(static_cast<ValueId>(id)); second != seconds_.end())
        earliest = std::max(earliest, second->second);
      computing += effort(instr);
      signature = signed_with(signature, instr);
      const std::int64_t total = computing + (std::ssize(read) + std::ssize(kept)) * stream_effort(whole_);
      if (total > piece_effort && !cuts.empty()) return best_end(cuts);
      if (id >= earliest) cuts.push_back({id + 1, total, std::ssize(kept), signature});
    }
    return instrs_.size();
  }

  Pass piece(std::size_t begin, std::size_t end) {
    part_ = {whole_.extents, 0, false, {}, {}, whole_.parameters};
    part_.body.functions = whole_.body.functions;
    renamed_.clear();
    for (std::size_t id = begin; id < end; ++id) {
      if (!is_at_hand(instrs_[id])) value_of(static_cast<ValueId>(id));
    }
    if (end == instrs_.size()) {
      std::tie(part_.reduced, part_.laned) = std::pair(whole_.reduced, whole_.laned);
      for (const auto [stream, value] : whole_.body.stores)
        part_.body.stores.push_back({own_stream(stream), value_of(value)});
      return std::move(part_);
    }
    for (std::size_t id = begin; id < end; ++id) {
      if (!is_at_hand(instrs_[id]) && last_use_[id] >= end) keep(static_cast<ValueId>(id));
    }
    std::erase_if(kept_in_, [&](const auto& kept) {
      if (last_use_[kept.first] < end) free_.push_back(kept.second);
      return last_use_[kept.first] < end;
    });
    return std::move(part_);
  }

  // The piece's name for a value of the whole pass.
  ValueId value_of(ValueId id) {
    if (const auto known = renamed_.find(id); known != renamed_.end()) return known->second;
    Instr instr = instrs_[id];
    if (kept_in_.contains(id)) {
      instr = {.prim = Prim::load, .type = instr.type};
      instr.immediate = kept_stream(id, false);
    } else if (instr.prim == Prim::load || instr.prim == Prim::gather) {
      instr.immediate = own_stream(instr.immediate);
    }
    for (ValueId& arg : instr.args) {
      if (arg != no_value) arg = value_of(arg);
    }
    part_.body.instrs.push_back(instr);
    return renamed_[id] = static_cast<ValueId>(part_.body.instrs.size() - 1);
  }

  void keep(ValueId id) {
    const std::int64_t bytes = count(whole_.extents) * itemsize(format_of(instrs_[id].type));
    const auto spare =
        std::ranges::find(free_, bytes, [&](std::int32_t temporary) { return temporaries_[temporary]; });
    if (spare != free_.end()) {
      kept_in_[id] = *spare;
      free_.erase(spare);
    } else {
      kept_in_[id] = static_cast<std::int32_t>(temporaries_.size());
      temporaries_.push_back(bytes);
    }
    part_.body.stores.push_back({kept_stream(id, true), renamed_.at(id)});
  }

  std::int32_t add_stream(DType format, const Access& access) {
    part_.body.streams.push_back(format);
    part_.accesses.push_back(access);
    return static_cast<std::int32_t>(part_.accesses.size() - 1);
  }

  std::int32_t own_stream(std::size_t stream) {
    return add_stream(whole_.body.streams[stream], whole_.accesses[stream]);
  }

  std::int32_t kept_stream(ValueId id, bool written) {
    const Place place{Place::Kind::temporary, kept_in_.at(id)};
    return add_stream(format_of(instrs_[id].type),
                      {place, 0, dense(whole_.extents).strides, written, std::nullopt});
  }

  const Pass& whole_;
  const std::vector<Instr>& instrs_;
  std::vector<std::int64_t>& temporaries_;
  std::vector<std::size_t> last_use_;        // of each value; a store comes after every instruction
  std::map<ValueId, std::size_t> seconds_;   // where a call's second result is taken
  std::map<ValueId, std::int32_t> kept_in_;  // the temporary that holds a value of an earlier piece
  std::vector<std::int32_t> free_;           // the temporaries that hold none
  Pass part_;                                // the piece that is being made
  std::map<ValueId, ValueId> renamed_;
};

}  // namespace

std::vector<Pass> pieces_of(const Pass& pass, std::vector<std::int64_t>& temporaries) {
  if (effort(pass) <= most_effort) return {pass};
  std::vector<std::int64_t> all = temporaries;
  std::vector<Pass> pieces = Splitter(pass, all).run();
  std::int64_t room = std::max(affordable_bytes, affordable_arrays * largest_array(pass));
  for (const std::int64_t bytes : std::span(all).subspan(temporaries.size())) {
    if (bytes > room) return {pass};
    room -= bytes;
  }
  temporaries = std::move(all);
  return pieces;
}

}  // namespace fusible::detail::gpu
