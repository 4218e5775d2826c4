// Elements become integer keys in the result's own memory, are sorted there, and become results.
#include "backend/cpu/library/sort.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "backend/cpu/library/cut.h"
#include "backend/cpu/library/order.h"
#include "backend/cpu/library/vqsort.h"
#include "backend/cpu/share_out.h"
#include "backend/cpu/vectorised.h"

namespace fusible::detail::cpu {
namespace {

// Fewer keys than this are left to one thread.
constexpr std::int64_t shortest_split = 1 << 14;
// A shorter row is sorted whole, whatever ranks are wanted. One this long is a group by itself.
constexpr std::int64_t shortest_cut = 2048;

// The threads that work on a group of rows: the caller alone, or all of them.
struct Team {
  bool is_everyone = false;

  // Calls `body` on each number below `count`.
  template <class Body>
  void each(std::int64_t count, Body body) const {
    const auto some = [&](std::int64_t begin, std::int64_t end) {
      vectorised([=] {
        for (std::int64_t i = begin; i < end; ++i) body(i);
      });
    };
    is_everyone ? share_out(count, count, some) : some(0, count);
  }

  // Everyone takes just one row, and halves its keys until there are a few parts for each thread.
  template <class Key>
  void sort(std::span<Key> keys, std::int64_t length) const {
    if (!is_everyone) return sort_keys(keys, length);
    std::array<std::span<Key>, 256> parts{keys};
    std::int64_t count = 1;
    for (; count < std::min<std::int64_t>(4 * worker_count(), parts.size()); count *= 2) {
      parallel_for(count, [&](int /*worker*/, std::int64_t begin, std::int64_t end) {
        for (std::int64_t i = begin; i < end; ++i) {
          const std::size_t lesser = std::ssize(parts[i]) < shortest_split ? 0 : split_keys(parts[i]);
          parts[count + i] = parts[i].subspan(lesser);
          parts[i] = parts[i].first(lesser);
        }
      });
    }
    parallel_for(count, [&](int /*worker*/, std::int64_t begin, std::int64_t end) {
      for (std::int64_t i = begin; i < end; ++i) sort_keys(parts[i], parts[i].size());
    });
  }
};

// A key from which every bit of the element can be had back. So -0.0 is less than +0.0, and NaNs differ.
template <class T>
struct Coding {
  using Key = KeyOf<T>;
  using Bits = std::make_unsigned_t<Key>;
  using Limits = std::numeric_limits<Key>;

  // Subtracting the number of negative NaNs wraps them round to the top.
  static constexpr Bits nans =
      std::is_floating_point_v<T> ? (Bits{1} << (std::numeric_limits<T>::digits - 1)) - 1 : 0;

  static Key mirrored(Key bits) {
    if constexpr (std::is_floating_point_v<T>) return bits ^ (bits < 0 ? Limits::max() : 0);
    return bits ^ (std::is_unsigned_v<T> ? Limits::min() : 0);
  }

  Key encode(Key bits) const { return static_cast<Key>(mirrored(bits) - nans) ^ flip; }
  Key decode(Key key) const { return mirrored(static_cast<Key>((key ^ flip) + nans)); }

