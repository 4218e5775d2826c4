#pragma once

#include <map>

#include "graph/node.h"

namespace fusible::detail {

/// What the scheduler knows about a node apart from its formula.
struct Traits {
  bool wanted;        ///< the caller asked for it
  bool escapes;       ///< a handle, or pending work outside this snapshot, will still need it
  bool fused_before;  ///< an earlier kernel computed it and did not store it
  bool reusable;      ///< it is data that may be overwritten once its readers here are done
};

/// What is to be computed.
struct Request {
  std::span<Node* const> roots;
  bool store_held = false;         ///< also store every value on the way that escapes
  bool spare_inputs = false;       ///< overwrite no input, even one that nothing else needs
  bool frugal = false;             ///< memory is short, so store nothing for later's sake and overwrite what can be
  const Layout* target = nullptr;  ///< write the one root through this layout into a buffer that the caller has
  std::string_view cause = "values were needed";  ///< for a profile
};

/// The pending work behind a request, flattened in dependency order.
///
/// The key holds all that a plan may depend on, and plans are made from the key alone. Scalars, addresses and the
/// offsets of views of data are left out, and are bound when the plan runs. For that, each offset at which a data
/// node is read is an item of its own. The exception is data that an update starts from: to overwrite that, a plan
/// must know where it is read.
class Snapshot {
 public:
  struct Item {
    Node* node;
    std::int64_t offset;
    std::int32_t next_offset;  ///< the next item of the same data node, or -1; only the first few are linked
    bool wanted = false;
  };

  /// Bits of `settings`. The second says that the back end gains from having successive sweeps in one kernel.
  static constexpr std::int64_t fuses = 1;
  static constexpr std::int64_t joins_sweeps = 2;
  static constexpr std::int64_t has_tiles = 1 << 7;  ///< it can run a TiledProduct

  /// Replaces the contents. `settings` is whatever else distinguishes plans.
  /// With `may_stretch`, elementwise work on short vectors has the key of a length that is rounded up, so that a
  /// loop over ever new lengths makes few plans. Each kernel then has a row for each element, and only `length`
  /// must be run.
  void capture(const Request& request, std::int64_t settings, bool may_stretch = false);

  /// The real length, and the one in the key. Both are zero unless the key was stretched.
  std::int64_t length() const { return length_; }
  std::int64_t stretched_length() const { return stretched_length_; }

  std::span<const Item> items() const { return items_; }
  /// The nodes that its updates start from.
  std::span<Node* const> updated() const { return updated_; }
  std::span<const std::int64_t> words() const { return words_; }
  std::string_view key() const {
    return {reinterpret_cast<const char*>(words_.data()), words_.size() * sizeof(std::int64_t)};
  }

 private:
  void collect(std::span<Node* const> roots);
  std::int64_t bound_offset(const Edge& edge) const;
  std::int32_t data_item(Node& node, std::int64_t offset);
  std::int64_t common_length() const;
  void write(const Dims& dims);
  void write_shape(const Shape& shape);
  void write(const Item& item, Traits traits);

  std::vector<Item> items_;
  std::map<std::pair<const Node*, std::int64_t>, std::int32_t> unlinked_;  // the other items of data nodes
  std::vector<Node*> updated_;
  std::vector<const Node*> updated_data_;
  std::vector<std::int64_t> words_;
  std::vector<std::pair<Node*, std::size_t>> stack_;
  std::uint64_t walk_ = 0;
  std::int64_t length_ = 0;
  std::int64_t stretched_length_ = 0;
};

/// A snapshot's key, decoded for the scheduler. Entry i is item i.
struct Graph {
  struct Input {
    std::int32_t entry;
    Layout layout;  ///< from the reader's domain to positions in the input
    bool identity;  ///< whether each element of the reader takes the same element of the input

    friend bool operator==(const Input&, const Input&) = default;
  };
  struct Entry {
    Formula formula;
    DType dtype;
    Traits traits;
    Shape shape;
    std::vector<Input> inputs;

    /// The loop nest that computes it, or the part of it that is new.
    const Shape& domain() const {
      return formula.kind == NodeKind::reduce || formula.is_update() ? inputs[0].layout.shape : shape;
    }
    std::int64_t bytes() const { return count(shape) * itemsize(dtype); }
    bool is_data() const { return formula.kind == NodeKind::data; }
  };

  explicit Graph(std::span<const std::int64_t> words);

  std::int32_t size() const { return static_cast<std::int32_t>(entries.size()); }

  std::vector<Entry> entries;
  bool fusion;
  bool joins_sweeps;
  bool has_tiles;
  std::map<std::int32_t, TiledProduct> tiled;  ///< by entry, once `tile_products` has run. Places are entries too.
  std::optional<Layout> target;                ///< where the last entry goes, if not into a buffer of its own
};

}  // namespace fusible::detail