  Key flip;  // all ones to descend
};

// Puts the zeros of a sorted row back in the order that they came in, and likewise its NaNs.
template <class T>
void restore_ties(const T* from, std::span<KeyOf<T>> sorted, Coding<T> coding) {
  using Key = KeyOf<T>;
  const auto refill = [&](Key least, Key greatest) {
    const auto [first, last] = std::minmax({least ^ coding.flip, greatest ^ coding.flip});
    if (sorted.back() < first || sorted.front() > last) return;
    auto to = sorted.begin();
    for (std::size_t rest = sorted.size(); rest > 1; rest -= rest / 2)
      to += to[rest / 2 - 1] < first ? rest / 2 : 0;
    if (*to > last) return;
    const auto end = std::upper_bound(to, sorted.end(), last);
    if (*to == end[-1]) return;
    for (const T* x = from; to != end && x != from + sorted.size(); ++x) {
      const Key key = coding.encode(std::bit_cast<Key>(*x));
      *to = key;
      to += key >= first && key <= last ? 1 : 0;
    }
  };
  const auto ascending = [](T x) { return Coding<T>{0}.encode(std::bit_cast<Key>(x)); };
  refill(ascending(-T{0}), ascending(T{0}));
  refill(ascending(std::numeric_limits<T>::infinity()) + 1, std::numeric_limits<Key>::max());
}

// Whether a sort could reorder elements that are equal: whether any is -0.0 or NaN.
template <class T>
bool has_unlike_ties(std::span<const T> elements) {
  return vectorised([=] {
    KeyOf<T> found = 0;
    for (const T x : elements)
      found |= KeyOf<T>{std::isnan(x)} | KeyOf<T>{std::bit_cast<KeyOf<T>>(x) == std::bit_cast<KeyOf<T>>(-T{0})};
    return found != 0;
  });
}

template <class T>
void sort_group(std::span<const T> rows, std::int64_t length, bool descending, void* to, Team team) {
  using Key = KeyOf<T>;
  const Coding<T> coding{descending ? -1 : 0};
  const std::span keys(static_cast<Key*>(to), rows.size());
  team.each(std::ssize(keys), [=](std::int64_t i) { keys[i] = coding.encode(std::bit_cast<Key>(rows[i])); });
  team.sort(keys, length);
  if constexpr (std::is_floating_point_v<T>) {
    // One look at a group costs less than a search of each of its many rows.
    if (std::ssize(rows) == length || has_unlike_ties(rows)) {
      for (std::size_t at = 0; at < keys.size(); at += length)
        restore_ties(&rows[at], keys.subspan(at, length), coding);
    }
  }
  if (descending || !std::is_same_v<T, Key>)
    team.each(std::ssize(keys), [=](std::int64_t i) { keys[i] = coding.decode(keys[i]); });
}

// Sorts the positions in a group of rows. Each is packed under its element's key, which also makes the order
// stable. Where keys are too long for that, they lose their low bits, and the few positions that tie are sorted
// again.
template <class T>
class PositionSort {
 public:
  PositionSort(std::span<const T> rows, bool descending)
      : rows_(rows), flip_(descending ? -1 : 0), position_bits_(std::bit_width(rows.size() - 1)) {}

  void sort_group(std::int64_t length, std::int64_t* to, Team team) const {
    sort(std::span(to, rows_.size()), length, team, [](std::int64_t i) { return i; });
    vectorised([=, size = std::ssize(rows_)] {
      for (std::int64_t first = length; first < size; first += length) {
        for (std::int64_t i = first; i < first + length; ++i) to[i] -= first;
      }
    });
  }

  // Sorts some of the positions in one row, which ascend.
  void sort_listed(std::span<std::int64_t> positions, Team team) const {
    sort(positions, std::ssize(positions), team, Packed{positions.data(), -1});
  }

 private:
  using Limits = std::numeric_limits<KeyOf<T>>;

  std::int64_t key_at(std::int64_t position) const { return key_of(rows_[position]) ^ flip_; }

  // Bounds on the keys. They are measured only if whole keys do not fit beside the positions.
  template <class Position>
  std::pair<std::int64_t, std::int64_t> bounds(std::int64_t count, Position position) const {
    if (Limits::digits + position_bits_ < 64) return {Limits::min(), Limits::max()};
    return vectorised([=, *this] {
      std::int64_t least = Limits::max();
      std::int64_t greatest = Limits::min();
      for (std::int64_t i = 0; i < count; ++i) {
        least = std::min(least, key_at(position(i)));
        greatest = std::max(greatest, key_at(position(i)));
      }
      return std::pair(least, greatest);
    });
  }

  // The positions ascend.
  template <class Position>
  void sort(std::span<std::int64_t> words, std::int64_t length, Team team, Position position) const {
    const std::int64_t count = std::ssize(words);
    std::int64_t* const to = words.data();
    const auto [least, greatest] = bounds(count, position);
    if (least == greatest) return team.each(count, [=](std::int64_t i) { to[i] = position(i); });
    const auto base = static_cast<std::uint64_t>(least);
    const int unused_bits = std::countl_zero(greatest - base);
    const std::int64_t mask = (std::int64_t{1} << position_bits_) - 1;
    team.each(count, [=, *this](std::int64_t i) {
      const auto high = static_cast<std::int64_t>((key_at(position(i)) - base) << unused_bits);
      to[i] = ((high ^ std::numeric_limits<std::int64_t>::min()) & ~mask) | position(i);
    });
    team.sort(words, length);
    if (unused_bits < position_bits_) {
      for (std::int64_t at = 0; at < count; at += length) break_ties(words.subspan(at, length), mask, team);
    }
    team.each(count, [=](std::int64_t i) { to[i] &= mask; });
  }

  void break_ties(std::span<std::int64_t> words, std::int64_t mask, Team team) const {
    const auto tie = [mask](std::int64_t a, std::int64_t b) { return ((a ^ b) & ~mask) == 0; };
    for (auto first = words.begin(); (first = std::adjacent_find(first, words.end(), tie)) != words.end();) {
      const auto last = std::find_if_not(first, words.end(), [&](std::int64_t word) { return tie(word, *first); });
      const std::span run(first, last);
      sort(run, std::ssize(run), {team.is_everyone && std::ssize(run) >= shortest_split}, Packed{run.data(), mask});
      first = last;
    }
  }

  struct Packed {
    const std::int64_t* words;
    std::int64_t mask;
    std::int64_t operator()(std::int64_t i) const { return words[i] & mask; }
  };

  std::span<const T> rows_;
  KeyOf<T> flip_;
  int position_bits_;
};

template <class T>
void sort_ranks(std::span<const T> row, const Rows& wanted, bool descending, void* to, bool gives_positions,
                Team team) {
  const Coding<T> coding{descending ? -1 : 0};
  const auto [lesser, middle, greater] =
      cut_around(wanted, row.data(), descending, to, gives_positions, team.is_everyone);
  if (gives_positions)
    return PositionSort(row, descending)
        .sort_listed(std::span(static_cast<std::int64_t*>(to) + lesser, middle), team);
  const std::span keys(static_cast<KeyOf<T>*>(to) + lesser, middle);
  team.each(std::ssize(keys), [=](std::int64_t i) { keys[i] = coding.encode(keys[i]); });
  team.sort(keys, std::ssize(keys));
  team.each(std::ssize(keys), [=](std::int64_t i) { keys[i] = coding.decode(keys[i]); });
}

// Calls `task(first, count, team)` on groups of rows that fit the cache, or on one long row at a time.
template <class Task>
void for_groups(const Rows& rows, const Task& task) {
  const int workers = worker_count();
  const bool is_shared = workers > 1 && rows.length >= 2 * shortest_split && rows.count < 4 * workers;
  const std::int64_t apart = is_shared ? rows.count - rows.count % workers : rows.count;
  const std::int64_t group = std::bit_floor<std::uint64_t>(std::max<std::int64_t>(1, 2048 / rows.length));
  share_out(apart, apart * rows.length * sort_cycles, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t row = begin; row < end; row += group) task(row, std::min(group, end - row), Team{});
  });
  for (std::int64_t row = apart; row < rows.count; ++row) task(row, 1, Team{true});
}

template <class T>
void sort_reals(const Rows& rows, bool descending, void* to, bool gives_positions) {
  for_groups(rows, [&](std::int64_t first, std::int64_t count, Team team) {
    const std::int64_t at = first * rows.length;
    const std::span group(static_cast<const T*>(rows.data) + at, count * rows.length);
    if (rows.length >= shortest_cut && rows.end_rank - rows.first_rank <= rows.length / 2) {
      void* row = static_cast<std::byte*>(to) + at * (gives_positions ? 8 : sizeof(T));
      return sort_ranks(group, rows, descending, row, gives_positions, team);
    }
    if (!gives_positions) return sort_group(group, rows.length, descending, static_cast<T*>(to) + at, team);
    PositionSort(group, descending).sort_group(rows.length, static_cast<std::int64_t*>(to) + at, team);
  });
}

template <class T>
void sort_complex(const Rows& rows, bool descending, void* to, bool gives_positions) {
  const auto precedes = [descending](T a, T b) { return key_of(descending ? b : a) < key_of(descending ? a : b); };
  share_out(rows.count, rows.count * rows.length * sort_cycles, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t at = begin * rows.length; at < end * rows.length; at += rows.length) {
      const T* from = static_cast<const T*>(rows.data) + at;
      if (gives_positions) {
        std::int64_t* first = static_cast<std::int64_t*>(to) + at;
        std::iota(first, first + rows.length, std::int64_t{0});
        std::stable_sort(first, first + rows.length,
                         [&](std::int64_t i, std::int64_t j) { return precedes(from[i], from[j]); });
      } else {
        T* first = static_cast<T*>(to) + at;
        std::stable_sort(first, std::copy_n(from, rows.length, first), precedes);
      }
    }
  });
}

auto sorter_for(DType dtype) {
  if (dtype == DType::complex64) return sort_complex<std::complex<float>>;
  if (dtype == DType::complex128) return sort_complex<std::complex<double>>;
  return for_sorted_real(dtype, []<class T>(T /*zero*/) { return sort_reals<T>; });
}

}  // namespace

void sort_rows(const Rows& rows, bool descending, void* to) { sorter_for(rows.dtype)(rows, descending, to, false); }

void argsort_rows(const Rows& rows, bool descending, std::int64_t* to) {
  sorter_for(rows.dtype)(rows, descending, to, true);
}

}  // namespace fusible::detail::cpu
